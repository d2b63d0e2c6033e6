"""Plays a scenario into a folder."""

import heapq
import json
from collections import defaultdict
from itertools import count
from pathlib import Path
from random import Random
from typing import NamedTuple
from uuid import UUID

from collectors.model.times import SECOND, to_datetime
from linemon.simulator.conditions import Condition, Erasure, ExtraRun, Message, Phase
from linemon.simulator.faults import Fault
from linemon.simulator.model import Job, Run
from linemon.simulator.scenario import Scenario
from linemon.simulator.writers import WRITERS

# Leaves room for a time in whole seconds between a run's start and its end.
_SHORTEST_RUN = 3 * SECOND


class _JobDue(NamedTuple):
    due: int
    job: Job


_Event = _JobDue | ExtraRun | Erasure | Message


class Simulator:
    """Every event waits in one queue, so the files do not depend on how time is cut into steps."""

    def __init__(self, folder: Path, scenario: Scenario) -> None:
        """Write the warehouse as it is at the start. Raises FileExistsError over an earlier one."""
        self.folder = folder
        self.scenario = scenario
        self._writers = {writer.source: writer(folder, scenario) for writer in WRITERS}
        self._jobs = {job.name: job for job in scenario.jobs}
        self._now = scenario.start - 1
        self._queue: list[tuple[int, int, _Event]] = []
        self._order = count()
        self._gone_until: dict[str, int | None] = {}
        self._runs: list[Run] = []
        self._missed: dict[Condition, list[Run]] = defaultdict(list)

        for writer in self._writers.values():
            if writer.path.exists():
                raise FileExistsError(f"{writer.path} already exists; a simulation needs a folder of its own")
        folder.mkdir(parents=True, exist_ok=True)
        for writer in self._writers.values():
            writer.create()
        for job in scenario.jobs:
            self._schedule(job, max(scenario.start, job.since) - 1)
        for condition in scenario.conditions:
            for event in condition.events():
                self._push(event)

    def advance(self, until: int) -> None:
        """Append all that has been delivered by `until`. A time already passed changes nothing."""
        try:
            while self._queue and self._queue[0][0] <= until:
                self._handle(heapq.heappop(self._queue)[2])
        finally:
            for writer in self._writers.values():
                writer.flush()
        self._now = max(self._now, until)

    def config(self) -> str:
        """A linemon.toml that reads the simulation from within its folder."""
        lines = ['roots = ["ods.*"]']
        for source, writer in self._writers.items():
            settings = {"name": source, **writer.settings(), "every": self.scenario.every}
            for condition in self.scenario.conditions:
                settings.update(condition.settings(source))
            lines += ["", "[[source]]", *(f"{key} = {json.dumps(value)}" for key, value in settings.items())]
        return "\n".join(lines) + "\n"

    @property
    def runs(self) -> list[Run]:
        """The runs that have ended, in that order, whether or not any source told of them."""
        return self._ended(self._runs)

    def missed_writes(self, fault: Fault) -> list[Run]:
        """The writes so far whose report this fault has lost or spoiled, in the order that they ended."""
        return self._ended(list(dict.fromkeys(self._missed[fault])))

    def _ended(self, runs: list[Run]) -> list[Run]:
        return sorted((run for run in runs if run.end <= self._now), key=lambda run: run.end)

    def _push(self, event: _Event) -> None:
        heapq.heappush(self._queue, (event.due, next(self._order), event))

    def _handle(self, event: _Event) -> None:
        match event:
            case Message():
                gone_until = self._gone_until.get(event.source, 0)
                if gone_until is not None and event.due >= gone_until:
                    self._writers[event.source].write(event)
            case _JobDue(due, job):
                assert job.schedule
                self._run(job, due, works_on=due - job.schedule.period)
                self._schedule(job, due)
            case ExtraRun(due, name, works_on):
                self._run(self._jobs[name], due, works_on)
            case Erasure(_, source, until):
                self._gone_until[source] = until
                self._writers[source].erase()

    def _schedule(self, job: Job, after: int) -> None:
        if job.schedule:
            due = job.schedule.after(after, self.scenario.zone)
            if job.until is None or due < job.until:
                self._push(_JobDue(due, job))

    def _run(self, job: Job, due: int, works_on: int) -> None:
        if any(condition.stops(job) for condition in self._in_force(due, due)):
            return
        runs = self._plan(job, due, works_on)
        self._runs += runs
        conditions = self._in_force(due, runs[-1].end)
        for run in runs:
            run.session_end = runs[-1].end
            for writer in self._writers.values():
                for phase, at in writer.moments(run):
                    self._send(Message(writer.source, run, phase, at, due=at), conditions)

    def _in_force(self, first: int, last: int) -> list[Condition]:
        return [
            condition
            for condition in self.scenario.conditions
            if condition.start <= last and (condition.end is None or first < condition.end)
        ]

    def _plan(self, job: Job, due: int, works_on: int) -> list[Run]:
        # Each run of a job draws from its own stream, so that a fault changes nothing that it does not touch.
        random = Random(f"{self.scenario.seed} {job.name} {due}")
        session = _uuid(random)
        local = to_datetime(works_on).astimezone(self.scenario.zone)
        day = local.date().isoformat()
        variables = {"dt": day, "dt_nodash": day.replace("-", ""), "hr": f"{local.hour:02}"}
        conditions = self._in_force(due, due)

        runs: list[Run] = []
        end = due
        for statement in job.statements:
            for is_retry in (False, True):
                run_id = _uuid(random)
                failed = not is_retry and any(condition.fails(run_id) for condition in conditions)
                start = end + random.randrange(200, 4 * SECOND)
                end = start + max(_SHORTEST_RUN, round(job.duration * random.uniform(0.7, 1.3)))
                if failed:
                    end = start + max(_SHORTEST_RUN, (end - start) // 4)
                number, rows = len(self._runs) + len(runs), random.randrange(20_000, 900_000)
                runs.append(Run(number, run_id, session, end, job, statement, variables, start, end, rows, failed))
                if not failed or statement.kind is None:
                    break
        return runs

    def _send(self, message: Message, conditions: list[Condition]) -> None:
        arriving = [message]
        for condition in conditions:
            if condition.holds_at(message.at):
                before, arriving = arriving, [out for each in arriving for out in condition.deliver(each)]
                harmed = isinstance(condition, Fault) and arriving != before
                if harmed and message.phase is Phase.END and message.run.wrote:
                    self._missed[condition].append(message.run)
        for each in arriving:
            self._push(each)


def _uuid(random: Random) -> str:
    return str(UUID(int=random.getrandbits(128), version=4))
