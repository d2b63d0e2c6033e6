"""One Spark statement, put together from the executions that it ran as."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from collectors.formats.spark.description import (
    bare_names,
    count_inserts,
    current_schema,
    is_query,
    mentions,
    temporary_view_in,
)
from collectors.formats.spark.plans.writes import PlannedWrite
from collectors.model.facts import WRITE_KINDS, Basis, Fact, Failure, Kind, Observation, Read, Skip, Sql, Status, Write
from collectors.model.names import is_path

NO_TABLES = Skip("statement that touches no table")
UNNAMED_SINK = Skip("streaming batch whose plan names no sink")
NOTHING_WRITTEN = Skip("table to create already existed")

_MAX_SHARED_VIEWS = 2000


class Application(Struct, omit_defaults=True):
    # The id includes the attempt, if there is one.
    id: str = ""
    job: str = ""
    user: str = ""
    # The temporary views of a server's connections, oldest first. The log does not say which belongs to which.
    shared_views: list[str] = []

    def note_shared(self, sql: str) -> None:
        if view := temporary_view_in(sql):
            others = [name for name in self.shared_views if name != view]
            self.shared_views = [*others[-_MAX_SHARED_VIEWS:], view]


class SparkStatement(Struct, omit_defaults=True):
    # This is the id of the statement's first execution, which its other executions name as their root.
    id: int
    root: int
    where: str
    evidence: str
    started_at: int | None = None
    ended_at: int | None = None
    sql: str = ""
    query_id: str = ""
    dataframe: bool = False
    streaming: bool = False
    # One of its plans is a command. Spark also runs plain queries while it analyses one, to infer a schema.
    has_command: bool = False
    # Before Spark 3.4 an execution's end does not say that it failed, so its last job has to.
    judged_by_job: bool = False
    last_job: int | None = None
    job_failed: bool = False
    running: list[int] = []
    status: Status = Status.STARTED
    writes: list[PlannedWrite] = []
    reads: list[Read] = []

    def begin(self, execution: int, writes: list[PlannedWrite], reads: list[Read]) -> None:
        self.running.append(execution)
        self.status = Status.STARTED
        self.reads += [read for read in dict.fromkeys(reads) if read not in self.reads]
        for write in writes:
            write.owner = write.runner = execution
            parent = next((w for w in self.writes if w.delegates and w.status is Status.STARTED), None)
            if parent is None:
                self.writes.append(write)
            elif write.lineage.kind in WRITE_KINDS:
                self.writes[self.writes.index(parent)] = _delegated(parent, write)

    def end(self, execution: int, status: Status, time: int | None) -> None:
        self.running.remove(execution)
        self.ended_at = time
        if not self.running:
            self.status = status
        for write in self.writes:
            if write.owner == execution:
                write.status = status

    @property
    def awaits_inserts(self) -> bool:
        """Spark 3 runs the branches of a multi-insert one by one, as unrelated executions."""
        if self.running or self.status is not Status.SUCCEEDED:
            return False
        return 0 < len(self.writes) < count_inserts(self.sql)

    def facts(self, application: Application) -> Iterator[Fact]:
        """Gives one observation, or one for each outcome if the statement's writes ended differently."""
        writes = [w for w in self.writes if not (w.optional and w.status is Status.SUCCEEDED)]
        if self.writes and not writes:
            yield NOTHING_WRITTEN
            return
        if self.streaming and not writes:
            yield UNNAMED_SINK
            return
        writes = [self._with_nested_reads(write) if write.opaque else write for write in writes]
        named = [write for write in writes if write.lineage.target]
        outcomes = list(dict.fromkeys(write.status for write in writes)) or [self.status]
        sql = self._sql(application, named) if len(outcomes) == 1 else None
        if not sql and any(w.status is Status.SUCCEEDED and not w.lineage.target for w in writes):
            yield self._unnamed_target()
        if not (named or sql or self.reads or self.status is Status.FAILED):
            yield from [] if writes else [NO_TABLES]
            return
        for status in outcomes:
            ended_so = [write for write in named if write.status is status]
            number = self.id if status is outcomes[0] else next(w.owner for w in writes if w.status is status)
            yield self._observation(application, f"{application.id}/{number}", status, ended_so, sql)

    def _with_nested_reads(self, write: PlannedWrite) -> PlannedWrite:
        inputs = {read.name for read in self.reads} - {write.lineage.target, write.location}
        if not inputs or len(self.writes) > 1:
            return write
        return replace(write, lineage=replace(write.lineage, inputs=tuple(sorted(inputs))), basis=Basis.HOOK)

    def _sql(self, application: Application, writes: list[PlannedWrite]) -> Sql | None:
        if not self.sql or self.dataframe or self.awaits_inserts:
            return None
        if not (self.has_command or is_query(self.sql)):
            return None
        if not all(mentions(self.sql, write.lineage.target) for write in writes):
            return None
        # Only the plan shows whose view it was, or whether it was a table of the same name.
        views = application.shared_views
        if views and self._plan_is_enough(writes) and not bare_names(self.sql).isdisjoint(views):
            return None
        tables = [name for write in writes for name in (write.lineage.target, *write.lineage.inputs)]
        schema = current_schema(self.sql, tables or [read.name for read in self.reads])
        return Sql(self.sql, session=application.id, default_schema=schema)

    def _plan_is_enough(self, writes: list[PlannedWrite]) -> bool:
        """A view's definition is not planned, and Delta Lake's plans hide their query."""
        if not writes:
            return not self.has_command
        return all(
            w.lineage.kind in WRITE_KINDS and w.lineage.inputs and not w.opaque and w.basis is not Basis.WITNESS
            for w in self.writes
        )

    def _observation(
        self,
        application: Application,
        run_id: str,
        status: Status,
        writes: list[PlannedWrite],
        sql: Sql | None,
    ) -> Observation:
        return Observation(
            raw=self.evidence,
            where=self.where,
            basis=min((write.basis for write in writes), default=Basis.EXECUTED),
            status=status,
            run_id=run_id if application.id else "",
            engine_run_id=self.query_id,
            engine="spark",
            job=application.job,
            job_run=application.id.partition("/")[0],
            user=application.user,
            started_at=self.started_at,
            ended_at=None if status is Status.STARTED else self.ended_at,
            sql=sql,
            writes=tuple(self._write(write) for write in writes),
            reads=() if writes else _merged(self.reads),
            locations=tuple(
                (w.lineage.target, w.location) for w in writes if w.location and not is_path(w.lineage.target)
            ),
        )

    def _write(self, write: PlannedWrite) -> Write:
        lineage = write.lineage
        schema = lineage.schema if lineage.kind in (Kind.CTAS, Kind.VIEW) else ()
        keys = write.partitions.dynamic_keys
        if schema:
            schema = (*(column for column in schema if column not in keys), *keys)
        kind = Kind.DATAFRAME if self.dataframe and lineage.kind in WRITE_KINDS else lineage.kind
        return Write(replace(lineage, kind=kind, schema=schema), write.partitions)

    def _unnamed_target(self) -> Failure:
        return Failure(
            raw=self.evidence,
            where=self.where,
            error="unknown_target",
            message="the plan writes to a target that it does not name, and the log has no SQL for it",
            at=self.ended_at,
        )

    def watch_counters(self, execution: int, counters: list[int]) -> None:
        """`counters` has one accumulator for each write in the execution's plan, in the plan's order."""
        writes = [write for write in self.writes if write.runner == execution]
        if len(writes) == len(counters):
            for write, counter in zip(writes, counters, strict=True):
                write.counters = sorted({*write.counters, counter})

    def count_partitions(self, values: dict[int, int]) -> None:
        for write in self.writes:
            counted = [values[counter] for counter in write.counters if counter in values]
            if counted and write.partitions.dynamic_keys:
                write.partitions = replace(write.partitions, count=max(counted))

    def name_partitions(self, table: str, specs: list[dict[str, str]]) -> bool:
        """Take the partitions that the catalog created, if this statement is writing them."""
        for write in self.writes:
            known = write.partitions
            if write.lineage.target != table or write.status is not Status.STARTED or not known.dynamic_keys:
                continue
            keys = write.keys
            fitting = [s for s in specs if s.keys() == set(keys) and all(s[k] == v for k, v in known.fixed)]
            if fitting:
                named = {*known.named, *(tuple((key, spec[key]) for key in keys) for spec in fitting)}
                write.partitions = replace(known, named=tuple(sorted(named)))
                return True
        return False


def _delegated(parent: PlannedWrite, child: PlannedWrite) -> PlannedWrite:
    """The parent knows the table and what is done to it; the child knows the query, and maybe only a path."""
    outer, inner = parent.lineage.target, child.lineage.target
    is_fuller = not is_path(inner) and inner.endswith(f".{outer}")
    target = inner if is_fuller or not outer else outer
    return replace(child, lineage=replace(child.lineage, target=target, kind=parent.lineage.kind), owner=parent.owner)


def _merged(reads: list[Read]) -> tuple[Read, ...]:
    """One read a table. Its partitions are known only if every scan of it listed them."""
    merged = []
    for name in sorted({read.name for read in reads}):
        scans = [read.partitions for read in reads if read.name == name]
        merged.append(Read(name, tuple(sorted({p for scan in scans for p in scan})) if all(scans) else ()))
    return tuple(merged)
