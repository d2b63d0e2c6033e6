"""A large platform's records, made up quickly: each table has one Spark job, and each run is told three ways."""

from __future__ import annotations

import json
import random
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from collectors.model.times import DAY

_WORDS = ("order", "user", "click", "refund", "stock", "session", "payment", "shipment", "review", "cart", "store")
_MEASURES = ("id", "name", "status", "amount", "count", "country", "channel", "price", "score", "type", "at")
_NAMES = [f"{word}_{measure}" for word in _WORDS for measure in _MEASURES]
_PRODUCER = "https://github.com/OpenLineage/OpenLineage/tree/1.38.0/integration/spark"
_FILES = "hdfs://namenode:8020"
_COLUMNS = 12


def table_name(number: int) -> str:
    return f"schema_{number % 200}.{_WORDS[number // 200 % len(_WORDS)]}s_{number:x}x"


def _iso(at: int) -> str:
    return datetime.fromtimestamp(at / 1000, UTC).isoformat(timespec="milliseconds")


def _facet(name: str, /, **fields: Any) -> dict[str, Any]:
    return {"_producer": _PRODUCER, "_schemaURL": f"https://openlineage.io/spec/facets/1-0-0/{name}.json", **fields}


def _path(table: str) -> str:
    return "/warehouse/" + table.replace(".", ".db/")


def _columns_of(number: int) -> list[str]:
    return random.Random(number).sample(_NAMES, _COLUMNS)


@dataclass
class Job:
    """Joins two other tables into one partition of its own."""

    number: int
    tables: int

    @cached_property
    def target(self) -> str:
        return table_name(self.number)

    @cached_property
    def _inputs(self) -> list[int]:
        chance = random.Random(-self.number)
        return [(self.number + step) % self.tables for step in chance.sample(range(1, self.tables), 2)]

    @cached_property
    def _origins(self) -> dict[str, tuple[int, str]]:
        """For each column, which of the two inputs it comes from, and from what there."""
        theirs = [_columns_of(number) for number in self._inputs]
        return {name: (at % 2, theirs[at % 2][at]) for at, name in enumerate(_columns_of(self.number))}

    def sql(self, day: str) -> str:
        left, right = map(table_name, self._inputs)
        keys = [_columns_of(number)[0] for number in self._inputs]
        selected = ",\n  ".join(f"{'ab'[side]}.{source} AS {name}" for name, (side, source) in self._origins.items())
        return (
            f"INSERT OVERWRITE TABLE {self.target} PARTITION (dt = '{day}')\nSELECT\n  {selected}\n"
            f"FROM {left} a JOIN {right} b ON a.{keys[0]} = b.{keys[1]}\nWHERE a.dt = '{day}' AND b.dt = '{day}'"
        )

    def run_id(self, at: int) -> str:
        return f"{at:012x}-7000-8000-{self.number:012x}"

    def log_row(self, at: int) -> str:
        times = {"start_time": _iso(at - 40_000), "end_time": _iso(at)}
        row = {"query_id": self.run_id(at), **times, "user": "etl", "status": "succeeded", "sql": self.sql(day_of(at))}
        return json.dumps(row)

    def event(self, at: int, kind: str = "COMPLETE", *, with_sql: bool = True) -> str:
        """Of the run that ends at `at`, as OpenLineage's Spark integration sends it: about 10 KB."""
        values = {"KIND": kind, "RUN": self.run_id(at), "DAY": day_of(at), '"ROWS"': str(at % 1_000_003)}
        text = self._template.replace("TIME", _iso(at if kind == "COMPLETE" else at - 40_000))
        for slot, value in values.items():
            text = text.replace(slot, value)
        return text if with_sql else text.replace('"sql":{', '"unread":{')

    @cached_property
    def _template(self) -> str:
        def origin(side: int, column: str) -> dict[str, Any]:
            how = {"type": "DIRECT", "subtype": "IDENTITY", "description": "", "masking": False}
            source = {"namespace": _FILES, "name": _path(table_name(self._inputs[side])), "field": column}
            return {"inputFields": [source | {"transformations": [how]}]}

        output = _dataset(self.number)
        fields = {name: origin(*source) for name, source in self._origins.items()}
        output["facets"]["columnLineage"] = _facet("ColumnLineageDatasetFacet", fields=fields)
        output["facets"]["lifecycleStateChange"] = _facet("LifecycleStateChange", lifecycleStateChange="OVERWRITE")
        output["outputFacets"] = {"outputStatistics": _facet("OutputStatisticsOutputDatasetFacet", rowCount="ROWS")}
        properties = {"spark.master": "yarn", "spark.app.name": self.target, "spark.sql.shuffle.partitions": "200"}
        run_facets = {
            "processing_engine": _facet("ProcessingEngineRunFacet", version="3.5.3", name="spark"),
            "spark_properties": _facet("RunFacet", properties=properties),
            "spark_applicationDetails": _facet("RunFacet", applicationId="application_RUN", userName="etl"),
        }
        job_facets = {
            "jobType": _facet("JobTypeJobFacet", processingType="BATCH", integration="SPARK", jobType="SQL_JOB"),
            "sql": _facet("SQLJobFacet", query=self.sql("DAY")),
        }
        event = {
            "eventTime": "TIME",
            "producer": _PRODUCER,
            "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
            "eventType": "KIND",
            "run": {"runId": "RUN", "facets": run_facets},
            "job": {"namespace": "cluster", "name": f"etl.insert_into.{self.target}", "facets": job_facets},
            "inputs": [_dataset(number) for number in self._inputs],
            "outputs": [output],
        }
        return json.dumps(event, separators=(",", ":"))


def _dataset(number: int) -> dict[str, Any]:
    table = table_name(number)
    link = {"namespace": "hive://metastore:9083", "name": table, "type": "TABLE"}
    fields = [{"name": name, "type": "string"} for name in (*_columns_of(number), "dt")]
    facets = {
        "dataSource": _facet("DatasourceDatasetFacet", name=_FILES, uri=_FILES),
        "schema": _facet("SchemaDatasetFacet", fields=fields),
        "symlinks": _facet("SymlinksDatasetFacet", identifiers=[link]),
    }
    return {"namespace": _FILES, "name": _path(table), "facets": facets}


def day_of(at: int) -> str:
    """The partition that a run at this time writes."""
    return _iso(at - DAY)[:10]
