"""How much time reconciling gets. Judging a table once after many records is much cheaper than after each."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SHARE = 0.1
_LONGEST_REST_SECONDS = 10.0


class TimeBudget:
    """Gives reconciling all the time that it needs, but only a tenth while records are waiting to be stored."""

    def __init__(self, has_backlog: Callable[[], bool], seconds: Callable[[], float] = time.monotonic) -> None:
        self._has_backlog = has_backlog
        self._seconds = seconds
        self._rests_until = seconds()

    def is_due(self) -> bool:
        return self._seconds() >= self._rests_until or not self._has_backlog()

    def limit(self, part: float) -> Callable[[], bool]:
        """Tells when work that begins now has had this part of a stint, and should leave the rest for the next."""
        until = self._seconds() + part * _SHARE * _LONGEST_REST_SECONDS
        return lambda: self._seconds() > until and self._has_backlog()

    @contextmanager
    def work_period(self) -> Iterator[None]:
        began = self._seconds()
        yield
        ended = self._seconds()
        self._rests_until = ended + min((ended - began) * (1 / _SHARE - 1), _LONGEST_REST_SECONDS)
