"""Where "now" comes from, so that `--now` and tests can set it."""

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


class ClockJumps:
    """Notices that the system's clock has been set, or that the machine has slept. For one thread."""

    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()
        self._noticed_at: list[float] = []

    def count(self) -> int:
        offset = time.time() - time.monotonic()
        if abs(offset - self._offset) > _LEAST_LEAP_SECONDS:
            self._noticed_at.append(time.monotonic())
        self._offset = offset
        return len(self._noticed_at)

    def has_jumped_within(self, seconds: float) -> bool:
        return self.count() > 0 and time.monotonic() - self._noticed_at[-1] < seconds
