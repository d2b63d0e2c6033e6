"""A hook's own account of its writes, held against the column lineage and the SQL in the same record."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from msgspec.structs import replace

from collectors.merge import united
from collectors.model.facts import FEEDING_KINDS, Basis, Kind, Lineage, Observation, Origin, Write
from collectors.model.names import in_namespace, is_path, is_pattern, last_part, same_table, split_namespace
from collectors.sql.model import Analysis

# A record that only lists inputs and outputs gives an edge for each pair of them.
MOST_EDGES = 20_000
_TEMPORARY_NAMES_KEPT = 500
_QUOTES = str.maketrans("", "", '"`[]')
_ONE_SCHEMA = re.compile(r"""\bset\s+(?:\w+\s+)?search_path\s*(?:=|to\b)\s*['"]?(\w+)['"]?\s*;""", re.IGNORECASE)
_UNFED_KINDS = (Kind.DROP, Kind.RENAME)


def is_too_wide(observation: Observation) -> bool:
    return len(observation.reads) * len(observation.writes) > MOST_EDGES


def attributed(observation: Observation) -> list[Write]:
    """Gives the observation's writes, fed by what it read."""
    # The parts of a run may each be small enough, and too wide once they are merged.
    reads = () if is_too_wide(observation) else tuple(read.name for read in observation.reads)
    is_shared = sum(write.lineage.kind not in _UNFED_KINDS for write in observation.writes) > 1
    return [
        Write(_fed(write.lineage, reads, is_shared, observation.columns_name_reads), write.partitions)
        for write in observation.writes
    ]


@lru_cache(maxsize=4096)
def _fed(lineage: Lineage, reads: tuple[str, ...], is_shared: bool, columns_name_reads: bool) -> Lineage:
    if lineage.kind in _UNFED_KINDS:
        return lineage
    unlisted: set[str] = set()
    if columns_name_reads:
        lineage = _respelled(lineage, (*reads, lineage.target))
        unlisted = _column_tables(lineage) - {*reads, lineage.target}
    if not (is_shared and lineage.inputs) and (reads or unlisted):
        # One event may say CREATE, and another of the same run what was read.
        kind = Kind.CTAS if lineage.kind is Kind.CREATE else lineage.kind
        inputs = tuple(sorted({*reads, *lineage.inputs, *unlisted}))
        lineage = replace(lineage, inputs=inputs, kind=kind, inputs_shared=is_shared)
    return replace(lineage, listed=tuple(sorted(set(lineage.inputs) - unlisted))) if unlisted else lineage


def _column_tables(lineage: Lineage) -> set[str]:
    return {table for table, _ in lineage.columns_read}


def _respelled(lineage: Lineage, listed: Collection[str]) -> Lineage:
    """Column lineage may leave out a catalog that the record's lists have."""
    others = {*_column_tables(lineage), *lineage.inputs}.difference(listed)
    names = {name: found for name in others if (found := _only(one for one in listed if same_table(one, name)))}
    return lineage.renamed(lambda name: names.get(name, name)) if names else lineage


def _only(names: Iterable[str]) -> str:
    found = set(names)
    return found.pop() if len(found) == 1 else ""


def checked_against_sql(observation: Observation, analysis: Analysis, temporary: list[str]) -> list[Write]:
    """Gives the writes with what their SQL adds. `temporary` holds the stream's temporary tables, and is kept up."""
    parsed = [write for statement in analysis.statements for write in statement.writes]
    for lineage in (write.lineage for write in parsed):
        if lineage.kind in (Kind.CREATE, Kind.CTAS, Kind.VIEW):
            temporary[:] = [name for name in temporary if name != lineage.target] + [lineage.target] * lineage.temporary
    del temporary[:-_TEMPORARY_NAMES_KEPT]
    observation = _in_chosen_schema(observation)
    writes = attributed(observation)
    sql = _OwnSql(observation, writes, analysis, temporary)
    if not writes:
        return sql.lost_writes() if observation.basis is Basis.HOOK else []
    if observation.basis is Basis.DECLARED and not parsed and len(writes) == 1:
        return [replace(writes[0], lineage=sql.as_model(writes[0].lineage))]
    return [sql.checked(write) for write in writes]


def _chosen_schema(observation: Observation) -> str:
    assert observation.sql
    return _only(name.lower() for name in _ONE_SCHEMA.findall(observation.sql.text))


def _in_chosen_schema(observation: Observation) -> Observation:
    """Airflow's provider puts a bare name in `public`, though the same SQL has set the search path."""
    assert observation.sql
    if not (schema := _chosen_schema(observation)) or "public." in observation.sql.text.translate(_QUOTES).lower():
        return observation

    def moved(name: str) -> str:
        return re.sub(r"(?<![^./])public(?=\.[^.]+$)", schema, name)

    return replace(
        observation,
        writes=tuple(replace(write, lineage=write.lineage.renamed(moved)) for write in observation.writes),
        reads=tuple(replace(read, name=moved(read.name)) for read in observation.reads),
    )


class _OwnSql:
    def __init__(self, observation: Observation, writes: list[Write], analysis: Analysis, temporary: list[str]) -> None:
        self._observation = observation
        self._temporary = temporary
        self._parsed = [write for statement in analysis.statements for write in statement.writes]
        self._queried = {read.name for statement in analysis.statements for read in statement.reads}
        self._is_whole = not any(statement.error for statement in analysis.statements)
        self._listed = {read.name for read in observation.reads}
        self._listed.update(name for write in writes for name in (write.lineage.target, *write.lineage.inputs))

    def checked(self, write: Write) -> Write:
        lineage = write.lineage
        hints = [hint for hint in self._parsed if self._is_same(hint.lineage.target, lineage.target)]
        if not hints:
            return write
        # A script may empty or drop its target before it fills it.
        feeding = [hint.lineage for hint in hints if hint.lineage.kind in FEEDING_KINDS]
        said = max(feeding, key=lambda one: one.kind is not Kind.DELETE) if feeding else hints[-1].lineage
        partitions = write.partitions
        for hint in hints:
            partitions = united(partitions, hint.partitions)
        fixed = {key for pairs in (partitions.fixed, *hints[0].partitions.named) for key, _ in pairs}
        constants = fixed - {origin.column for origin in lineage.columns}
        lineage = replace(
            lineage,
            kind=said.kind if lineage.kind is Kind.INSERT and said.kind is not Kind.RENAME else lineage.kind,
            temporary=said.target in self._temporary,
            columns=(*lineage.columns, *map(Origin, sorted(constants))),
            if_absent=said.if_absent,
        )
        if said.kind is Kind.RENAME and write.lineage.kind is Kind.INSERT:
            old = [self._spelled(name, lineage.target) for name in said.inputs]
            return Write(
                Lineage(lineage.target, Kind.RENAME, tuple(old)) if all(old) else Lineage(lineage.target, Kind.ALTER)
            )
        read = {name for one in feeding for name in one.inputs if not is_path(name) and name != one.target}
        return Write(self._with_inputs(lineage, read), partitions)

    def _with_inputs(self, lineage: Lineage, read: set[str]) -> Lineage:
        """The SQL is believed only if it names all that the hook lists. Otherwise it may read a view of those."""
        others = {name for name in lineage.inputs if name != lineage.target and not is_path(name)}
        behind_temporary = not read.isdisjoint(self._temporary)
        named = {name for write in self._parsed for name in (write.lineage.target, *write.lineage.inputs)}
        is_explained = all(any(self._is_same(name, own) for name in named | self._queried) for own in others)
        if behind_temporary or not (is_explained and self._is_whole) or self._observation.basis is Basis.EXECUTED:
            return replace(lineage, inputs_lost=behind_temporary or bool(read and not lineage.inputs))
        spelled = {self._spelled(name, lineage.target) for name in read}
        proven = spelled - {""}
        own = set(lineage.own_inputs)
        inputs = proven | set(lineage.inputs)
        if lineage.inputs_shared and proven == spelled:
            inputs, lineage = inputs - (others - proven), replace(lineage, inputs_shared=False)
        has_paths = any(is_path(name) for name in lineage.inputs)
        if has_paths and not inputs <= own:  # The hook may have named those tables by their folders.
            return lineage
        return replace(
            lineage,
            inputs=tuple(sorted(inputs)),
            listed=None if inputs <= own else tuple(sorted(own & inputs)),
            inputs_lost="" in spelled and not (inputs - {lineage.target}),
        )

    def as_model(self, lineage: Lineage) -> Lineage:
        """dbt lists what a model declares, and sends the query that it ran, in which every name is whole."""
        inputs = {self._spelled(name, lineage.target) for name in self._queried if not is_path(name)}
        if not (self._is_whole and inputs) or "" in inputs or inputs == set(lineage.inputs):
            return lineage
        return replace(lineage, inputs=tuple(sorted(inputs)), listed=lineage.own_inputs)

    def lost_writes(self) -> list[Write]:
        """Gives the writes that the SQL shows, for a record that lists no output."""
        neighbour = min((name for name in self._listed if not is_path(name)), default="")
        found = []
        for write in self._parsed:
            said = write.lineage
            if said.kind in FEEDING_KINDS and not said.temporary and (target := self._spelled(said.target, neighbour)):
                # Some hooks leave out the output of a table that is only rewritten from itself, which loses nothing.
                is_rewrite = said.kind is Kind.INSERT and said.inputs == (said.target,)
                lineage = Lineage(target, inputs=tuple(sorted(self._listed)), output_lost=not is_rewrite)
                found.append(self.checked(Write(lineage)))
            elif said.kind in _UNFED_KINDS and found:
                # A swap ends with its rows under another name than the one that it filled.
                target, *old = (self._spelled(name, neighbour) for name in (said.target, *said.inputs))
                found += [Write(Lineage(target, said.kind, tuple(old)))] if target and all(old) else []
        return found

    def _is_same(self, in_sql: str, listed: str) -> bool:
        return same_table(in_sql, listed) or (last_part(in_sql) == last_part(listed) and self._is_bare(in_sql))

    def _is_bare(self, in_sql: str) -> bool:
        """Whether the SQL leaves out the schema. The name may then be in any, or be a session's temporary view."""
        assert self._observation.sql
        if in_sql.split(".")[-2:-1] == [_chosen_schema(self._observation)]:
            return False
        return ".".join(in_sql.lower().split(".")[-2:]) not in self._observation.sql.text.translate(_QUOTES).lower()

    def _spelled(self, in_sql: str, neighbour: str) -> str:
        """Spells a name as the record does, or as it spells `neighbour`. Gives "" if it is not known which is meant."""
        if own := _only(name for name in self._listed if self._is_same(in_sql, name)):
            return own
        if is_path(in_sql):
            return in_sql
        if is_pattern(in_sql) or self._is_bare(in_sql):
            return ""
        namespace, table = ("", "") if is_path(neighbour) else split_namespace(neighbour)
        catalog = table.split(".")[:-2] if in_sql.count(".") == 1 else []
        return in_namespace(namespace, ".".join([*catalog, in_sql]))
