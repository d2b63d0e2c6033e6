"""The lines of Hive's LineageLogger."""

from __future__ import annotations

from collections.abc import Iterable
from hashlib import md5
from pathlib import Path

import msgspec

from collectors.model.facts import Column, Kind
from linemon.simulator.conditions import HIVE_HOOK, Message, Phase, SourceSettings
from linemon.simulator.model import Engine, Run
from linemon.simulator.queries import Flow
from linemon.simulator.scenario import Scenario
from linemon.simulator.writers.base import AppendingWriter, log4j_time
from linemon.simulator.writers.hive_log import worker_thread


class HiveHook(AppendingWriter):
    source = HIVE_HOOK
    file_name = "lineage.log"

    def __init__(self, folder: Path, scenario: Scenario) -> None:
        super().__init__(folder, scenario)
        # The real hook looks through views, and finds nothing behind a temporary table.
        self._behind = scenario.views() | {
            statement.target: Flow() for job in scenario.jobs for statement in job.statements if statement.temporary
        }

    def settings(self) -> SourceSettings:
        return {"type": "hive-lineage", "path": f"{self.source}/", "timezone": str(self.scenario.zone)}

    def moments(self, run: Run) -> Iterable[tuple[Phase, int]]:
        if run.job.engine is not Engine.HIVE or run.failed or run.statement.kind is Kind.LOAD:
            return ()
        return ((Phase.END, run.end),)

    def render(self, message: Message) -> bytes:
        run, sql = message.run, message.run.sql
        flow = run.statement.flow.through(self._behind)
        if message.without_inputs:
            flow = Flow(columns=dict.fromkeys(flow.columns, frozenset()))
        event = {
            "version": "1.0",
            "user": run.job.team,
            "timestamp": run.start // 1000,
            "duration": run.end - run.start,
            "jobIds": [],
            "engine": "tez",
            "database": "default",
            "hash": md5(sql.encode(), usedforsecurity=False).hexdigest(),
            "queryText": sql,
            **_graph(flow, f"default.{run.target}" if run.statement.temporary else run.target),
        }
        prefix = f"{log4j_time(message.at, self.scenario.zone)}  INFO [{worker_thread(run)}] hooks.LineageLogger: "
        return prefix.encode() + msgspec.json.encode(event)


def _graph(flow: Flow, target: str) -> dict[str, object]:
    """A plain SELECT has no target, and its results go by their bare names."""
    ids = {f"{target}.{column}" if target else column: at for at, column in enumerate(flow.columns)}
    targets = list(ids.values())

    def edge(sources: Iterable[Column], to: list[int], edge_type: str) -> dict[str, object]:
        numbers = [ids.setdefault(f"{table}.{column}", len(ids)) for table, column in sorted(sources)]
        return {"sources": numbers, "targets": to, "edgeType": edge_type}

    edges = [edge(sources, [at], "PROJECTION") for at, sources in enumerate(flow.columns.values())]
    if flow.indirect:
        edges.append(edge(flow.indirect, targets, "PREDICATE"))
    vertices = [{"id": number, "vertexType": "COLUMN", "vertexId": name} for name, number in ids.items()]
    return {"edges": edges, "vertices": vertices}
