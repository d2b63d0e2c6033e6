"""The columns of UNNEST, lateral views and other functions that give rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sqlglot import exp

from collectors.model.names import WILDCARD
from collectors.sql.columns.expressions import function_name, name_of
from collectors.sql.columns.scope import FromItem, QueryScope
from collectors.sql.parse.parsing import Node
from collectors.sql.relations import CONSTANT, UNKNOWN, OtherColumns, OutputColumn, Relation, Sources, renamed, without
from collectors.sql.tokens import read_name

if TYPE_CHECKING:
    from collectors.sql.columns.resolver import Resolver

_OUTPUTS = {
    "flatten": ("seq", "key", "path", "index", "value", "this"),
    **dict.fromkeys(("split_to_table", "strtok_split_to_table"), ("seq", "index", "value")),
    **dict.fromkeys(("json_each", "jsonb_each", "json_each_text", "jsonb_each_text", "each"), ("key", "value")),
    **{f"{kind}_array_elements{text}": ("value",) for kind in ("json", "jsonb") for text in ("", "_text")},
    "range": ("id",),
    "generator": (),
}
# Their one column takes the table's alias.
_SCALAR = frozenset(
    {"generate_series", "exploding_generate_series", "generate_subscripts", "regexp_split_to_table"}
    | {"string_to_table", "regexp_matches", "json_object_keys", "jsonb_object_keys", "jsonb_path_query"}
)
_FROM_LITERALS = frozenset({"explode", "posexplode", "inline", "stack", "sequence", "explode_outer"})
_WINDOWING = frozenset({"tumble", "hop", "cumulate", "session"})
# They give the rows of the table that is passed to them, some with further columns.
_PASSING = frozenset({"appends", "changes", "gap_fill", "range_sessionize", "exclude_columns", "stream"})
# They read tables that the statement does not name.
_HIDING_A_QUERY = frozenset({"external_query", "query", "raw_query", "dblink", "crosstab", "result_scan", "openquery"})
_NAMING_A_TABLE = frozenset({"table_changes", "to_table"})
_READING_FILES = frozenset({"read_files", "cloud_files", "read_parquet", "read_csv", "read_json", "read_csv_auto"})
# These are the schemas of the table functions that engines bring along.
_ENGINES_OWN = frozenset({"pg_catalog", "system", "sys", "builtin", "information_schema", "ml", "ai", "snowflake"})


def elements(alias: str, sources: Sources) -> Relation:
    """An array's elements: the alias is the element, which may be a struct with fields of any name."""
    return (
        [OtherColumns(sources=sources, yields=True), OutputColumn(alias, sources)]
        if alias
        else [OtherColumns(sources=sources)]
    )


def unnest(resolver: Resolver, node: Node, alias: str, names: list[str], scope: QueryScope) -> FromItem:
    state = resolver.state
    if not alias and not names and (own := node.args.get("alias")):
        alias, names = name_of(state, own.this), [name_of(state, column) for column in own.columns]
    arrays = [resolver.sources(array, scope) for array in node.expressions]
    every = CONSTANT.union(*arrays)
    offset = node.args.get("offset")
    position: Relation = []
    if offset:
        position = [OutputColumn(name_of(state, offset) if isinstance(offset, exp.Expr) else "ordinality", every)]
    if state.dialect.grammar in ("bigquery", "redshift") and not alias:
        alias = names[0] if names else ""
        return FromItem(alias, elements(alias, every) + position)
    if not names:
        single = state.dialect.family == "postgres"
        return FromItem(
            alias, ([OutputColumn(alias or "unnest", every)] if single else elements(alias, every)) + position
        )
    if len(names) == 2 * len(arrays):
        # Each map gives a key and a value.
        arrays = [sources for sources in arrays for _ in range(2)]
    elif len(names) != len(arrays):
        arrays = [every] * len(names)
    return FromItem(alias, [*map(OutputColumn, names, arrays), *position])


def generated(resolver: Resolver, call: Node, names: list[str], scope: QueryScope, alias: str = "") -> Relation:
    """Any argument may reach any column, unless the function is known to do better."""
    if isinstance(call, list):
        each = [resolver.sources(table.this or table.expressions, scope) for table in call]
        return (
            [*map(OutputColumn, names, each)]
            if len(names) == len(each)
            else [OtherColumns(sources=CONSTANT.union(*each))]
        )
    if isinstance(call, exp.Window):
        resolver.shape([call.args.get("partition_by"), call.args.get("order")], scope)
        call = call.this
    schema = call.parent.text("db") if call is not None and isinstance(call.parent, exp.Table) else ""
    while isinstance(call, exp.Dot):
        schema, call = call.this.name, call.expression
    if call is None:
        return [OtherColumns()]
    name = function_name(call)
    parts = [(part, False) for part in (schema, name) if part]
    if parts and (routine := resolver.state.routine(parts)):
        resolver.reads.add(routine.reads)
        return renamed(routine.relation, names, resolver.state.stored_columns) if names else routine.relation
    if name == "explode" and resolver.state.dialect.family == "snowflake":
        name = "flatten"
    if (relation := _over_tables(resolver, call, name, scope)) is not None:
        return renamed(relation, names, resolver.state.stored_columns) if names else relation
    if name == "stack" and names:
        values = ([call.this, *call.expressions] if isinstance(call, exp.Stack) else call.expressions)[1:]
        return [OutputColumn(own, resolver.sources(values[at :: len(names)], scope)) for at, own in enumerate(names)]
    sources = resolver.sources(call, scope)
    is_known = name in _OUTPUTS or name in _SCALAR or name in _FROM_LITERALS
    if not sources and not is_known:
        # A function of the user's may read tables of its own.
        sources = UNKNOWN
    is_users = schema.lower() not in _ENGINES_OWN if schema else isinstance(call, exp.Anonymous) and sources == UNKNOWN
    if is_users and not is_known:
        resolver.reads.opaque.add(".".join(part.lower() for part, _ in parts))
    if not names and name in _SCALAR:
        names = [alias or name]
    if not names and name in _OUTPUTS:
        names = [*_OUTPUTS[name], *([alias] if _OUTPUTS[name] == ("value",) and alias else [])]
        return [OutputColumn(own, sources) for own in names]
    if not names and isinstance(call, exp.JSONTable | exp.XMLTable):
        names = [name_of(resolver.state, own.this) for own in call.find_all(exp.JSONColumnDef, exp.ColumnDef)]
    return [OutputColumn(own, sources) for own in names] or [OtherColumns(sources=sources)]


def _over_tables(resolver: Resolver, call: Node, name: str, scope: QueryScope) -> Relation | None:
    """The columns of a function that is given tables or files, and None for any other."""
    state = resolver.state
    arguments = [own.expression if isinstance(own, exp.Kwarg) else own for own in call.iter_expressions()]
    if name in _NAMING_A_TABLE | _READING_FILES and arguments and arguments[0].is_string:
        text = arguments[0].name
        parts = read_name(text)[0]
        dataset = state.location(text) if name in _READING_FILES or not parts else state.table(parts)
        return state.read(dataset, resolver.reads) if dataset else [OtherColumns()]
    if name in _HIDING_A_QUERY:
        resolver.reads.inputs.add(WILDCARD)
        return [OtherColumns()]
    tables = [own for own in arguments if isinstance(own, exp.Table | exp.Query)]
    if not tables or name in _OUTPUTS or name in _SCALAR or name in _FROM_LITERALS:
        return None
    relations = [resolver.query(table, scope) for table in tables]
    inner = QueryScope(state)
    inner.add(FromItem("", relations[0]))
    described = [own for own in arguments if function_name(own) == "descriptor"]
    if name in _WINDOWING:
        time = resolver.sources(described[-1:], inner)
        bounds = ("window_start", "window_end", "window_time")
        return without(relations[0], set(bounds)) + [OutputColumn(bound, time) for bound in bounds]
    if name == "exclude_columns":
        return without(relations[0], {name_of(state, own) for one in described for own in one.expressions})
    return relations[0] if name in _PASSING else [OtherColumns()]
