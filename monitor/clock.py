"""Where "now" comes from, so that `--now` and tests can set it."""

from __future__ import annotations

import time
from collections.abc import Callable

Clock = Callable[[], int]

_LEAST_LEAP_SECONDS = 10


def system_clock() -> int:
    return time.time_ns() // 1_000_000


def stopped_clock(now: int) -> Clock:
    return lambda: now


def shifted_clock(start: int) -> Clock:
    """A clock that begins at `start` and runs on."""
    offset = start - system_clock()
    return lambda: system_clock() + offset


class Leaps:
    """Notices that the system's clock has been set, or that the machine has slept."""

    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()

    def seconds(self) -> float:
        """How far it has leapt since this was made: negative if back, and 0 if too little to matter."""
        leap = time.time() - time.monotonic() - self._offset
        return leap if abs(leap) > _LEAST_LEAP_SECONDS else 0
