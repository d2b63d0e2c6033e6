"""Everything that decides a simulation, and the truth that follows from it."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo

from collectors.model.facts import Kind
from collectors.model.names import WILDCARD
from linemon.simulator.conditions import Condition
from linemon.simulator.faults import Fault, Planted, SourceStops
from linemon.simulator.model import Job, Table, tables_filled_by
from linemon.simulator.queries import Flow, flow_of

_VARIABLE = re.compile(r"\$\{\w+\}")


@dataclass(frozen=True, kw_only=True)
class Scenario:
    start: int
    seed: int
    # These tables and views exist before `start`.
    tables: tuple[Table, ...]
    jobs: tuple[Job, ...]
    conditions: tuple[Condition, ...] = ()
    # Faults that lie in the jobs themselves.
    flaws: tuple[Planted, ...] = ()
    # The clock of schedules and of Hive's logs: UTC or a `ZoneInfo`.
    zone: tzinfo = UTC
    # How often the config has each source collected.
    every: str = "5m"

    @property
    def faults(self) -> tuple[Fault, ...]:
        return tuple(condition for condition in self.conditions if isinstance(condition, Fault))

    @property
    def planted(self) -> tuple[Planted, ...]:
        return self.flaws + tuple(self._with_tables(fault) for fault in self.faults)

    def _with_tables(self, fault: Fault) -> Planted:
        """A producer's fault is on the tables that its jobs write."""
        planted, only = fault.planted, fault.jobs if isinstance(fault, SourceStops) else ()
        jobs = [job for job in self.jobs if planted.producer and job.producer == planted.producer]
        tables = tables_filled_by([job for job in jobs if not only or job.name in only])
        return replace(planted, tables=tuple(table.name for table in tables))

    def views(self) -> dict[str, Flow]:
        return {table.name: flow_of(table.definition) for table in self.tables if table.definition}

    def lineage(self) -> dict[str, Flow]:
        """What really feeds each view, and each table that a scheduled job computes.

        Views stay as the SQL names them, temporary tables are collapsed, and a dated family goes by its
        pattern. Tables that are loaded from files are left out.
        """
        found = self.views()
        for job in self.jobs:
            temporary = {each.target: each.flow for each in job.statements if each.temporary}
            for statement in job.statements:
                if job.schedule and statement.kind in (Kind.INSERT, Kind.CTAS) and not statement.temporary:
                    found[_VARIABLE.sub(WILDCARD, statement.target)] = statement.flow.through(temporary)
        return found

    def upstreams(self) -> dict[str, list[str]]:
        return {table: sorted(flow.inputs) for table, flow in self.lineage().items()}
