"""Maps a query's columns onto the table that it fills or creates."""

from collections.abc import Sequence

from collectors.model.facts import Kind, Partitions, Write
from collectors.sql.relations import CONSTANT, OutputColumn, Reads, Relation, by_position, fields, is_complete, renamed
from collectors.sql.state import ScriptState, column_names
from collectors.sql.text.placeholders import HOLE
from collectors.sql.tokens import Part
from collectors.sql.values import PartitionSpec


def inserted(
    state: ScriptState,
    target: str,
    relation: Relation,
    names: list[str],
    spec: PartitionSpec | None = None,
    *,
    by_name: bool = False,
) -> tuple[Relation, bool]:
    """The target's columns with their sources, and whether their names had to be assumed."""
    spec = spec or {}
    relation = state.expand(relation)
    schema = state.columns(target)
    static = [key for key, value in spec.items() if value is not None]
    dynamic = [key for key, value in spec.items() if value is None]
    constants: Relation = [OutputColumn(key, CONSTANT) for key in static]
    if any(HOLE in name for name in (*names, *spec)):
        return constants, False
    if by_name:
        if not is_complete(relation):
            return [*relation, *constants], False
        names = [column.name for column in fields(relation)]
    elif names:
        names = names + [key for key in dynamic if key not in names]
    elif not (names := _positions(state, target, relation, spec)):
        return _assumed(state, relation, dynamic) + constants, True
    omitted = [OutputColumn(name, CONSTANT) for name in schema or () if name not in names and name not in static]
    return [*map(OutputColumn, names, by_position(relation, len(names))), *constants, *omitted], False


def _positions(state: ScriptState, target: str, relation: Relation, spec: PartitionSpec) -> list[str]:
    """The columns that the query fills, in order. None if the schema is unknown, or cannot be today's."""
    skipped = {*spec, *state.computed.get(target, ())}
    names = [name for name in state.columns(target) or () if name not in skipped]
    names += [key for key, value in spec.items() if value is None and names]
    if not is_complete(relation) or len(relation) == len(names):
        return names
    # These engines give the remaining columns their defaults.
    may_be_short = state.dialect.family in ("postgres", "spark") and not spec
    return names[: len(relation)] if may_be_short and len(relation) < len(names) else []


def _assumed(state: ScriptState, relation: Relation, dynamic: list[str]) -> Relation:
    """The select list's own names, but for the last columns, which are the dynamic partition keys."""
    cut = len(relation) - len(dynamic)
    if cut >= 0 and is_complete(relation[cut:]):
        relation = [*relation[:cut], *map(OutputColumn, dynamic, by_position(relation[cut:], len(dynamic)))]
    made_up = {state.dialect.unnamed.format(at).lower() for at in range(len(relation))}
    return [column for column in fields(relation) if column.name not in made_up]


def new_table(state: ScriptState, parts: list[Part], *, temporary: bool) -> tuple[str, bool]:
    """The name of a table that is being created, and whether it is temporary."""
    marked = parts[-1][0].startswith("#") or parts[0][0].lower().startswith(("pg_temp", "_session"))
    if temporary or marked:
        return state.temporary_name(parts), True
    return state.table(parts, new=True), False


def create_as(
    state: ScriptState,
    parts: list[Part],
    kind: Kind,
    relation: Relation,
    reads: Reads,
    *,
    temporary: bool = False,
    if_absent: bool = False,
    names: Sequence[str] = (),
    partition_keys: Sequence[str] = (),
) -> Write:
    target, temporary = new_table(state, parts, temporary=temporary)
    relation = renamed(relation, list(names), state.stored_columns) if names else state.expand(relation)
    schema = keys_last(column_names(relation), partition_keys)
    if temporary:
        state.add_temporary(target, relation, reads)
    else:
        state.define(target, schema, if_absent=if_absent)
    dynamic = Partitions(dynamic_keys=tuple(key.lower() for key in partition_keys))
    return state.write(target, kind, reads, relation, schema=schema, partitions=dynamic)


def keys_last(columns: Sequence[str], keys: Sequence[str]) -> tuple[str, ...]:
    return (*(name for name in columns if name not in keys), *keys) if columns else ()
