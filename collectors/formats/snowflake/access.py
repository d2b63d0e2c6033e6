"""What a row of Snowflake's ACCESS_HISTORY says that a statement read and wrote."""

import re
from typing import Any

from msgspec import Struct

from collectors.formats.common.rows import Row, object_in, objects_in, text_in
from collectors.model.facts import Kind, Lineage, Origin
from collectors.model.names import is_path

_TRUNCATED = "TRUNCATED"
_NAME_PART = re.compile(r'"((?:[^"]|"")*)"|([^.]+)')
_TABLE_DOMAIN = re.compile(r"(?:.*[ _])?(?:table|view|stream)", re.IGNORECASE)

_Object = dict[str, Any]


class Access(Struct):
    # Views are named as the SQL names them.
    inputs: tuple[str, ...]
    lineages: list[Lineage]
    # An oversized row loses its column lineage first, and then its tables.
    lost_columns: bool
    lost_tables: bool


def read_access(row: Row, kind: Kind | None) -> Access:
    """`kind` is None where the statement's type is unknown. Raises BadRecord."""
    read, modified = objects_in(row, "direct_objects_accessed"), objects_in(row, "objects_modified")
    ddl = object_in(row, "object_modified_by_ddl")
    inputs = tuple(sorted(set(filter(None, map(_dataset, read)))))
    lost_tables = any(map(_is_cut, (*read, *modified)))
    lost_columns = False
    lineages = []
    targets = [(name, target) for target in modified if (name := _dataset(target))]
    for name, target in targets:
        columns = objects_in(target, "columns")
        origins = [_origin(column) for column in columns]
        lost_columns |= None in origins or not origins
        own_kind = kind or _likely_kind(read, ddl, brings_data=bool(columns or {*inputs} - {name}))
        names = (column.get("columnName") for column in columns)
        lineage = Lineage(
            name,
            own_kind,
            inputs,
            tuple(filter(None, origins)),
            schema=tuple(_fold(str(n)) for n in names) if own_kind is Kind.CTAS and all(origins) else (),
            inputs_shared=len(targets) > 1,
            inputs_lost=lost_tables,
        )
        lineages.append(lineage)
    if not lineages and text_in(ddl, "operationType").upper() == "DROP" and (name := _dataset(ddl)):
        lineages.append(Lineage(name, Kind.DROP))
    return Access(inputs, lineages, lost_columns, lost_tables)


def spelled(name: str) -> str:
    """`DB.PUBLIC."Mixed"` is `db.public.Mixed`, as the SQL engine spells it."""
    if '"' not in name:
        return ".".join(map(_fold, name.split(".")))
    return ".".join(_fold(quoted.replace('""', '"') or bare) for quoted, bare in _NAME_PART.findall(name))


def _fold(part: str) -> str:
    return part.lower() if part == part.upper() else part


def _is_cut(entry: _Object) -> bool:
    return entry.get("objectName") == _TRUNCATED or str(entry.get("objectId")) == "-1"


def _dataset(entry: _Object) -> str:
    """Gives the dataset's name, or "" for a function, a stage and the like."""
    if is_path(location := text_in(entry, "location")):
        return location.rstrip("/")
    is_table = _TABLE_DOMAIN.fullmatch(text_in(entry, "objectDomain"))
    return spelled(text_in(entry, "objectName")) if is_table and not _is_cut(entry) else ""


def _origin(column: _Object) -> Origin | None:
    name = text_in(column, "columnName")
    if name in ("", _TRUNCATED) or "directSources" not in column:
        return None
    sources = objects_in(column, "directSources")
    if any(_is_cut(source) or source.get("columnName") == _TRUNCATED for source in sources):
        return None
    pairs = {(_dataset(source), _fold(text_in(source, "columnName"))) for source in sources}
    known = tuple(sorted(pair for pair in pairs if all(pair)))
    # A column that comes only from a function or a stage is no constant.
    return Origin(_fold(name), known) if known or not sources else None


def _likely_kind(read: list[_Object], ddl: _Object, brings_data: bool) -> Kind:
    if any("location" in entry or text_in(entry, "objectDomain").lower() == "stage" for entry in read):
        return Kind.LOAD
    if text_in(ddl, "operationType").upper() in ("CREATE", "REPLACE"):
        return Kind.CTAS if read else Kind.CREATE
    # DELETE and TRUNCATE count as writes too.
    return Kind.INSERT if brings_data else Kind.DELETE
