"""What Spark's commands for files and Hive tables do, and to which table or path."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from collectors.formats.spark.plans.text import QUOTED_TABLE, lists, named_items, path_name, split, table_name
from collectors.formats.spark.plans.tree import PlanNode
from collectors.model.facts import NO_PARTITIONS, Kind, Partition, Partitions


@dataclass(frozen=True)
class Target:
    # The name is empty if the plan does not give it.
    name: str
    kind: Kind = Kind.INSERT
    partitions: Partitions = NO_PARTITIONS
    # These are all the table's partition keys, in its own order.
    keys: tuple[str, ...] = ()
    # The list of names that the query's columns take, as printed.
    columns: str = ""
    # Only a command that runs no query has its inputs here.
    inputs: tuple[str, ...] = ()
    location: str = ""
    temporary: bool = False
    # The command leaves the writing to an execution nested in it.
    delegates: bool = False
    # It may succeed without a write, when the table is already there.
    optional: bool = False


_HIVE_SPEC = re.compile(
    r"(?>(?s:.*?), \[(?=\w+=(?:None|Some\()))(.*?)\], (?:true|false), (?:true|false), \[", re.DOTALL
)
_HIVE_VALUE = re.compile(r"\b(\w++)=(?:None|Some\((.{0,4000}?)\))(?=, \w+=(?:None|Some\()|$)", re.DOTALL)
_HIVE_COLUMNS = re.compile(r", (?:true|false), (?:true|false), (\[.*)", re.DOTALL)
_FILE_WRITE = re.compile(r"(.*?), (?:\[(\w+=.{0,4000}?)\], )?(?:true|false), (.*)", re.DOTALL)
_AFTER_MODE = re.compile(r", (?:Append|Overwrite|ErrorIfExists|Ignore), (.*)", re.DOTALL)
_HIVE_CTAS = re.compile(r"Database: (\w+),\s+TableName: (\w+)")
_STORAGE = re.compile(r"(?>(?s:.*?)Storage\(Location: )(.*?)(?:, (?:Serde|InputFormat|Storage Prop)|\), )")
_LOAD = re.compile(r"(?>(?s:.*?)`, )(.*), (?:true|false), (?:true|false)(?:, \w*Map\((.*)\))?$", re.DOTALL)
_CATALOG_TABLE = re.compile(r"CatalogTable\(\s*(?:Catalog: (\S+)\s+)?Database: (\S+)\s+Table: (\S+)")
_ADDED_PARTITION = re.compile(r"\(\w*Map\((.{0,4000}?)\),(?:None|Some\((.{0,4000}?)\))\)(?=, |\])")


def _first_table(node: PlanNode) -> str:
    found = QUOTED_TABLE.match(node.arguments)
    return table_name(found[0]) if found else ""


def catalog_table(arguments: str) -> str:
    """The catalog's table among a command's arguments, printed by name or in full; "" if there is none."""
    if whole := _CATALOG_TABLE.search(arguments):
        return table_name(".".join(filter(None, whole.groups())))
    names = (piece for piece in split(arguments) if QUOTED_TABLE.fullmatch(piece) and "`.`" in piece)
    return table_name(next(names, ""))


def _last_list(text: str) -> str:
    return next(reversed(lists(text)), "")


def _pairs(text: str, sign: str, keys: str = r"\w+") -> Partition:
    """Read `a=1, b=2`. A value may hold commas, so only a key ends it."""
    _, *parts = re.split(rf"(?:^|, )({keys}){sign}", text, flags=re.IGNORECASE)
    return tuple(zip(map(str.lower, parts[::2]), parts[1::2], strict=True))


def _partitions(keys: tuple[str, ...], fixed: Partition) -> Partitions:
    values = dict(fixed)
    fixed = tuple((key, values[key]) for key in keys if key in values)
    if dynamic := tuple(key for key in keys if key not in values):
        return Partitions(dynamic_keys=dynamic, fixed=fixed)
    return Partitions(named=(fixed,)) if fixed else NO_PARTITIONS


def _hive_insert(node: PlanNode) -> Target:
    spec = _HIVE_SPEC.match(node.arguments)
    values = list(_HIVE_VALUE.finditer(spec[1])) if spec else []
    fixed = tuple((value[1].lower(), value[2]) for value in values if value[2] is not None)
    keys = tuple(value[1].lower() for value in values)
    rest = _HIVE_COLUMNS.search(node.arguments)
    return Target(
        _first_table(node),
        partitions=_partitions(keys, fixed),
        keys=keys,
        columns=split(rest[1])[0] if rest else "",
    )


def _file_insert(node: PlanNode) -> Target:
    found = _FILE_WRITE.fullmatch(node.arguments)
    if not found:
        return Target("")
    path, spec, rest = found.groups("")
    key_columns = named_items(split(rest)[0]) if rest.startswith("[") else None
    keys = tuple(item.name.lower() for item in key_columns or ())
    tail = after[1] if (after := _AFTER_MODE.search(rest)) else ""
    return Target(
        catalog_table(tail) or path_name(path),
        partitions=_partitions(keys, _pairs(spec, "=", "|".join(map(re.escape, keys)))),
        keys=keys,
        columns=_last_list(tail),
        location=path_name(path),
    )


def _directory(node: PlanNode) -> Target:
    found = _STORAGE.match(node.arguments)
    is_hive = node.operator == "InsertIntoHiveDirCommand"
    columns = _last_list(node.arguments) if is_hive else ""
    return Target(path_name(found[1]) if found else "", columns=columns, delegates=not is_hive)


def _create_as_select(node: PlanNode) -> Target:
    hive = _HIVE_CTAS.search(node.arguments)
    return Target(
        table_name(f"{hive[1]}.{hive[2]}") if hive else _first_table(node),
        Kind.INSERT if ", Append, " in node.arguments else Kind.CTAS,
        columns="" if hive else _last_list(node.arguments),
        # Before Spark 3.4 the command wrote the rows itself.
        delegates=not (node.title.startswith("Execute ") and node.children),
        optional=bool(hive) or ", Ignore, " in node.arguments,
    )


def _add_partitions(node: PlanNode) -> Target:
    added = _ADDED_PARTITION.findall(node.arguments)
    return Target(
        _first_table(node),
        Kind.LOAD,
        Partitions(named=tuple(_pairs(spec, " -> ") for spec, _ in added)),
        inputs=tuple(sorted({path_name(location) for _, location in added if location})),
    )


def _load(node: PlanNode) -> Target:
    found = _LOAD.match(node.arguments)
    if not found:
        return Target(_first_table(node), Kind.LOAD)
    spec = _pairs(found[2] or "", " -> ")
    partitions = Partitions(named=(spec,)) if spec else NO_PARTITIONS
    return Target(_first_table(node), Kind.LOAD, partitions, inputs=(path_name(found[1]),))


def _view(node: PlanNode) -> Target:
    temporary = "TempView" in node.arguments.rpartition("PersistedView")[2]
    is_global = temporary and "GlobalTempView" in node.arguments
    name = f"global_temp.{_first_table(node)}" if is_global else _first_table(node)
    declared = re.match(rf"{QUOTED_TABLE.pattern}, \[(\(.*?\))\], ", node.arguments)
    names = re.findall(r"\((\w+),(?:None|Some)", declared[1]) if declared else []
    return Target(name, Kind.VIEW, columns=f"[{', '.join(names)}]" if names else "", temporary=temporary)


def _rename(node: PlanNode) -> Target:
    names = [table_name(name) for name in QUOTED_TABLE.findall(node.arguments)]
    if len(names) != 2:
        return Target("", Kind.RENAME)
    old, new = names
    if "." in old and "." not in new:
        new = f"{old.rpartition('.')[0]}.{new}"
    # Only a temporary view is left without a database.
    return Target(new, Kind.RENAME, inputs=(old,), temporary="." not in old)


def _plain(kind: Kind) -> Callable[[PlanNode], Target]:
    return lambda node: Target(_first_table(node), kind)


_READERS: dict[str, Callable[[PlanNode], Target]] = {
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
    "AlterTableAddPartitionCommand": _add_partitions,
    "AlterTableDropPartitionCommand": _plain(Kind.ALTER),
    "RepairTableCommand": _plain(Kind.ALTER),
    "TruncateTableCommand": _plain(Kind.ALTER),
}


def built_in_target(node: PlanNode) -> Target | None:
    """Gives the target of one of Spark's own commands, or None for any other node."""
    reader = _READERS.get(node.operator)
    return reader(node) if reader else None
