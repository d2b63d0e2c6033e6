"""Where "now" comes from, so that `--now` and tests can set it."""

from __future__ import annotations

import time
from collections.abc import Callable

Clock = Callable[[], int]


def system_clock() -> int:
    return time.time_ns() // 1_000_000


def stopped_clock(now: int) -> Clock:
    return lambda: now


def shifted_clock(start: int) -> Clock:
    """A clock that begins at `start` and runs on."""
    offset = start - system_clock()
    return lambda: system_clock() + offset
