"""Which table a column's name refers to, inside one SELECT."""

from __future__ import annotations

from collectors.sql.relations import (
    CONSTANT,
    UNKNOWN,
    OtherColumns,
    OutputColumn,
    Relation,
    Sources,
    every_source,
    without,
)
from collectors.sql.state import ScriptState
from collectors.sql.text.placeholders import HOLE

# Names that look like columns and belong to no table.
_PSEUDO_COLUMNS = {
    "hive": {"input__file__name", "block__offset__inside__file", "row__id", "grouping__id"},
    "spark": {"_metadata", "grouping__id"},
    "bigquery": {"_table_suffix", "_partitiontime", "_partitiondate", "_file_name"},
    "snowflake": {"metadata$action", "metadata$isupdate", "metadata$row_id", "metadata$filename"}
    | {"metadata$file_row_number"},
    "postgres": {"ctid", "xmin", "xmax", "tableoid", "user", "sysdate"},
    "trino": {"$path", "$bucket", "$file_size", "$file_modified_time", "$partition"},
}
_NILADIC = frozenset(
    {"current_user", "session_user", "current_role", "current_schema", "current_catalog", "current_date"}
    | {"current_time", "current_timestamp", "localtime", "localtimestamp", "default"}
)


class FromItem:
    """One item of a FROM clause."""

    __slots__ = ("alias", "named", "relation", "rests", "seen", "table")

    def __init__(self, alias: str, relation: Relation, table: str = "") -> None:
        self.alias = alias
        self.table = table
        self.relation = relation
        self.named = {item.name: item.sources for item in reversed(relation) if isinstance(item, OutputColumn)}
        self.rests = [item for item in relation if isinstance(item, OtherColumns)]
        # Columns that the query has named with this alias, and that it therefore has.
        self.seen: set[str] = set()


class QueryScope:
    def __init__(self, state: ScriptState, parent: QueryScope | None = None) -> None:
        self.state = state
        self.parent = parent
        self.sources: list[FromItem] = []
        # What `*` stands for.
        self.star: Relation = []
        # Columns that USING has made one.
        self.joined: dict[str, Sources] = {}
        # Select items that may be referred to by name.
        self.aliases: dict[str, Sources] = {}

    def add(self, source: FromItem) -> None:
        self.sources.append(source)
        self.star = self.star + source.relation

    def replace(self, source: FromItem) -> None:
        """Put the result of a pivot or a pattern match in place of its inputs."""
        self.sources, self.star, self.joined = [source], source.relation, {}

    def join_using(self, names: list[str], left: Relation, side: str) -> Sources:
        """Make one column of each pair, and give the sources of both sides."""
        right = self.sources[-1]
        compared = CONSTANT
        for name in names:
            own = self.joined.get(name)
            if own is None:
                own = self._search(self.sources[:-1], name, settle=False)
            own = UNKNOWN if own is None else own
            other = self.member(right, name)
            compared |= own | other
            if side == "FULL":
                self.joined[name] = own | other
            else:
                self.joined[name] = other if side == "RIGHT" or (not side and own == UNKNOWN) else own
        keys: Relation = [OutputColumn(name, self.joined[name]) for name in names]
        self.star = keys + without(left + right.relation, set(names))
        return compared

    def source(self, qualifier: list[str]) -> FromItem | None:
        scope: QueryScope | None = self
        while scope:
            for source in scope.sources:
                if source.alias == qualifier[-1] and (
                    len(qualifier) == 1 or _is_suffix(".".join(qualifier), source.table)
                ):
                    return source
            scope = scope.parent
        return None

    def resolve(self, parts: list[str]) -> Sources:
        """The sources of a dotted name. A struct's field counts as its top-level column."""
        for length in range(1, len(parts)):
            if source := self.source(parts[:length]):
                return self.member(source, parts[length])
        return self.unqualified(parts[0])

    def member(self, source: FromItem, name: str) -> Sources:
        if (found := source.named.get(name)) is not None:
            return found
        if HOLE in name:
            return UNKNOWN
        if name in _PSEUDO_COLUMNS.get(self.state.dialect.family, ()) and name != "user":
            return CONSTANT
        source.seen.add(name)
        found = self._search([source], name, settle=False)
        return UNKNOWN if found is None else found

    def unqualified(self, name: str) -> Sources:
        if (found := self.joined.get(name)) is not None:
            return found
        for source in self.sources:
            if (found := source.named.get(name)) is not None:
                return found
        if HOLE in name:
            return UNKNOWN
        if name in _NILADIC or name in _PSEUDO_COLUMNS.get(self.state.dialect.family, ()):
            return CONSTANT
        if self._has_other_meaning(name):
            found = self._confirmed(self.sources, name)
            return self._other_meaning(name) if found is None else found
        found = self._search(self.sources, name, settle=bool(self.parent and self.parent.has_sources()))
        if found is None:
            return self.parent.unqualified(name) if self.parent else UNKNOWN
        return found

    def has_sources(self) -> bool:
        return bool(self.sources or (self.parent and self.parent.has_sources()))

    def _has_other_meaning(self, name: str) -> bool:
        return name in self.aliases or self._is_variable(name) or self._row(name) is not None

    def _is_variable(self, name: str) -> bool:
        # Snowflake's variables take a colon or a dollar sign inside SQL.
        return name in self.state.locals and self.state.dialect.family != "snowflake"

    def _row(self, name: str) -> FromItem | None:
        source = self.source([name]) if self.state.dialect.row_values else None
        return source if source and not source.table.endswith(f".{name}") else None

    def _other_meaning(self, name: str) -> Sources:
        if name in self.aliases:
            return self.aliases[name]
        if source := self._row(name):
            return source.named.get(name) or every_source(source.relation, self.state.columns)
        return variable_sources(self.state, name)

    def _confirmed(self, sources: list[FromItem], name: str) -> Sources | None:
        """The column, if a schema or a qualified mention shows that a source has it."""
        for source in sources:
            for rest in source.rests:
                if rest.table and name not in rest.hidden:
                    mentioned = name in source.seen and len(source.rests) == 1
                    if name in (self.state.stored_columns(rest.table) or ((name,) if mentioned else ())):
                        return rest.origin(name)
        return None

    def _search(self, sources: list[FromItem], name: str, *, settle: bool) -> Sources | None:
        """Finds the column among the FROM items, or gives None.

        A lone candidate's schema is asked for only with `settle`.
        """
        for source in sources:
            if name in source.named:
                return source.named[name]
        rests = [rest for source in sources for rest in source.rests if name not in rest.hidden]
        if len(rests) == 1 and not settle:
            return rests[0].origin(name)
        if (found := self._confirmed(sources, name)) is not None:
            return found
        rests = [rest for rest in rests if not (rest.table and self.state.stored_columns(rest.table))]
        origins = {rest.origin(name) for rest in [rest for rest in rests if not rest.yields] or rests}
        if not origins:
            return None
        return origins.pop() if len(origins) == 1 else UNKNOWN


def variable_sources(state: ScriptState, name: str) -> Sources:
    """A variable is a constant, unless a query gave it its value."""
    return UNKNOWN if name.lower() in state.queried else CONSTANT


def _is_suffix(written: str, table: str) -> bool:
    return f".{table}".endswith(f".{written}") or written.endswith(f".{table}")
