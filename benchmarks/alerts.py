"""Holds the alerts against platforms that are drawn at random, beside a plain time-out.

    python -m benchmarks.alerts [--first-seed 1] [--platforms 100]

Each platform has two weeks of history, then ordinary days with harmless events, then faults one after another. The
collectors, the store, reconciling and judging are the real ones; only the clock is stepped.
"""

import argparse
import gc
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from benchmarks.simulation.estates import Estate, Job
from benchmarks.simulation.happenings import HARMLESS, Fault, plant_fault
from collectors.model.times import DAY, HOUR, format_time, parse_time
from collectors.sql.engine import SqlEngine
from monitor.alerts.watch import AlertEvaluator
from monitor.collect.runner import Runner
from monitor.config.load import load_config
from monitor.model.incidents import Incident
from monitor.pipeline.refresh import refresh
from monitor.queries import figures
from monitor.queries.alerts import incidents
from monitor.service.backend import Backend

START = parse_time("2026-01-05T00:00:00Z")
_HISTORY = 14 * DAY
_TIME_OUTS = (2 * HOUR, 26 * HOUR)
# A fault must have alerted this long after the run that should prove it.
_GRACE = 4 * HOUR


class Trial:
    def __init__(self, folder: Path, seed: int, engine: SqlEngine) -> None:
        self.seed, self.random = seed, Random(seed)
        self.estate = Estate(folder, self.random, START)
        self.backend = Backend(load_config(folder / "linemon.toml"), lambda: self.estate.now)
        self.estate.advance(START + _HISTORY)
        self._runner = Runner(self.backend.store, self.backend.config, engine, self.backend.clock)
        self._evaluator = AlertEvaluator(self.backend.store, self.backend.config)
        self._first_seen = dict.fromkeys(self.estate.jobs, START)
        self.counts: Counter[str] = Counter()
        # These are the time-outs that each source had outlasted at the last pass.
        self._timed_out: set[tuple[str, int]] = set()
        self.look(self.estate.now)

    def look(self, at: int) -> list[Incident]:
        """Makes a pass, and gives the open incidents."""
        self.estate.advance(at)
        for source in self.backend.config.sources:
            self._runner.collect(source)
        refresh(self.backend.store, self.backend.config, at)
        self._evaluator.evaluate(at)
        with self.backend.view() as view:
            health = (figures.source_health(view, source) for source in self.backend.config.sources)
            silences = [(one.name, at - (one.last_event_at or at)) for one in health if one.capture]
            self._timed_out = {(name, limit) for name, silence in silences for limit in _TIME_OUTS if silence > limit}
            return incidents(view)

    def ordinary_day(self) -> None:
        start, chance = self.estate.now, self.random
        for happen in chance.sample(HARMLESS, chance.randint(0, 2)):
            happen(self.estate, start + chance.randrange(DAY))
        self._first_seen = dict.fromkeys(self.estate.jobs, start) | self._first_seen
        opened: dict[int, Incident] = {}
        limits: set[int] = set()
        for at in (start + chance.randrange(1, DAY), start + DAY):
            opened |= {one.id: one for one in self.look(at) if one.opened_at == at}
            limits |= {limit for _, limit in self._timed_out}
        pages = [one for one in opened.values() if one.severity == "critical"]
        self.counts.update(["days", *(f"false {limit}" for limit in limits)])
        self.counts.update({"false pages": bool(pages), "false warnings": bool(opened) and not pages})
        for one in opened.values():
            self._tell(f"false {one.severity} {one.kind}: {one.evidence}")

    def fault(self) -> None:
        estate = self.estate
        seasoned = [job for job in estate.jobs if job.has_hook and self._first_seen[job] < estate.now - 5 * DAY]
        fault = plant_fault(estate, seasoned or [job for job in estate.jobs if job.has_hook])
        # An inventory shows only each table's last write, so each of the first runs needs a pass.
        *earlier, deadline = self._proving_runs(fault)
        seen = [self._alerted(fault, at) for at in earlier if "log" not in estate.witnesses and at > estate.now]
        seen.append(self._alerted(fault, deadline + _GRACE))
        is_caught, limits = seen[-1], {limit for name, limit in self._timed_out if name == fault.source}
        seen.append(self._alerted(fault, estate.now + self.random.randrange(HOUR, 12 * HOUR)))
        is_dropped = seen != sorted(seen)
        self.counts.update([f"planted {fault.name}", *(f"caught {limit}" for limit in limits)])
        self.counts.update({f"caught {fault.name}": is_caught, "dropped": is_dropped})
        if is_dropped or not is_caught:
            self._tell(f"{'resolved early' if is_dropped else 'missed'}: {fault.name}, {len(fault.jobs)} jobs")
        fault.mend()
        recovered = max(_nth_run(job, estate.now, 1) for job in estate.jobs) + _GRACE
        if lingering := [one for one in self.look(recovered) if one.severity == "critical"]:
            self.counts["lingering"] += 1
            self._tell(f"still open after {fault.name}: {lingering[0].evidence}")

    def _proving_runs(self, fault: Fault) -> list[int]:
        """Gives the first three runs of the job that has them soonest. An export gets a day and a half to be late."""
        now = self.estate.now
        runs = min(
            ([_nth_run(job, now, n) + HOUR // 2 for n in (1, 2, 3)] for job in fault.jobs or self.estate.jobs), key=max
        )
        return [max(runs[-1], runs[0] + 36 * HOUR)] if fault.source == "inventory" else runs

    def _alerted(self, fault: Fault, at: int) -> bool:
        return any(one.source == fault.source for one in self.look(at))

    def _tell(self, what: str) -> None:
        witnesses = " and ".join(self.estate.witnesses)
        print(f"seed {self.seed} ({witnesses}), {format_time(self.estate.now)}: {what}", file=sys.stderr, flush=True)


def _nth_run(job: Job, after: int, number: int) -> int:
    return list(job.due(after, after + 7 * DAY))[number - 1]


def run_platform(seed: int, days: int, faults: int) -> Counter[str]:
    gc.set_threshold(20_000)
    with TemporaryDirectory(prefix="linemon-alerts-") as folder, SqlEngine(workers=0) as engine:
        trial = Trial(Path(folder), seed, engine)
        with trial.backend:
            for _ in range(days):
                trial.ordinary_day()
            for _ in range(faults):
                trial.fault()
        return trial.counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--platforms", type=int, default=100)
    parser.add_argument("--days", type=int, default=10, help="ordinary ones on each platform")
    parser.add_argument("--faults", type=int, default=10, help="on each platform")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.platforms)
    with ProcessPoolExecutor() as pool:
        counts = sum(pool.map(partial(run_platform, days=options.days, faults=options.faults), seeds), Counter())
    kinds = sorted(key.removeprefix("planted ") for key in counts if key.startswith("planted "))
    for kind in kinds:
        print(f"{kind:32}{counts[f'caught {kind}']:5} of {counts[f'planted {kind}']}")
    planted, caught = (sum(counts[f"{word} {kind}"] for kind in kinds) for word in ("planted", "caught"))
    headings = f"caught of {planted}", f"days with a false page, of {counts['days']}"
    print(f"\n{'Rule':24}{headings[0]:>16}{headings[1]:>36}")
    print(f"{'linemon':24}{caught:16}{counts['false pages']:36}")
    for limit in _TIME_OUTS:
        print(f"{f'no event for {limit // HOUR} hours':24}{counts[f'caught {limit}']:16}{counts[f'false {limit}']:36}")
    print(f"\nDays with only a warning: {counts['false warnings']}. Resolved while going on: {counts['dropped']}.")
    print(f"Still critical once every job had run again: {counts['lingering']}.")
    return int(caught < 0.99 * planted or counts["false pages"] > counts["days"] / 365 or counts["dropped"] > 0)


if __name__ == "__main__":
    sys.exit(main())
