"""A large store with a fifth of its tables unhealthy: a pass, the weekly report, and the commands that list it all.

    python -m benchmarks.scale_sick FOLDER [--tables N] [--postgresql URL]

The store of benchmarks.scale is built in FOLDER, unless it is there. The URL names an empty database to copy it to.
"""

import argparse
import gc
import json
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path
from statistics import median

from benchmarks.scale import PASSES, START, WARMING_PASSES, Platform
from collectors.model.times import DAY, format_time

_DAYS = 10
_LISTINGS = ("status", "tables", "tables --json", "gaps", "gaps --json", "export openlineage", "export prov")


def usage(platform: Platform, *command: str) -> tuple[float, float]:
    """Gives a command's seconds on the clock, as a server's work counts too, and its peak memory."""
    options = ("--config", str(platform.folder / "linemon.toml"), "--now", format_time(platform.now))
    began = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-m", "benchmarks.usage", "-m", "linemon", *options, *command])
    return time.perf_counter() - began, json.loads(printed)["peak_mb"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", type=int, default=100_000)
    parser.add_argument("--postgresql", metavar="URL")
    options = parser.parse_args()
    gc.set_threshold(100_000)
    platform = Platform(options.folder, options.tables, _DAYS, START + _DAYS * DAY)
    if not platform.folder.exists():
        platform.live_first_day()
        platform.repeat_first_day(_DAYS)
    platform.lose_streams(every=5, days=3)
    if options.postgresql:
        usage(platform, "db", "copy", options.postgresql)
        with (platform.folder / "linemon.toml").open("a") as config:
            config.write(f"\n[store]\nurl = {json.dumps(options.postgresql)}\n")
    print(f"judging all: {platform.recompute():.0f} s", flush=True)
    a_pass = median(one.seconds for one in islice(platform.passes(), WARMING_PASSES, WARMING_PASSES + PASSES))
    print(f"a pass: {a_pass:.2f} s", flush=True)
    for command in ("report --week this --format json", *_LISTINGS):
        seconds, memory = usage(platform, *command.split())
        print(f"{command}: {seconds:.1f} s, {seconds / a_pass:.1f} times a pass; {memory:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
