"""The dashboard on 1,000 tables and on 100,000, in one run: its first screen, a filter, and its memory.

python -m benchmarks.tui

The store's result tables are filled directly, as they are all that these screens read.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import random
import resource
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from sqlalchemy import Connection
from textual import events

from collectors.model.facts import Method, Origin
from collectors.model.times import HOUR
from monitor.config import load_config
from monitor.model.naming import schema_of
from monitor.reconcile.results import Account, Assessment, Gap, GapKind, Verdict
from monitor.service.backend import Backend
from monitor.store import rows, schema
from monitor.store.codec import compress, pack
from monitor.store.datasets import Dependency, id_of
from tui.app import Dashboard
from tui.widgets.row_list import RowList

SIZES = (1_000, 100_000)
CONFIG = """
[[source]]
name = "hook"
type = "openlineage"
path = "events.jsonl"

[[source]]
name = "log"
type = "query-log"
path = "log.jsonl"
"""
WORDS = ("orders", "users", "clicks", "refunds", "stock", "sessions", "payments", "shipments", "reviews", "carts")
# The first keys match many tables, and the last ones few or none.
TYPED = "refunds_77x"
STARTS = 3
POLL_SECONDS = 0.005


def name_of(number: int) -> str:
    return f"schema_{number % 200}.{WORDS[number // 7 % len(WORDS)]}_{number}_daily"


def report_of(number: int, chance: random.Random, now: int) -> Assessment:
    """A twentieth are uncovered and a tenth partial. Each of the others reads up to three earlier tables."""
    draw = chance.random()
    if draw < 0.05:
        gap = Gap(kind=GapKind.NO_LINEAGE, detail="written, and no method says from what", fix="Find its job.")
        return Assessment(verdict=Verdict.UNCOVERED, last_written_at=now - HOUR, gaps=(gap,))
    upstreams = tuple({name_of(chance.randrange(number)) for _ in range(min(number, 3))})
    gap = Gap(kind=GapKind.MISSED_RUNS, method=Method.HOOK, detail="hook missed 2 of 7 runs", fix="Turn it on.")
    return Assessment(
        verdict=Verdict.PARTIAL if draw < 0.15 else Verdict.COVERED,
        last_written_at=now - HOUR,
        upstreams=upstreams,
        methods={method: Account(upstreams, 7, (method.value,), True) for method in (Method.HOOK, Method.LOG)},
        columns=tuple(Origin(f"column_{n}", tuple((one, f"column_{n}") for one in upstreams[:1])) for n in range(20)),
        partitions=tuple((f"dt=2026-12-0{day}", (Method.LOG,)) for day in range(1, 8)),
        gaps=(gap,) * (draw < 0.15),
    )


def save(db: Connection, reports: dict[str, Assessment], now: int) -> None:
    results, gaps, dependencies = [], [], []
    totals: Counter[tuple[str, str]] = Counter()
    for name, report in reports.items():
        own: dict[str, Any] = {"dataset_id": id_of(name)}
        tally, severity = report.tally(), list(Verdict).index(Verdict(str(report.verdict)))
        blobs = {"tally": pack(dict(tally)), "report": compress(report)}
        results.append(own | blobs | {"name": name, "judged_at": now, "severity": severity, "counted": True})
        for gap in report.gaps:
            key = own | {"kind": gap.kind, "method": gap.method or ""}
            gaps.append(key | {"accepted": False, "first_seen_at": now, "body": pack(gap)})
        dependencies += [
            own | {"kind": Dependency.UPSTREAM, "other_id": id_of(upstream)} for upstream in report.upstreams
        ]
        totals.update({(schema_of(name), figure): count for figure, count in tally.items()})
    for table, values in ((schema.results, results), (schema.gaps, gaps), (schema.dependencies, dependencies)):
        rows.insert(db, table, values)
    sums = [{"schema": name, "figure": figure, "count": count} for (name, figure), count in totals.items()]
    rows.upsert(db, schema.totals, sums, add=["count"])


def fill(config: Path, size: int) -> None:
    config.write_text(CONFIG)
    chance = random.Random(1)
    with Backend(load_config(config)) as backend:
        backend.catch_up()
        now = backend.clock()
        with backend.store.write() as db:
            for numbers in rows.batched(range(size), 1000):
                save(db, {name_of(number): report_of(number, chance, now) for number in numbers}, now)


async def timed(app: Dashboard, is_done: Callable[[], bool]) -> tuple[float, float]:
    """The wall and CPU seconds until it holds and the screen is drawn."""
    began = time.perf_counter(), time.process_time()
    while not is_done():
        await asyncio.sleep(POLL_SECONDS)
    drawn = asyncio.Event()
    app.screen.call_after_refresh(drawn.set)
    await drawn.wait()
    return time.perf_counter() - began[0], time.process_time() - began[1]


def is_idle(app: Dashboard) -> bool:
    if not all(worker.is_finished for worker in app.workers):
        return False
    lists = app.screen.query(RowList)
    return bool(lists) and all(one.is_read for one in lists)


async def use(config: Path, *, only_start: bool) -> dict[str, Any]:
    imported = time.process_time()
    app = Dashboard(Backend(load_config(config)), refresh_seconds=None)
    async with app.run_test(size=(200, 50)) as pilot:
        await timed(app, lambda: is_idle(app))
        found: dict[str, Any] = {"shown_at": time.time(), "cpu": time.process_time(), "imports_cpu": imported}
        if only_start:
            return found
        await pilot.press("2", "/")
        await timed(app, lambda: is_idle(app))
        tables = app.screen.query_one(RowList)
        found["filter"] = []
        for length, letter in enumerate(TYPED, 1):
            app.post_message(events.Key(letter, letter))
            answered = await timed(app, lambda n=length: len(tables.filter) == n and is_idle(app))  # type: ignore[misc]
            found["filter"].append(answered)
        await pilot.press("escape", "G", "o", "G", "o", "enter", "u")
        await timed(app, lambda: is_idle(app))
        app.post_message(events.Key("3", "3"))
        found["gaps"] = await timed(app, lambda: app.current_mode == "gaps" and is_idle(app))
        # A refresh measures the reach of many causes, which is when memory peaks.
        app.tick()
        found["ranking"] = await timed(app, lambda: is_idle(app))
    return found | {"peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024}


def in_new_process(*arguments: object) -> Any:
    began = time.time()
    command = [sys.executable, "-m", "benchmarks.tui", *map(str, arguments)]
    found = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout or "{}")
    return found | {"wall": found.get("shown_at", began) - began}


def compare() -> None:
    with TemporaryDirectory() as folder:
        configs = {size: Path(folder, str(size), "linemon.toml") for size in SIZES}
        for size, config in configs.items():
            config.parent.mkdir()
            in_new_process("--config", config, "--fill", size)
        # In turns, so that a busy spell falls on both sizes.
        turns = [
            {
                size: in_new_process("--config", config, *["--only-start"] * bool(turn))
                for size, config in configs.items()
            }
            for turn in range(STARTS)
        ]
    figures: dict[str, Callable[[list[Any]], float]] = {
        "first screen, wall ms": lambda runs: 1000 * median(run["wall"] for run in runs),
        "first screen, CPU ms": lambda runs: 1000 * median(run["cpu"] for run in runs),
        "  without imports, CPU ms": lambda runs: 1000 * median(run["cpu"] - run["imports_cpu"] for run in runs),
        "filter key, median wall ms": lambda runs: 1000 * median(wall for wall, _ in runs[0]["filter"]),
        "filter key, median CPU ms": lambda runs: 1000 * median(cpu for _, cpu in runs[0]["filter"]),
        "filter key, worst CPU ms": lambda runs: 1000 * max(cpu for _, cpu in runs[0]["filter"]),
        "first page of gaps, CPU ms": lambda runs: 1000 * runs[0]["gaps"][1],
        "ranking more causes, CPU ms": lambda runs: 1000 * runs[0]["ranking"][1],
        "peak memory, MB": lambda runs: runs[0]["peak_mb"],
    }
    print(f"{'tables':28}{SIZES[0]:10,}{SIZES[1]:10,}{'ratio':>8}")
    for title, figure in figures.items():
        small, large = (figure([turn[size] for turn in turns]) for size in SIZES)
        print(f"{title:28}{small:10,.0f}{large:10,.0f}{large / small:8.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--fill", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--only-start", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.fill:
        fill(options.config, options.fill)
    elif options.config:
        print(json.dumps(asyncio.run(use(options.config, only_start=options.only_start))))
    else:
        compare()


if __name__ == "__main__":
    main()
