"""Asks Spark's own objects, through py4j, what a query reads."""

from __future__ import annotations

import json
import re
from typing import Any, Iterator

from collectors.spark_hook.model import Dataset, Flow
from collectors.spark_hook.plans import trace_plan

# Spark builds a plan's JSON in the driver's heap, at a few kilobytes for each mention of a column.
_MOST_COLUMN_MENTIONS = 20_000
_MOST_PATHS = 100
_HIDDEN_FIELDS = re.compile(r"\.\.\. (\d+) more fields")
_PART_FILE = re.compile(r"/part-\d+[^/]*$")
_JDBC_SERVER = re.compile(r"jdbc:(\w+):(?://(?:[^/@]*@)?([\w.:-]+)(?=[/;?]|$))?")
_PLAIN_TABLE = re.compile(r"""[\w.$"`\[\]]+""")


def scala_items(sequence: Any) -> Iterator[Any]:
    items = sequence.iterator()
    return (items.next() for _ in range(sequence.size()))


def scala_option(option: Any) -> Any:
    return option.get() if option.isDefined() else None


def scala_map(pairs: Any) -> dict[str, Any]:
    return {pair._1().lower(): pair._2() for pair in scala_items(pairs)}


def named_table(identifier: Any) -> Dataset:
    return Dataset(identifier.unquotedString())


def catalog_table(table: Any) -> Dataset:
    location = scala_option(table.storage().locationUri())
    return Dataset(table.identifier().unquotedString(), path_text(location) if location else "")


def path_text(uri: Any) -> str:
    """A URI as Hadoop prints a path: not escaped."""
    scheme, authority = uri.getScheme(), uri.getAuthority()
    return f"{scheme + ':' if scheme else ''}{'//' + authority if authority else ''}{uri.getPath()}"


def table_in_catalog(catalog: Any, identifier: Any) -> Dataset:
    return Dataset(".".join([catalog.name(), *identifier.namespace(), identifier.name()]))


def jdbc_table(url: str, table: str) -> list[Dataset]:
    """The rest of the URL is left out, as it may hold a password."""
    server = _JDBC_SERVER.match(url)
    if not server or not _PLAIN_TABLE.fullmatch(table):
        return []
    return [Dataset(table, namespace=f"{server[1].replace('postgresql', 'postgres')}://{server[2] or 'local'}")]


def relation_datasets(leaf: Any) -> list[Dataset]:
    kind = leaf.nodeName()
    if kind == "HiveTableRelation":
        return [catalog_table(leaf.tableMeta())]
    if kind == "LogicalRelation":
        table = scala_option(leaf.catalogTable())
        return [catalog_table(table)] if table else _source_datasets(leaf.relation())
    if kind == "DataSourceV2Relation":
        catalog, identifier = scala_option(leaf.catalog()), scala_option(leaf.identifier())
        if catalog and identifier:
            return [table_in_catalog(catalog, identifier)]
        path = leaf.options().get("path")
        return [Dataset(location=path)] if path and "/" in path else []
    return []


def _source_datasets(relation: Any) -> list[Dataset]:
    kind = relation.getClass().getName()
    if kind.endswith("HadoopFsRelation"):
        roots = relation.location().rootPaths().take(_MOST_PATHS).mkString("\n").splitlines()
        return [Dataset(location=path) for path in sorted({_PART_FILE.sub("", root) for root in roots})]
    if kind.endswith("JDBCRelation"):
        return jdbc_table(relation.jdbcOptions().url(), relation.jdbcOptions().tableOrQuery())
    return []


def query_flow(query: Any) -> Flow:
    plans = (query, *scala_items(query.subqueriesAll()))
    leaves = [leaf for plan in plans for leaf in scala_items(plan.collectLeaves())]
    text = query.toString()
    if text.count("#") + sum(map(int, _HIDDEN_FIELDS.findall(text))) > _MOST_COLUMN_MENTIONS:
        return _tables_only(leaves)
    # A reference to a common table expression is a leaf too, and may have the very columns of its table.
    by_id: dict[int, list[Dataset]] = {}
    for leaf in leaves:
        if (datasets := relation_datasets(leaf)) and (first := scala_option(leaf.output().headOption())):
            by_id[first.exprId().id()] = datasets
    try:
        flow = trace_plan(json.loads(query.toJSON()), lambda id: by_id.get(id, []))
    except Exception:
        # Spark cannot print every node as JSON, and a plan can be too deep for Python.
        return _tables_only(leaves)
    if len(flow.columns) != query.output().size():
        flow.columns = []
    return flow


def _tables_only(leaves: list[Any]) -> Flow:
    return Flow({dataset for leaf in leaves for dataset in relation_datasets(leaf)})
