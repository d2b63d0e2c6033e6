"""The SQL repository: DDL for each schema, and a script for each job."""

from collections import defaultdict

from linemon.simulator.conditions import ETL, SourceSettings
from linemon.simulator.model import Engine, Job, Table, type_of
from linemon.simulator.writers.base import Writer


class Repository(Writer):
    source = ETL

    def settings(self) -> SourceSettings:
        return {"type": "sql", "path": f"{self.source}/", "dialect": "hive"}

    def create(self) -> None:
        by_schema = defaultdict(list)
        for table in self.scenario.tables:
            by_schema[table.name.partition(".")[0]].append(_ddl(table))
        for schema, statements in by_schema.items():
            self._save(f"ddl/{schema}.sql", [f"CREATE DATABASE IF NOT EXISTS {schema};", *statements])
        for job in self.scenario.jobs:
            if job.in_git:
                self._save(f"{job.engine}/{job.name}.sql", _script(job))

    def _save(self, name: str, paragraphs: list[str]) -> None:
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(("\n\n".join(paragraphs) + "\n").encode())


def _ddl(table: Table) -> str:
    if table.definition:
        return f"CREATE VIEW IF NOT EXISTS {table.name} AS\n{table.definition};"
    columns = ",\n".join(f"  {_quoted(column)} {type_of(column).upper()}" for column in table.columns)
    keys = ", ".join(f"{key} STRING" for key in table.partition_keys)
    partitioning = f"PARTITIONED BY ({keys})\n" if keys else ""
    return f"CREATE TABLE IF NOT EXISTS {table.name} (\n{columns}\n)\n{partitioning}STORED AS ORC;"


def _script(job: Job) -> list[str]:
    paragraphs = [f"-- Owner: {job.team}"]
    if job.engine is Engine.HIVE and any(statement.dynamic_key for statement in job.statements):
        paragraphs.append("SET hive.exec.dynamic.partition=true;")
    return paragraphs + [f"{statement.committed_sql or statement.sql};" for statement in job.statements]


def _quoted(column: str) -> str:
    return column if column.isascii() else f"`{column}`"
