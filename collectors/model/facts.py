"""The facts that every format decodes into.

Times are whole milliseconds since the epoch. Names are strings as `collectors.names` describes them.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum, StrEnum

from msgspec import Struct
from msgspec.structs import replace

# A column is the name of a table or path, and its own name.
Column = tuple[str, str]
# A partition is its (key, value) pairs in the table's own order. Keys are lower case; values are not escaped.
Partition = tuple[tuple[str, str], ...]


class Method(StrEnum):
    STATIC = "static"
    HOOK = "hook"
    LOG = "log"
    INVENTORY = "inventory"
    CATALOG = "catalog"


class Basis(IntEnum):
    """What an account of a write rests on. A higher one outranks a lower."""

    WITNESS = 0  # says only that the table was written, not from what
    DECLARED = 1  # SQL in git, or a dependency list and the events copied from it
    HOOK = 2  # edges that a hook worked out
    EXECUTED = 3  # SQL or a plan that the engine ran, fully understood


class Status(StrEnum):
    STARTED = "started"
    RUNNING = "running"  # a streaming job that shows it is writing; counts as a write
    SUCCEEDED = "succeeded"
    FAILED = "failed"


class Kind(StrEnum):
    """What a statement does to its target."""

    INSERT = "insert"  # also any write of which no more is known
    CTAS = "ctas"
    MERGE = "merge"
    UPDATE = "update"
    DELETE = "delete"
    LOAD = "load"  # LOAD DATA, COPY, IMPORT, ADD or EXCHANGE PARTITION: files move, and no query runs
    DATAFRAME = "dataframe"  # written through an API, so there is no SQL to find in a repository
    VIEW = "view"
    CREATE = "create"  # an empty table
    ALTER = "alter"  # ALTER, TRUNCATE, ANALYZE, VACUUM: may change files, but brings no data
    RENAME = "rename"  # the target is the new name, and the one input is the old
    DROP = "drop"


WRITE_KINDS = frozenset({Kind.INSERT, Kind.CTAS, Kind.MERGE, Kind.UPDATE, Kind.DELETE, Kind.LOAD, Kind.DATAFRAME})
# These kinds give their target upstreams.
FEEDING_KINDS = WRITE_KINDS | {Kind.VIEW}


class Origin(Struct, frozen=True, array_like=True, order=True, gc=False):
    """The columns whose values flow into one target column. With none, it is a known constant."""

    column: str
    sources: tuple[Column, ...] = ()


class Lineage(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """What one statement does to one target. Runs of one job repeat it, so it is stored once.

    Keep `inputs`, `indirect` and each origin's sources sorted and distinct: equal lineage must be equal.
    """

    target: str
    kind: Kind = Kind.INSERT
    # Every table and path read for this target, those that only join or filter too.
    inputs: tuple[str, ...] = ()
    # A column whose origin is unknown, wholly or in part, is left out.
    columns: tuple[Origin, ...] = ()
    # Columns that shape the rows through a join, filter or grouping.
    indirect: tuple[Column, ...] = ()
    # These are all the target's columns in table order, partition keys last, if the statement or event defines them.
    schema: tuple[str, ...] = ()
    temporary: bool = False
    # The target's columns were unknown, so `columns` carries the select list's names.
    names_assumed: bool = False
    # The run had several outputs and did not say which input fed which.
    inputs_shared: bool = False
    # A hook's own SQL shows that the statement read something that the hook cannot see.
    inputs_lost: bool = False
    # These are the inputs that the record listed, if its own SQL or column lineage proves that `inputs` are others.
    listed: tuple[str, ...] | None = None
    # The record listed no output, and only its own SQL shows this write.
    output_lost: bool = False
    # The statement does nothing if the target exists, as with CREATE TABLE IF NOT EXISTS.
    if_absent: bool = False
    # A statement that creates the target may say where its files lie, or which table it is a partition of.
    location: str = ""
    partition_of: str = ""
    # These inputs are patterns that read every table that fits, as BigQuery's `events_*` does.
    wildcards: tuple[str, ...] = ()
    # The store sets these two. The first is the address of the server that holds its tables. If they are on several,
    # the second is the same lineage with an address as each table's namespace.
    address: str = ""
    addressed: Lineage | None = None
    # It reads through these routines or materialized views, whose definitions are not known.
    opaque: tuple[str, ...] = ()
    # Its names hold these variables, which have no value.
    variables: tuple[str, ...] = ()
    # Its rows came through a program, which had read `inputs`. The server saw only their values.
    through_client: bool = False
    # A repository's statement seems to write the target, and could not be parsed.
    unparsed: bool = False

    @property
    def columns_read(self) -> set[Column]:
        """These flow into its columns, or shape its rows."""
        return {*self.indirect, *(one for origin in self.columns for one in origin.sources)}

    @property
    def names(self) -> set[str]:
        """All the datasets that it names."""
        others = (*self.inputs, *(self.listed or ()), *(table for table, _ in self.columns_read))
        return {self.target, self.location, self.partition_of, *others} - {""}

    def renamed(self, name: Callable[[str], str]) -> Lineage:
        """Gives the same lineage, with each dataset under the name that `name` gives it."""

        def datasets(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(sorted(set(map(name, names))))

        def columns(sources: tuple[Column, ...]) -> tuple[Column, ...]:
            return tuple(sorted({(name(table), column) for table, column in sources}))

        return replace(
            self,
            target=name(self.target),
            inputs=datasets(self.inputs),
            columns=tuple(Origin(origin.column, columns(origin.sources)) for origin in self.columns),
            indirect=columns(self.indirect),
            listed=self.listed and datasets(self.listed),
            location=self.location and name(self.location),
            partition_of=self.partition_of and name(self.partition_of),
            wildcards=datasets(self.wildcards),
        )

    @property
    def own_inputs(self) -> tuple[str, ...]:
        """The inputs by the record's own list."""
        return self.inputs if self.listed is None else self.listed


class Partitions(Struct, frozen=True, omit_defaults=True, gc=False):
    """What one run says about the partitions that it wrote."""

    # Whole partitions, with a value for every key.
    named: tuple[Partition, ...] = ()
    # Keys whose values came from the data.
    dynamic_keys: tuple[str, ...] = ()
    # The values that were fixed, where other keys were dynamic.
    fixed: Partition = ()
    # How many were written, if the engine said. 0 is an empty run.
    count: int | None = None


NO_PARTITIONS = Partitions()


class Write(Struct, frozen=True, omit_defaults=True, gc=False):
    lineage: Lineage
    partitions: Partitions = NO_PARTITIONS


class Read(Struct, frozen=True, omit_defaults=True):
    name: str
    partitions: tuple[Partition, ...] = ()


class SqlUse(StrEnum):
    """What the SQL engine takes from an observation's SQL."""

    # The lineage. The decoder's own writes add their partitions to the SQL's write of the same target, and
    # stand in for it when the SQL cannot be parsed.
    LINEAGE = "lineage"
    # It takes only static partition values, statement kinds and which targets are temporary, and the account stays the
    # decoder's own. SQL that cannot be parsed is then no failure.
    HINTS = "hints"


class Sql(Struct, frozen=True, omit_defaults=True, gc=False):
    """A statement or script, left unparsed for the one SQL engine."""

    text: str
    use: SqlUse = SqlUse.LINEAGE
    # These three override the source's settings, where the record knows better.
    dialect: str = ""
    default_catalog: str = ""
    default_schema: str = ""
    # Statements of one session share USE, SET and temporary tables. Empty: the text stands alone.
    session: str = ""
    # Where the text begins in its file.
    line: int = 1
    # Values that the file itself gives to variables, such as `--hivevar` in a shell script.
    variables: tuple[tuple[str, str], ...] = ()


class BlindSpot(StrEnum):
    NO_TARGET = "query file without a target"
    DATAFRAME = "DataFrame write"


class Observation(Struct, kw_only=True, omit_defaults=True, gc=False):
    """One statement or run as one source saw it."""

    # The record as evidence for a person, and the place it came from.
    raw: str
    where: str
    # The basis of `writes`. Lineage parsed from `sql` is executed, or declared if the source is static.
    basis: Basis = Basis.WITNESS
    status: Status = Status.SUCCEEDED
    # Unique within the source. Without one, equal `raw` texts at one time are duplicates.
    run_id: str = ""
    # The engine's own query id, by which other sources may know the same run.
    engine_run_id: str = ""
    # Lower case: "hive", "spark", "trino". Empty if unknown.
    engine: str = ""
    # Who sent it: an OpenLineage job namespace, an engine host, a dbt project.
    producer: str = ""
    # A name that is the same in every run, and the id that the statements of one such run share.
    job: str = ""
    job_run: str = ""
    user: str = ""
    started_at: int | None = None
    ended_at: int | None = None
    sql: Sql | None = None
    writes: tuple[Write, ...] = ()
    # What was read, where the record does not say for which target. Once a run's records are merged, these
    # feed its only write, or each of several writes that names no input of its own.
    reads: tuple[Read, ...] = ()
    # Each pair is a table, and a path or a fuller name that the record says is the same dataset.
    locations: tuple[tuple[str, str], ...] = ()
    # The record's column lineage names the same datasets as `reads` does, so that it can show one to be missing.
    columns_name_reads: bool = False
    # A streaming job was running at this time. What it committed stays, however it ends.
    streaming_at: int | None = None
    # A repository may say who answers for what this statement writes.
    owner: str = ""
    # This is the id of the connection that ran it. A ROLLBACK there undoes what it wrote since its BEGIN.
    connection: str = ""
    # This is the id of its transaction, for a log that may lack BEGIN. An error undoes the transaction's statements.
    transaction: str = ""
    # It tells of the connection's last statement again, now that more is known of it.
    is_correction: bool = False
    # It is a scheduler's task, which is reported whether or not its writes are.
    is_task: bool = False
    # A repository has lineage here that cannot be read from it.
    blind_spot: BlindSpot | None = None


class Failure(Struct, kw_only=True, omit_defaults=True):
    """A record that could not be turned into lineage, whole or in part."""

    raw: str
    where: str
    # A short class in snake case, such as "invalid_json". Failures are grouped by it and by `message`.
    error: str
    message: str
    at: int | None = None
    tables: tuple[str, ...] = ()
    # This names the run, ending at `at`, that a later and longer record may yet give. That record then replaces this
    # one.
    run_id: str = ""
    # Set by the runner, so that a row can be retried without its file's header.
    row: dict[str, str | None] | None = None
    # The encoding that its bytes did not fit, if that is why it failed.
    encoding: str = ""


class Skip(Struct, frozen=True):
    """A record that is understood and is not about a statement, such as a log's other lines."""

    # The reason is one of a few fixed phrases, as skips are counted by it.
    reason: str


class RowCounter(Struct, frozen=True, array_like=True):
    """A server's own counts for one stored relation: a table, or one of its partitions."""

    # A relation that is made anew has another id.
    relation: int
    # This counts the rows ever inserted, updated or deleted, also those that were rolled back.
    touched: int
    # These count the committed ones since the last ANALYZE, and the times that it was analysed.
    unanalysed: int
    analyses: int

    def shows_write_since(self, before: RowCounter | None) -> bool:
        before = before or RowCounter(self.relation, 0, 0, 0)
        return self.touched > before.touched and (
            self.unanalysed > before.unanalysed or self.analyses > before.analyses
        )


class Commit(Struct, frozen=True):
    """A write that a table's own log records."""

    id: str
    at: int
    partitions: tuple[Partition, ...] = ()
    engine_run_id: str = ""


class Contents(Struct, frozen=True, omit_defaults=True):
    """What the warehouse knows of a table's or a partition's data. None is unknown."""

    created_at: int | None = None
    # The last DDL time, unless it is known to come from an ALTER. Alone it is no write.
    changed_at: int | None = None
    # Only a warehouse that tracks writes as such gives this.
    written_at: int | None = None
    files: int | None = None
    rows: int | None = None
    size: int | None = None
    counters: tuple[RowCounter, ...] = ()


UNKNOWN_CONTENTS = Contents()


class Inventory(Struct, kw_only=True, omit_defaults=True):
    """One table or view, by the warehouse's own account."""

    name: str
    is_view: bool = False
    # The columns are in table order, with the partition keys last.
    columns: tuple[str, ...] = ()
    partition_keys: tuple[str, ...] = ()
    location: str = ""
    owner: str = ""
    # A view's query: a bare SELECT, or the whole CREATE VIEW. A materialized view is a table with a definition.
    definition: Sql | None = None
    contents: Contents = UNKNOWN_CONTENTS
    partitions: tuple[tuple[Partition, Contents], ...] = ()
    # These tables are its partitions, where those have names of their own.
    parts: tuple[str, ...] = ()
    # A table with a log of its own has this, with the writes that earlier passes have not given.
    commits: tuple[Commit, ...] | None = None
    # If `name` is a location, the table is called this until something else names that.
    folder_name: str = ""
    # It is as the last pass gave it, and so has only its name here.
    is_unchanged: bool = False
    # Its other partitions are as the last pass gave them.
    has_more_partitions: bool = False

    @property
    def rests_on_last_pass(self) -> bool:
        return self.is_unchanged or self.has_more_partitions


Fact = Observation | Failure | Skip | Inventory
