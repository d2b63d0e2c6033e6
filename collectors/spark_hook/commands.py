"""What each of Spark's commands does, and to which dataset."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

from collectors.spark_hook.datasets import (
    catalog_table,
    jdbc_table,
    named_table,
    path_text,
    relation_datasets,
    scala_items,
    scala_map,
    scala_option,
    table_in_catalog,
)
from collectors.spark_hook.model import Change, Dataset, Flow


class Command(NamedTuple):
    change: Change
    # Its plan is traced only if the write is sampled.
    query: Any = None


def read_command(plan: Any) -> Command | None:
    """Reads a Spark command, or gives None if it changes no dataset."""
    reader = _COMMANDS.get(plan.nodeName())
    return reader(plan) if reader else None


def _names(sequence: Any) -> list[str]:
    return str(sequence.mkString("\0")).split("\0") if sequence.nonEmpty() else []


def _file_insert(plan: Any) -> Command:
    table = scala_option(plan.catalogTable())
    change = Change(
        Dataset(table.identifier().unquotedString() if table else "", plan.outputPath().toString()),
        names=_names(plan.outputColumnNames()),
        keys=[column.name().lower() for column in scala_items(plan.partitionColumns())],
        fixed=scala_map(plan.staticPartitions()),
    )
    return Command(change, plan.query())


def _hive_insert(plan: Any) -> Command:
    table = plan.table()
    values = {key: scala_option(value) for key, value in scala_map(plan.partition()).items()}
    change = Change(
        catalog_table(table),
        names=_names(plan.outputColumnNames()),
        keys=[key.lower() for key in _names(table.partitionColumnNames())],
        fixed={key: value for key, value in values.items() if value is not None},
    )
    return Command(change, plan.query())


def _hive_directory(plan: Any) -> Command:
    return Command(Change(Dataset(location=path_text(plan.storage().locationUri().get()))), plan.query())


def _source_directory(plan: Any) -> Command:
    target = Dataset(location=path_text(plan.storage().locationUri().get()))
    return Command(Change(target, delegates=True), plan.query())


def _create_as_select(table: Any, plan: Any) -> Command:
    mode = plan.mode().toString()
    change = Change(
        catalog_table(table),
        "insert" if mode == "Append" else "ctas",
        names=_names(plan.outputColumnNames()),
        delegates=True,
        optional=mode == "Ignore",
    )
    return Command(change, plan.query())


def _save(plan: Any) -> Command | None:
    options = plan.options()
    url, table, path = (scala_option(options.get(key)) or "" for key in ("url", "dbtable", "path"))
    targets = [Dataset(location=path)] if "/" in path else jdbc_table(url, table)
    return Command(Change(targets[0]), plan.query()) if targets else None


def _into_relation(relation: Any, query: Any, kind: str = "insert") -> Command | None:
    targets = relation_datasets(relation.collectLeaves().head())
    # A change of some rows runs a query that Spark made up, whose columns are not the table's.
    names = [column.name() for column in scala_items(relation.output())] if kind == "insert" else []
    return Command(Change(targets[0], kind, names=names), query) if targets else None


def _connector_write(plan: Any) -> Command | None:
    return _into_relation(plan.table(), plan.query())


def _row_change(plan: Any) -> Command | None:
    return _into_relation(plan.originalTable(), plan.query(), plan.operation().command().toString().lower())


def _resolved(name: Any) -> Dataset:
    return table_in_catalog(name.catalog(), name.identifier())


def _connector_create(plan: Any) -> Command:
    optional = plan.nodeName() == "CreateTableAsSelect" and plan.ignoreIfExists()
    return Command(Change(_resolved(plan.name()), "ctas", delegates=True, optional=optional), plan.query())


def _load(plan: Any) -> Command:
    spec = scala_option(plan.partition())
    flow = Flow({Dataset(location=plan.path())})
    return Command(Change(named_table(plan.table()), "load", flow, partitions=[scala_map(spec)] if spec else []))


def _add_partitions(plan: Any) -> Command:
    added = [(scala_map(each._1()), scala_option(each._2())) for each in scala_items(plan.partitionSpecsAndLocs())]
    flow = Flow({Dataset(location=location) for _, location in added if location})
    return Command(Change(named_table(plan.tableName()), "load", flow, partitions=[spec for spec, _ in added]))


def _create_view(plan: Any) -> Command | None:
    if not plan.viewType().toString().startswith("PersistedView"):
        return None
    names = [column._1() for column in scala_items(plan.userSpecifiedColumns())]
    return Command(Change(named_table(plan.name()), "view", names=names or None), plan.plan())


def _on_table(identifier: Any, kind: str, query: Any = None) -> Command | None:
    # Only a temporary view is left without a database.
    return Command(Change(named_table(identifier), kind), query) if identifier.database().isDefined() else None


def _renamed(old: Dataset, new: list[str]) -> Command | None:
    parts = old.table.split(".")
    if len(parts) == 1:
        return None
    return Command(Change(Dataset(".".join([*parts[: -len(new)], *new])), "rename", renamed_from=old))


_COMMANDS: dict[str, Callable[[Any], Command | None]] = {
    "InsertIntoHadoopFsRelationCommand": _file_insert,
    "InsertIntoHiveTable": _hive_insert,
    "InsertIntoHiveDirCommand": _hive_directory,
    "InsertIntoDataSourceDirCommand": _source_directory,
    "InsertIntoDataSourceCommand": lambda plan: _into_relation(plan.logicalRelation(), plan.query()),
    "SaveIntoDataSourceCommand": _save,
    "CreateDataSourceTableAsSelectCommand": lambda plan: _create_as_select(plan.table(), plan),
    "CreateHiveTableAsSelectCommand": lambda plan: _create_as_select(plan.tableDesc(), plan),
    "LoadDataCommand": _load,
    "AlterTableAddPartitionCommand": _add_partitions,
    "CreateViewCommand": _create_view,
    "AlterViewAsCommand": lambda plan: _on_table(plan.name(), "view", plan.query()),
    "AlterTableRenameCommand": lambda plan: _renamed(named_table(plan.oldName()), _names(plan.newName().nameParts())),
    "DropTableCommand": lambda plan: _on_table(plan.tableName(), "drop"),
    "AppendData": _connector_write,
    "OverwriteByExpression": _connector_write,
    "OverwritePartitionsDynamic": _connector_write,
    "ReplaceData": _row_change,
    "WriteDelta": _row_change,
    "DeleteFromTable": lambda plan: _into_relation(plan.table(), None, "delete"),
    "CreateTableAsSelect": _connector_create,
    "ReplaceTableAsSelect": _connector_create,
    "RenameTable": lambda plan: _renamed(_resolved(plan.child()), _names(plan.newName())),
    "DropTable": lambda plan: Command(Change(_resolved(plan.child()), "drop")),
}
