"""What each of Spark's commands does, and to which table or path."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from collectors.facts import NO_PARTITIONS, Kind, Partition, Partitions
from collectors.logs.spark_plan import Node
from collectors.logs.spark_text import QUOTED_TABLE, lists, named_items, path_name, split, table_name


@dataclass(frozen=True)
class Target:
    # Empty if the plan does not say.
    name: str
    kind: Kind = Kind.INSERT
    partitions: Partitions = NO_PARTITIONS
    # The list of names that the query's columns take, as printed.
    columns: str = ""
    # For commands that run no query.
    inputs: tuple[str, ...] = ()
    location: str = ""
    temporary: bool = False
    # The command leaves the writing to an execution nested in it.
    delegates: bool = False


_HIVE_SPEC = re.compile(r", \[(\w+=(?:None|Some\().*?)\], (?:true|false), (?:true|false), \[", re.DOTALL)
_HIVE_VALUE = re.compile(r"(\w+)=(?:None|Some\((.*?)\))(?=, \w+=(?:None|Some\()|$)", re.DOTALL)
_HIVE_COLUMNS = re.compile(r", (?:true|false), (?:true|false), (\[.*)", re.DOTALL)
_FILE_WRITE = re.compile(r"(.*?), (?:\[(\w+=.*?)\], )?(?:true|false), (.*)", re.DOTALL)
_AFTER_MODE = re.compile(r", (?:Append|Overwrite|ErrorIfExists|Ignore), (.*)", re.DOTALL)
_HIVE_CTAS = re.compile(r"Database: (\w+),\s+TableName: (\w+)")
_STORAGE = re.compile(r"Storage\(Location: (.*?)(?:, (?:Serde|InputFormat|Storage Prop)|\), )")
_LOAD = re.compile(r"`, (.*), (?:true|false), (?:true|false)(?:, \w*Map\((.*)\))?$", re.DOTALL)
_V2_COMMAND = re.compile(r"([^,]*), \[?([^,\]]+)")
_CATALOG_NAME = re.compile(r"\w+\((\w+)\)")


def _first_table(node: Node) -> str:
    found = QUOTED_TABLE.match(node.arguments)
    return table_name(found[0]) if found else ""


def _last_list(text: str) -> str:
    return next(reversed(lists(text)), "")


def _pairs(text: str, sign: str, keys: str = r"\w+") -> Partition:
    """Read `a=1, b=2`. A value may hold commas, so only a key ends it."""
    _, *parts = re.split(rf"(?:^|, )({keys}){sign}", text, flags=re.IGNORECASE)
    return tuple(zip(map(str.lower, parts[::2]), parts[1::2], strict=True))


def _partitions(keys: list[str], fixed: Partition) -> Partitions:
    values = dict(fixed)
    fixed = tuple((key, values[key]) for key in keys if key in values)
    if dynamic := tuple(key for key in keys if key not in values):
        return Partitions(dynamic_keys=dynamic, fixed=fixed)
    return Partitions(named=(fixed,)) if fixed else NO_PARTITIONS


def _hive_insert(node: Node) -> Target:
    spec = _HIVE_SPEC.search(node.arguments)
    values = list(_HIVE_VALUE.finditer(spec[1])) if spec else []
    fixed = tuple((value[1].lower(), value[2]) for value in values if value[2] is not None)
    rest = _HIVE_COLUMNS.search(node.arguments)
    return Target(
        _first_table(node),
        partitions=_partitions([value[1].lower() for value in values], fixed),
        columns=split(rest[1])[0] if rest else "",
    )


def _file_insert(node: Node) -> Target:
    found = _FILE_WRITE.fullmatch(node.arguments)
    if not found:
        return Target("")
    path, spec, rest = found.groups("")
    keys = [item.name.lower() for item in named_items(split(rest)[0]) or ()] if rest.startswith("[") else []
    tail = after[1] if (after := _AFTER_MODE.search(rest)) else ""
    table = QUOTED_TABLE.match(tail)
    return Target(
        table_name(table[0]) if table else path_name(path),
        partitions=_partitions(keys, _pairs(spec, "=", "|".join(map(re.escape, keys)))),
        columns=_last_list(tail),
        location=path_name(path),
    )


def _directory(node: Node) -> Target:
    found = _STORAGE.search(node.arguments)
    is_hive = node.operator == "InsertIntoHiveDirCommand"
    columns = _last_list(node.arguments) if is_hive else ""
    return Target(path_name(found[1]) if found else "", columns=columns, delegates=not is_hive)


def _create_as_select(node: Node) -> Target:
    hive = _HIVE_CTAS.search(node.arguments)
    name = table_name(f"{hive[1]}.{hive[2]}") if hive else _first_table(node)
    kind = Kind.INSERT if ", Append, " in node.arguments else Kind.CTAS
    # Before Spark 3.4 the command wrote the rows itself, and so had input columns.
    return Target(
        name, kind, columns=_last_list(node.arguments) * (not hive), delegates="Input" not in node.fields
    )


def _load(node: Node) -> Target:
    found = _LOAD.search(node.arguments)
    if not found:
        return Target(_first_table(node), Kind.LOAD)
    spec = _pairs(found[2] or "", " -> ")
    partitions = Partitions(named=(spec,)) if spec else NO_PARTITIONS
    return Target(_first_table(node), Kind.LOAD, partitions, inputs=(path_name(found[1]),))


def _view(node: Node) -> Target:
    temporary = "TempView" in node.arguments.rpartition("PersistedView")[2]
    is_global = temporary and "GlobalTempView" in node.arguments
    name = f"global_temp.{_first_table(node)}" if is_global else _first_table(node)
    declared = re.match(rf"{QUOTED_TABLE.pattern}, \[(\(.*?\))\], ", node.arguments)
    names = re.findall(r"\((\w+),(?:None|Some)", declared[1]) if declared else []
    return Target(name, Kind.VIEW, columns=f"[{', '.join(names)}]" if names else "", temporary=temporary)


def _rename(node: Node) -> Target:
    names = [table_name(name) for name in QUOTED_TABLE.findall(node.arguments)]
    if len(names) != 2:  # noqa: PLR2004
        return Target("", Kind.RENAME)
    old, new = names
    if "." in old and "." not in new:
        new = f"{old.rpartition('.')[0]}.{new}"
    # Only a temporary view is left without a database.
    return Target(new, Kind.RENAME, inputs=(old,), temporary="." not in old)


def _v2_table(node: Node) -> str:
    found = _V2_COMMAND.match(node.arguments)
    if not found:
        return ""
    catalog = _CATALOG_NAME.fullmatch(found[1])
    return table_name(f"{catalog[1]}.{found[2]}" if catalog else found[2])


def _plain(kind: Kind, name_of: Callable[[Node], str] = _first_table) -> Callable[[Node], Target]:
    return lambda node: Target(name_of(node), kind)


_READERS: dict[str, Callable[[Node], Target]] = {
    "InsertIntoHiveTable": _hive_insert,
    "InsertIntoHadoopFsRelationCommand": _file_insert,
    "InsertIntoHiveDirCommand": _directory,
    "InsertIntoDataSourceDirCommand": _directory,
    "CreateHiveTableAsSelectCommand": _create_as_select,
    "OptimizedCreateHiveTableAsSelectCommand": _create_as_select,
    "CreateDataSourceTableAsSelectCommand": _create_as_select,
    "SaveAsV1TableCommand": _create_as_select,
    "LoadDataCommand": _load,
    "CreateViewCommand": _view,
    "AlterViewAsCommand": _view,
    "AlterTableRenameCommand": _rename,
    "CreateTableCommand": _plain(Kind.CREATE),
    "CreateTableLikeCommand": _plain(Kind.CREATE),
    "CreateDataSourceTableCommand": _plain(Kind.CREATE),
    "DropTableCommand": _plain(Kind.DROP),
    "DropTable": _plain(Kind.DROP, _v2_table),
}


def target_of(node: Node) -> Target | None:
    """None for a node that changes no table."""
    reader = _READERS.get(node.operator)
    return reader(node) if reader else None
