"""linemon on a wall clock that is ahead by the seconds in the file `leap` beside its config."""

import datetime
import sys
import time
from pathlib import Path

import apscheduler.executors.base
import apscheduler.schedulers.base
import apscheduler.triggers.interval

import monitor.service.leader
from linemon.cli import main

LEAP = Path(sys.argv[2]).with_name("leap")
true_time_ns = time.time_ns


class LeapingDatetime(datetime.datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.datetime.fromtimestamp(time.time(), tz)


time.time_ns = lambda: true_time_ns() + int(LEAP.read_text()) * 10**9
time.time = lambda: time.time_ns() / 10**9
for module in (
    apscheduler.executors.base,
    apscheduler.schedulers.base,
    apscheduler.triggers.interval,
    monitor.service.leader,
):
    module.datetime = LeapingDatetime
main()
