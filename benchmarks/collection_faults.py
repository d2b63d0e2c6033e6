"""Plants faults of collection in the simulator's Hive, Spark and dbt records, and times their alerts.

    python -m benchmarks.collection_faults [--faults 117] [--days 90] [--seed 1]

The collectors, the store, reconciling and judging are the real ones; only the clock is stepped.

"""

from __future__ import annotations

import argparse
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.simulation.faults import CollectorHangs, InputsLost, OnlyStarts
from benchmarks.simulation.platforms import Quirk, generated_scenario, random_faults
from collectors.model.facts import Method
from collectors.model.records import Chunk
from collectors.model.times import DAY, HOUR, MINUTE, format_duration, format_time, parse_time
from collectors.sql.engine import SqlEngine
from linemon.simulator import Scenario, Simulator
from linemon.simulator.conditions import METASTORE
from linemon.simulator.faults import Fault
from linemon.simulator.model import Run
from monitor.alerts.watch import AlertEvaluator, Duty
from monitor.collect import Runner
from monitor.config import Source, load_config
from monitor.model.activity import WHOLE
from monitor.pipeline import history
from monitor.pipeline.refresh import refresh
from monitor.queries.alerts import Incident, incidents
from monitor.service.backend import Backend
from monitor.store import sources
from monitor.store.activity import ActivityReader

# The ninety days from here hold Berlin's change of clocks.
START = parse_time("2026-01-14T10:00:00Z")
PASS = 15 * MINUTE
# Without faults no delay is measured. These passes drift round the clock, and so meet every quirk at every stage.
CALM_PASS = 55 * MINUTE
FAULT_LENGTH, PAUSE = 2 * HOUR, HOUR

# Reconciling a busy table costs in proportion to the window, and takes most of a run's time.
_WINDOW = 2 * DAY
# A snapshot of the metastore costs more than all the other passes together.
_INVENTORY_PASS = HOUR
_HISTORY = 3 * DAY
_RESTART_EVERY = 4 * DAY
_DOWNTIMES = (PASS, HOUR, 9 * HOUR)
_PLAIN_LIMITS = (30 * MINUTE, 2 * HOUR, DAY + HOUR)

# (minutes of silence, whether it watches each producer too)
PlainRule = tuple[int, bool]


class _Stuck:
    """A transport that answers only when it is released."""

    def __init__(self) -> None:
        self.released = threading.Event()

    def read(self, cursors: Mapping[str, Any]) -> Iterator[Chunk]:
        self.released.wait()
        yield from ()


class _Runner(Runner):
    stuck: Mapping[str, _Stuck] = {}

    def _transport(self, source: Source, reread: bool = False) -> Any:
        return self.stuck.get(source.name) or super()._transport(source, reread)


class Trial:
    """Does what `linemon run` does, one pass at a time."""

    def __init__(self, folder: Path, scenario: Scenario, installed_at: int, step: int = PASS) -> None:
        self.now, self.step = installed_at, step
        self.simulator = Simulator(folder, replace(scenario, every=f"{step}ms"))
        (folder / "linemon.toml").write_text(self.simulator.config(), "utf-8")
        config = load_config(folder / "linemon.toml")
        slowed = (replace(s, every=max(step, _INVENTORY_PASS)) if s.name == METASTORE else s for s in config.sources)
        self.backend = Backend(replace(config, window=_WINDOW, sources=tuple(slowed)), lambda: self.now)
        # When each plain rule went off, and on which source.
        self.plain_alarms: dict[PlainRule, list[tuple[int, str]]] = defaultdict(list)
        self._ringing: set[tuple[PlainRule, str, str]] = set()
        self._engine = SqlEngine()
        self._stuck: dict[str, _Stuck] = {}
        self.restart(0)

    def close(self) -> None:
        for stuck in self._stuck.values():
            stuck.released.set()
        self._engine.close()
        self.backend.close()

    def restart(self, downtime: int) -> None:
        self.now += downtime
        backend = self.backend
        self._runner = _Runner(backend.store, backend.config, self._engine, backend.clock)
        self._runner.stuck = self._stuck
        self._watch = AlertEvaluator(backend.store, backend.config)
        self._watch.begin_duty(self.now)
        self._duty = Duty(self.now)
        self._readers = {name: ActivityReader(id) for name, id in self._runner.source_ids.items()}
        self._passed_at: dict[str, int] = {}
        self._read: dict[str, object] = {}
        self._pass()

    def run_until(self, end: int) -> None:
        while self.now + self.step <= end:
            self.now += self.step
            self._pass()

    def incidents(self) -> list[Incident]:
        with self.backend.view() as view:
            return sorted(incidents(view, resolved=True), key=lambda one: one.id)

    def _pass(self) -> None:
        backend = self.backend
        self.simulator.advance(self.now)
        self._hang()
        for source in backend.config.sources:
            if self.now >= self._passed_at.get(source.name, 0) + source.every:
                self._passed_at[source.name] = self.now
                self._collect(source)
        self._runner.fill_in_columns()
        refresh(backend.store, backend.config, self.now)
        history.record(backend.store, backend.config, self.now)
        self._watch.evaluate(self.now, self._duty)
        self._apply_plain_rules()

    def _hang(self) -> None:
        faults = self.simulator.scenario.faults
        hung = {fault.source for fault in faults if isinstance(fault, CollectorHangs) and fault.holds_at(self.now)}
        for name in hung - self._stuck.keys():
            self._stuck[name] = _Stuck()
        for name in self._stuck.keys() - hung:
            self._stuck.pop(name).released.set()
            for thread in threading.enumerate():
                if thread.name == name:
                    thread.join()

    def _collect(self, source: Source) -> None:
        if source.name in self._stuck:
            # Time-outs run on the real clock.
            self._runner.collect(replace(source, timeout=1))
            self._read.pop(source.name, None)
            return
        files = (self.simulator.folder / source.name).glob("*")
        state = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        if self._read.get(source.name) == state:
            with self.backend.store.write() as db:
                sources.end_pass(db, self._runner.source_ids[source.name], "", True, self.now)
        else:
            self._read[source.name] = None if self._runner.collect(source).error else state

    def _apply_plain_rules(self) -> None:
        with self.backend.store.read() as db:
            silences = [
                (source.name, track.producer, self.now - track.last_at)
                for source in self.backend.config.sources
                if source.method in (Method.HOOK, Method.LOG)
                for track in self._readers[source.name].read(db, self.now).values()
                if track.last_at
            ]
        ringing = {
            ((limit, by_producer), source, producer)
            for source, producer, silence in silences
            for limit in _PLAIN_LIMITS
            for by_producer in (False, True)
            if silence > limit and (by_producer or producer == WHOLE)
        }
        for rule, source in {(rule, source) for rule, source, _ in ringing - self._ringing}:
            self.plain_alarms[rule].append((self.now, source))
        self._ringing = ringing


@dataclass
class Verdict:
    """What became of one planted fault."""

    fault: Fault
    incidents: list[Incident]
    # When the alert was due, by all the missed writes, and by those that a source can be blamed for at once.
    due_by_all: int | None = None
    due: int | None = None

    @property
    def is_caught(self) -> bool:
        planted = self.fault.planted
        if len(self.incidents) != 1:
            return False
        (one,) = self.incidents
        is_right = one.source in planted.sources and one.kind in (planted.kind, *planted.also)
        return is_right and planted.producer in ("", one.producer) and one.resolved_at is not None

    def is_within(self, deadline: int | None) -> bool:
        return bool(deadline and self.incidents and self.incidents[0].opened_at <= deadline)


@dataclass
class Result:
    # Those that no fault accounts for.
    false_alarms: list[Incident]
    plain_alarms: Mapping[PlainRule, list[tuple[int, str]]]
    verdicts: list[Verdict] = field(default_factory=list)
    restarts: int = 0


def plant_faults(folder: Path, count: int, seed: int, tables: int, step: int = PASS) -> Result:
    """Every quirk but sampling, under which three missed writes prove nothing."""
    installed_at = START + _HISTORY
    faults = random_faults(installed_at + HOUR, seed, count, length=FAULT_LENGTH, pause=PAUSE)
    ends = [*(fault.start for fault in faults[1:]), (faults[-1].end or 0) + PAUSE]
    days = (ends[-1] - START) // DAY + 1
    quirks = set(Quirk) - {Quirk.SAMPLED_HOOK}
    scenario = generated_scenario(START, seed, tables=tables, days=days, faults=faults, quirks=quirks)
    with closing(Trial(folder, scenario, installed_at, step)) as trial:
        for number, end in enumerate(ends, 1):
            trial.run_until(end)
            _progress(f"fault {number} of {count}; {len(trial.incidents())} incidents")
        found = trial.incidents()
        verdicts = [
            verdict_of(trial, fault, [one for one in found if fault.start <= one.opened_at < end])
            for fault, end in zip(faults, ends, strict=True)
        ]
    return Result([one for one in found if one.opened_at < faults[0].start], trial.plain_alarms, verdicts)


def verdict_of(trial: Trial, fault: Fault, opened: list[Incident]) -> Verdict:
    source = trial.backend.source(fault.planted.sources[0])
    missed = trial.simulator.missed_writes(fault)
    if isinstance(fault, InputsLost) and source.format.merges_runs:
        # A run that began before the fault had named its inputs already.
        missed = [run for run in missed if run.start >= fault.start]

    def deadline(runs: Sequence[Run]) -> int | None:
        # A run that has begun is waited for an hour beyond its usual length.
        wait = max(source.settle, HOUR if isinstance(fault, OnlyStarts) else 0)
        return runs[2].end + wait + trial.step if len(runs) > 2 else None

    # A root has no lineage to lose, and a dbt build's events are not due until it ends.
    blameable = [run for run in missed if not run.target.startswith("ods.") and not run.job.dbt]
    return Verdict(fault, opened, deadline(missed), deadline(blameable))


def live_quietly(folder: Path, days: int, seed: int, tables: int, step: int = CALM_PASS) -> Result:
    """Every quirk, from a first install on a warehouse that is as new, with restarts."""
    random, end = Random(seed), START + days * DAY
    scenario = generated_scenario(START, seed, tables=tables, days=days, quirks=set(Quirk))
    restarts = 0
    with closing(Trial(folder, scenario, START, step)) as trial:
        while trial.now + step <= end:
            trial.run_until(min(end, trial.now + random.randrange(min(2 * _RESTART_EVERY, days * DAY))))
            trial.restart(random.choice(_DOWNTIMES))
            restarts += 1
            _progress(f"day {(trial.now - START) // DAY} of {days}; {len(trial.incidents())} alerts")
        return Result(trial.incidents(), trial.plain_alarms, restarts=restarts)


def _progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _delays(delays: Sequence[int]) -> str:
    return f"{median(delays) / MINUTE:.0f} / {max(delays) / MINUTE:.0f}" if delays else "-"


def report_faults(result: Result) -> None:
    by_kind: dict[str, list[Verdict]] = defaultdict(list)
    for verdict in result.verdicts:
        fault = verdict.fault
        by_kind[type(fault).__name__ + (" (producer)" if fault.planted.producer else "")].append(verdict)
    print(f"{'Fault':24}{'planted':>8}{'caught':>8}{'in time':>10}{'strictly':>10}  minutes (median / most), kinds")
    for name, verdicts in [*sorted(by_kind.items()), ("All", result.verdicts)]:
        timely = [one.is_within(one.due) for one in verdicts if one.due]
        strict = [one.is_within(one.due_by_all) for one in verdicts if one.due_by_all]
        delays = [one.incidents[0].opened_at - one.fault.start for one in verdicts if one.incidents]
        kinds = Counter(str(incident.kind) for one in verdicts for incident in one.incidents)
        print(
            f"{name:24}{len(verdicts):8}{sum(one.is_caught for one in verdicts):8}"
            f"{f'{sum(timely)}/{len(timely)}':>10}{f'{sum(strict)}/{len(strict)}':>10}  {_delays(delays)}",
            *([] if name == "All" else (f"{kind}={count}" for kind, count in kinds.most_common())),
        )
    print("caught: as one incident, on the right source, which resolved by itself")
    print("in time: within settle and one pass of the third missed write; strictly: counting root loads and dbt's too")
    for one in result.verdicts:
        if not one.is_caught or (one.due and not one.is_within(one.due)):
            due = f", due {format_time(one.due)}" if one.due else ""
            word = "late" if one.is_caught else "WRONG"
            print(f"  {word}: {format_time(one.fault.start)}{due}: {one.fault.planted.sentence}")
            report_incidents(one.incidents)


def report_incidents(found: Sequence[Incident]) -> None:
    for one in found:
        print(f"    {format_time(one.opened_at)} {one.kind}: {one.evidence}")


def report_rules(faulty: Result | None, calm: Result | None) -> None:
    verdicts = faulty.verdicts if faulty else []
    ours = [one.incidents[0].opened_at - one.fault.start for one in verdicts if one.is_caught]
    lines = [("linemon", ours, len(calm.false_alarms) if calm else 0)]
    for rule in ((limit, by_producer) for by_producer in (False, True) for limit in _PLAIN_LIMITS):
        alarms = faulty.plain_alarms.get(rule, []) if faulty else []
        caught = (
            [at - fault.start for at, source in alarms if fault.holds_at(at) and source in fault.planted.sources]
            for fault in (one.fault for one in verdicts)
        )
        name = f"no event for {rule[0] // MINUTE} minutes" + (", by producer" if rule[1] else "")
        lines.append(
            (name, [min(each) for each in caught if each], len(calm.plain_alarms.get(rule, [])) if calm else 0)
        )
    print(f"{'Rule':40}{'missed':>8}{'false alarms':>14}  minutes (median / most)")
    for name, delays, false_alarms in lines:
        print(f"{name:40}{len(verdicts) - len(delays):8}{false_alarms:14}  {_delays(delays)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=117, help="how many to plant")
    parser.add_argument("--days", type=int, default=90, help="how many to run without a fault")
    parser.add_argument("--tables", type=int, default=6, help="beside those that the quirks add")
    parser.add_argument("--pass-minutes", type=int, help="between passes; default: 15 with faults, 55 without")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    step, calm_step = (options.pass_minutes * MINUTE,) * 2 if options.pass_minutes else (PASS, CALM_PASS)
    faulty = calm = None
    with TemporaryDirectory(prefix="linemon-alerts-") as folder:
        passes = f"a pass every {step // MINUTE}m with faults and {calm_step // MINUTE}m without"
        print(f"Seed {options.seed}, {passes}, a window of {format_duration(_WINDOW)}\n")
        if options.faults:
            faulty = plant_faults(Path(folder, "faults"), options.faults, options.seed, options.tables, step)
            report_faults(faulty)
            report_incidents(faulty.false_alarms)
            print(flush=True)
        if options.days:
            calm = live_quietly(Path(folder, "calm"), options.days, options.seed, options.tables, calm_step)
            print(f"{options.days} days without a fault, {calm.restarts} restarts: {len(calm.false_alarms)} alerts")
            report_incidents(calm.false_alarms)
            print()
    report_rules(faulty, calm)
    results = [result for result in (faulty, calm) if result]
    return int(any(result.false_alarms or not all(one.is_caught for one in result.verdicts) for result in results))


if __name__ == "__main__":
    sys.exit(main())
