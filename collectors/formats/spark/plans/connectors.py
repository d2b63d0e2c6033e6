"""The targets of writes through a connector: DataSource V2, Iceberg, Delta Lake and JDBC."""

import re
from collections.abc import Mapping
from itertools import dropwhile

from collectors.formats.spark.plans.targets import Target, catalog_table
from collectors.formats.spark.plans.text import QUALIFIED_TABLE, jdbc_table, path_name, split, table_name
from collectors.formats.spark.plans.tree import PlanNode
from collectors.model.facts import Kind

# This maps each configured catalog's name to its class.
Catalogs = Mapping[str, str]

# Their arguments begin with a catalog and a name in it.
_CATALOG_COMMANDS = {
    "CreateTableAsSelect": Kind.CTAS,
    "ReplaceTableAsSelect": Kind.CTAS,
    "AtomicCreateTableAsSelect": Kind.CTAS,
    "AtomicReplaceTableAsSelect": Kind.CTAS,
    "CreateTable": Kind.CREATE,
    "ReplaceTable": Kind.CREATE,
    "AtomicReplaceTable": Kind.CREATE,
    "RenameTable": Kind.RENAME,
    "DropTable": Kind.DROP,
}
# Their arguments hold a connector's own object, which may name the table.
_WRITES = {
    "AppendData": Kind.INSERT,
    "OverwriteByExpression": Kind.INSERT,
    "OverwritePartitionsDynamic": Kind.INSERT,
    "AppendDataExecV1": Kind.INSERT,
    "OverwriteByExpressionExecV1": Kind.INSERT,
    "WriteToDataSourceV2": Kind.INSERT,
    "SaveIntoDataSourceCommand": Kind.INSERT,
    "InsertIntoDataSourceCommand": Kind.INSERT,
    "DeltaDynamicPartitionOverwriteCommand": Kind.INSERT,
    "MergeIntoCommand": Kind.MERGE,
    "UpdateCommand": Kind.UPDATE,
    "DeleteCommand": Kind.DELETE,
    "DeleteFromTable": Kind.DELETE,
    # These two nodes serve MERGE, UPDATE and DELETE alike, and only a merge can be told from the rest.
    "ReplaceData": Kind.UPDATE,
    "WriteDelta": Kind.UPDATE,
}
_OTHER_WRITE = re.compile(r"\w*(?:InsertInto|MergeInto|(?:Create|Replace)\w{0,40}TableAsSelect)\w*")
_JDBC_CATALOG = "org.apache.spark.sql.execution.datasources.v2.jdbc.JDBCTableCatalog"

_NAMED_CATALOG = re.compile(r"\w+\((\w+)\)")
_WRITER_TABLE = re.compile(r"\wWrite\(table=([^,()]+)")
_JDBC_TABLE = re.compile(r"JDBCTable\(([^,]+),")
_RELATION = re.compile(rf"Relation ({QUALIFIED_TABLE})\[|({QUALIFIED_TABLE}), \[")
_DELTA_PATH = re.compile(r"DeltaTableV2\([^,]*,([^,]+),|Delta\[version=\d+, (?!\.\.\.)([^\]]+)\]")
_OPTION = re.compile(r"(?:\[|Map\(|, )(path|dbtable)(?:=| -> )([^,\])]+)", re.IGNORECASE)


def connector_target(node: PlanNode, catalogs: Catalogs) -> Target | None:
    """Gives the table that a connector's node changes, or None if it changes none."""
    if kind := _CATALOG_COMMANDS.get(node.operator):
        return _catalog_command(node, kind, catalogs)
    kind = _WRITES.get(node.operator)
    if kind is None:
        return Target("") if _OTHER_WRITE.fullmatch(node.operator) else None
    delta = _DELTA_PATH.search(node.arguments)
    location = path_name(delta[1] or delta[2]) if delta else ""
    name = _written_table(node.arguments, catalogs) or location
    # A stream's sink is often no dataset at all: the console, memory, or the user's function.
    if not name and (node.operator == "WriteToDataSourceV2" or "NoopWrite" in node.arguments):
        return None
    if kind is Kind.UPDATE and any(below.operator.startswith("MergeRows") for below in node.walk()):
        kind = Kind.MERGE
    return Target(name, kind, location=location)


def _catalog_command(node: PlanNode, kind: Kind, catalogs: Catalogs) -> Target:
    # Databricks prints the command's output columns first.
    catalog, *names = list(dropwhile(lambda one: one.startswith("["), split(node.arguments))) or [""]
    first, second = (_in_catalog(catalog, name, catalogs) for name in [*names, "", ""][:2])
    if kind is Kind.RENAME:
        # A new name without a namespace stays in the old one.
        new = second if "." in "".join(names[1:2]) else f"{first.rpartition('.')[0]}.{second.split('.')[-1]}"
        return Target(new if first and second else "", kind, inputs=(first,))
    delegates = kind is Kind.CTAS and not node.children
    return Target(first, kind, delegates=delegates, optional=delegates and "Create" in node.operator)


def _in_catalog(catalog: str, table: str, catalogs: Catalogs) -> str:
    """Most catalogs print only their class. If that does not single one out, the table has no name."""
    if named := _NAMED_CATALOG.fullmatch(catalog):
        names = [named[1]]
    elif catalog.startswith("com.databricks."):  # Its catalogs are in no setting.
        return table_name(table) if table else ""
    else:
        names = [name for name, configured in catalogs.items() if configured == catalog.partition("@")[0]]
    return table_name(f"{names[0]}.{table}") if table and len(names) == 1 else ""


def _written_table(arguments: str, catalogs: Catalogs) -> str:
    if writer := _WRITER_TABLE.search(arguments):
        return table_name(writer[1])
    if jdbc := _JDBC_TABLE.match(arguments):
        return _in_catalog(_JDBC_CATALOG, jdbc[1], catalogs)
    if relation := _RELATION.match(arguments):
        return table_name(relation[1] or relation[2])
    if table := catalog_table(arguments):
        return table
    options = {key.lower(): value for key, value in _OPTION.findall(arguments)}
    if "/" in options.get("path", ""):
        return path_name(options["path"])
    return jdbc_table(options.get("dbtable", ""))
