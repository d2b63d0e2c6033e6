"""Runs a peer over statements, in the peers' own environment. `benchmarks.sql` starts it.

Reads JSON Lines of {"dialect", "default_schema", "schema", "statements"} from a file, and prints one JSON object: the
CPU seconds spent inside the peer, and for each line its statements' edges.
"""

from __future__ import annotations

import gc
import json
import logging
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

Edges = list[tuple[str, str]]
# From a statement to its table edges and column edges. Raises if the peer does not understand it.
Parser = Callable[[str], tuple[Edges, Edges]]


def datahub(dialect: str, default_schema: str, schema: dict[str, list[str]]) -> Parser:
    from datahub.sql_parsing.schema_resolver import SchemaResolver
    from datahub.sql_parsing.sqlglot_lineage import sqlglot_lineage

    platform = {"flink": "spark"}.get(dialect, dialect)
    resolver = SchemaResolver(platform=platform)
    for table, columns in schema.items():
        urn = f"urn:li:dataset:(urn:li:dataPlatform:{platform},{table},PROD)"
        resolver.add_raw_schema_info(urn, dict.fromkeys(columns, "string"))

    def name(urn: str) -> str:
        return urn.split(",")[1].lower()

    def parse(sql: str) -> tuple[Edges, Edges]:
        found = sqlglot_lineage(sql, resolver, default_schema=default_schema)
        if found.debug_info.table_error:
            raise found.debug_info.table_error
        columns = [
            (f"{name(source.table)}.{source.column}", f"{name(edge.downstream.table)}.{edge.downstream.column}")
            for edge in found.column_lineage or ()
            for source in edge.upstreams
            if edge.downstream.table
        ]
        return [(name(source), name(target)) for source in found.in_tables for target in found.out_tables], columns

    return parse


def openlineage(dialect: str, default_schema: str, schema: dict[str, list[str]]) -> Parser:
    import openlineage_sql

    known = {"spark": "databricks", "flink": "databricks", "trino": "generic"}.get(dialect, dialect)

    def parse(sql: str) -> tuple[Edges, Edges]:
        found = openlineage_sql.parse([sql], dialect=known, default_schema=default_schema)
        if found.errors:
            raise ValueError(found.errors[0])
        targets = [table.qualified_name for table in found.out_tables]
        columns = [
            (f"{source.origin.qualified_name}.{source.name}", f"{target}.{edge.descendant.name}")
            for edge in found.column_lineage
            for source in edge.lineage
            for target in targets
            if source.origin
        ]
        return [(source.qualified_name, target) for source in found.in_tables for target in targets], columns

    return parse


def openlineage_parse_only(dialect: str, default_schema: str, schema: dict[str, list[str]]) -> Parser:
    import openlineage_sql

    def parse(sql: str) -> tuple[Edges, Edges]:
        openlineage_sql.parse([sql], dialect=dialect, default_schema=default_schema)
        return [], []

    return parse


def sqllineage(dialect: str, default_schema: str, schema: dict[str, list[str]]) -> Parser:
    from sqllineage.config import SQLLineageConfig
    from sqllineage.core.metadata.dummy import DummyMetaDataProvider
    from sqllineage.runner import LineageRunner

    known = {"spark": "sparksql"}.get(dialect, dialect)

    def parse(sql: str) -> tuple[Edges, Edges]:
        with SQLLineageConfig(DEFAULT_SCHEMA=default_schema):
            found = LineageRunner(sql, dialect=known, metadata_provider=DummyMetaDataProvider(schema))
            tables = [(str(source), str(target)) for source in found.source_tables for target in found.target_tables]
            return tables, [(str(path[0]), str(path[-1])) for path in found.get_column_lineage()]

    return parse


PEERS = {peer.__name__: peer for peer in (datahub, openlineage, openlineage_parse_only, sqllineage)}


def main() -> None:
    logging.disable()
    warnings.simplefilter("ignore")
    # A peer gets the setting that linemon's workers have.
    gc.set_threshold(100_000)
    peer = PEERS[sys.argv[1]]
    seconds = 0.0
    answers: list[list[Any]] = []
    with Path(sys.argv[2]).open() as lines:
        for job in map(json.loads, lines):
            parse = peer(job["dialect"], job["default_schema"], job["schema"] or {})
            answers.append([])
            for statement in job["statements"]:
                start = time.process_time()
                try:
                    answers[-1].append(parse(statement))
                except Exception:  # a peer's failure is a result
                    answers[-1].append(None)
                seconds += time.process_time() - start
    json.dump({"seconds": seconds, "answers": answers}, sys.stdout)


if __name__ == "__main__":
    main()
