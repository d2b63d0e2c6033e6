"""Spark's query log, as JSON Lines."""

from collections.abc import Iterable
from urllib.parse import urlencode

import msgspec

from linemon.simulator.conditions import SPARK_LOG, Message, Phase, SourceSettings
from linemon.simulator.model import Engine, Run
from linemon.simulator.writers.base import AppendingWriter, utc_time


class QueryLog(AppendingWriter):
    source = SPARK_LOG
    file_name = "queries.jsonl"

    def settings(self) -> SourceSettings:
        return {"type": "query-log", "path": f"{self.source}/", "dialect": "spark"}

    def moments(self, run: Run) -> Iterable[tuple[Phase, int]]:
        return ((Phase.END, run.end),) if run.job.engine is Engine.SPARK else ()

    def render(self, message: Message) -> bytes:
        run = message.run
        row = {
            "query_id": f"{run.session[:8]}-{run.id[:8]}",
            "engine": "spark",
            "start_time": utc_time(run.start),
            "end_time": utc_time(run.end),
            "user": run.job.team,
            "status": "FAILED" if run.failed else "FINISHED",
            "sql": run.sql,
        }
        return urlencode(row).encode() if message.reformatted else msgspec.json.encode(row)
