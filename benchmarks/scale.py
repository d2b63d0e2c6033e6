"""A large store with a fifth of its tables unhealthy: what a pass costs, the report, the listings and their memory.

    python -m benchmarks.scale [--tables N] [--days N] [--keep FOLDER] [--postgresql URL]

The hook has lost every fifth job for three days. The URL names an empty database, in which each store gets a schema.
"""

import argparse
import gc
import random
import shutil
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.large_platform import LOG_SOURCE, NEW_RECORDS, PASSES, START, WARMING_PASSES, Pass, Platform, usage_of
from benchmarks.workload import Job
from collectors.model.times import DAY, HOUR
from monitor.queries import alerts

_LISTINGS = ("status", "tables", "tables --json", "gaps", "gaps --json", "export openlineage", "export prov")


def build(folder: Path, tables: int, days: int) -> dict[str, Platform]:
    large, young = Platform(folder / "large", tables), Platform(folder / "young", tables, now=START + DAY)
    small = Platform(folder / "small", tables // 10)
    if not young.folder.exists():
        for platform in (small, large):
            platform.live_first_day()
        shutil.copytree(large.folder, young.folder)
        for platform in (small, large):
            platform.repeat_first_day(days)
    # They are first judged just before the week ends, as a running service would have them.
    for platform in (small, large):
        platform.days, platform.now = days, START + days * DAY - 1
    return {"whole": large, "a tenth of the tables": small, "a tenth of the history": young}


def unhealthy(platforms: dict[str, Platform]) -> dict[str, Platform]:
    """Makes these unhealthy, and adds a copy of the whole one that stays healthy."""
    whole = platforms["whole"]
    healthy = replace(whole, folder=whole.folder.with_name("healthy"))
    shutil.copytree(whole.folder, healthy.folder)
    for platform in platforms.values():
        platform.lose_streams(every=5, days=3)
    return platforms | {"whole, and healthy": healthy}


def compare_passes(platforms: dict[str, Platform]) -> Pass:
    """Gives the median pass of the whole platform."""
    for platform in platforms.values():
        platform.recompute()
    streams = {title: platform.passes() for title, platform in platforms.items()}
    # In turns, so that a busy spell falls on all.
    turns = [{title: next(passes) for title, passes in streams.items()} for _ in range(WARMING_PASSES + PASSES)]
    streams.clear()
    medians = {
        title: Pass(*(median(figure) for figure in zip(*(turn[title] for turn in turns[WARMING_PASSES:]), strict=True)))
        for title in platforms
    }
    whole = medians["whole"]
    title = f"a pass over {NEW_RECORDS:,} records"
    print(f"{title:28}{'seconds':>9}{'ratio':>7}{'reconciling':>13}{'ratio':>7}{'judged':>8}")
    for title, one in medians.items():
        print(
            f"{title:28}{one.seconds:9.2f}{whole.seconds / one.seconds:7.2f}{one.reconcile_seconds:13.2f}"
            f"{whole.reconcile_seconds / one.reconcile_seconds:7.2f}{one.judged:8,}"
        )
    return whole


def measure(large: Platform, a_pass: Pass) -> None:
    with large.backend() as backend, backend.view() as view:
        lost = sum(one.table_count for one in alerts.incidents(view) if one.source == "hook")
    print(f"the hook's incidents name {lost:,} tables")

    def show(title: str, *command: str) -> None:
        seconds, _, memory = large.usage(*command)
        print(f"{title}: {seconds:.1f} s, {seconds / a_pass.seconds:.1f} times a pass; {memory:.0f} MB", flush=True)

    # The report is due at 8 on Monday. Collecting also stores the week before it, as it would have a week ago.
    large.advance(START + large.days * DAY + 8 * HOUR)
    large.usage("collect")
    show("the weekly report when it is due", "report")
    for command in _LISTINGS:
        show(command, *command.split())
    stepwise, seconds = large.results(), large.recompute()
    print(f"full recompute: {seconds:.0f} s, {seconds / a_pass.seconds:.0f} times a pass")
    show("the weekly report once every table has been judged since", "report")
    print(f"same results: {stepwise == large.results()}; tables {stepwise[1].tables}, columns {stepwise[1].columns}")
    size, observations = large.size()
    print(f"store: {observations:,} observations in {size / 2**20:,.0f} MB, {size / observations:.0f} bytes each")
    print(f"serving: {large.serving_peak()}", flush=True)


def compare_logs(folder: Path, smallest: int) -> None:
    """`linemon collect` on a log of 500 hourly jobs, and on one ten times as long."""
    jobs, chance = [Job(number, 500) for number in range(500)], random.Random(1)
    used = []
    for size in (smallest, 10 * smallest):
        (site := folder / f"log{size}").mkdir()
        (site / "linemon.toml").write_text(LOG_SOURCE.format("log"))
        with (site / "log.jsonl").open("w") as file:
            for number in range(size):
                file.write(chance.choice(jobs).log_row(START + number * HOUR // len(jobs)) + "\n")
        used.append(usage_of(site, START + size * HOUR // len(jobs), "collect"))
        print(f"a log of {size:,} rows: {used[-1].cpu_seconds:.1f} CPU-seconds, {used[-1].peak_mb:.0f} MB")
        shutil.rmtree(site)
    short, long = used
    work, memory = long.cpu_seconds / short.cpu_seconds, long.peak_mb / short.peak_mb
    print(f"that is {work:.2f} times the work, and {memory:.2f} times the memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tables", type=int, default=100_000, help="0 leaves the large store out")
    parser.add_argument("--days", type=int, default=10)
    parser.add_argument("--log-rows", type=int, default=100_000, help="of the shorter log; 0 leaves the logs out")
    parser.add_argument("--keep", type=Path, help="a folder in which the stores are built once, for later runs")
    parser.add_argument("--postgresql", metavar="URL")
    options = parser.parse_args()
    # As the command line has it.
    gc.set_threshold(400_000)
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        if options.tables:
            if options.keep:
                build(options.keep, options.tables, options.days)
                shutil.copytree(options.keep, scratch, dirs_exist_ok=True)
            platforms = unhealthy(build(scratch, options.tables, options.days))
            for platform in platforms.values() if options.postgresql else ():
                platform.move_to(options.postgresql)
            measure(platforms["whole"], compare_passes(platforms))
        if options.log_rows:
            compare_logs(scratch, options.log_rows)


if __name__ == "__main__":
    main()
