"""The layouts of Hive's log, which holds both the server's statements and its hook's events."""

import re
from datetime import datetime, tzinfo
from typing import TypeVar

from msgspec import Struct

from collectors.model.times import MINUTE, SECOND, to_millis

_STAMP = (
    r"(?P<minute>\d\d(?:\d\d)?[-/]\d\d[-/]\d\d[T ]\d\d:\d\d):(?P<second>\d\d)(?:[,.](?P<fraction>\d+))?"
    r"(?P<offset>Z|[+-]\d\d:?\d\d)?"
)
_LEVELS = "TRACE|DEBUG|INFO|WARN|ERROR|FATAL"
_LEVEL = rf"(?P<level>{_LEVELS})"
# One level of brackets may nest, as in `[main([])]`.
_THREAD = r"\[(?P<thread>(?>[^\[\]]|\[[^\[\]]*\])*+)\]"
_LOGGER = r"(?P<logger>[\w.$-]+)"
_LAYOUTS = tuple(
    re.compile(rf"{_STAMP} +{rest} ?")
    for rest in (
        rf"{_LEVEL} +{_THREAD}:? {_LOGGER}(?::| (?:\(\S*\) )?-)",  # stock, Hive 1 to 4
        rf"{_LEVEL} +{_LOGGER}: {_THREAD}:",  # Cloudera
        rf"{_THREAD}:? +{_LEVEL} +{_LOGGER}(?::| -)",  # the console appender
        rf"{_LEVEL} +(?P<thread>){_LOGGER}(?::| (?:\(\S*\) )?-)",  # no thread
    )
)
_LEADING_STAMP = re.compile(rf"\[?{_STAMP}")
_TIME_AND_LEVEL = re.compile(rf"(?=.{{0,80}}\d\d:\d\d:\d\d).{{0,80}}\b(?:{_LEVELS})\b")
# Threads take the time before they get their turn to write, so lines are slightly out of order.
_DISORDER = 2 * MINUTE

T = TypeVar("T")


class LogEntry(Struct, gc=False):
    """The first line of a log entry. Its message may run on over further lines."""

    at: int
    level: str
    # The thread is empty in a layout that has none.
    thread: str
    logger: str
    message: str


class Clock(Struct):
    """The minute that a log has reached. It tells the two passes of a repeated hour apart."""

    minute: str = ""
    at: int = 0

    def read(self, stamp: re.Match[str], zone: tzinfo) -> int | None:
        minute, second, fraction, offset = stamp.group("minute", "second", "fraction", "offset")
        if offset:
            minute += offset
        if minute != self.minute:
            try:
                self.at = self._start_of(minute, zone)
            except (ValueError, OverflowError):
                return None
            self.minute = minute
        return self.at + int(second) * SECOND + (int(fraction[:3].ljust(3, "0")) if fraction else 0)

    def _start_of(self, minute: str, zone: tzinfo) -> int:
        century = "" if minute[2].isdigit() else "20"
        local = datetime.fromisoformat(century + minute.replace("/", "-"))
        first = to_millis(local, zone)
        if first >= self.at - _DISORDER:
            return first
        return max(first, to_millis(local.replace(fold=1), zone))


def read_entry(line: str, clock: Clock, zone: tzinfo) -> LogEntry | None:
    """Reads a line that begins an entry. Gives None if the line continues one, or if its layout is unknown."""
    if not line[:1].isdigit():
        return None
    for layout in _LAYOUTS:
        if match := layout.match(line):
            at = clock.read(match, zone)
            level, thread, logger = match.group("level", "thread", "logger")
            return None if at is None else LogEntry(at, level, thread, logger, line[match.end() :])
    return None


def leading_time(line: str, clock: Clock, zone: tzinfo) -> int | None:
    """The time at the start of a line in any layout."""
    stamp = _LEADING_STAMP.match(line)
    return clock.read(stamp, zone) if stamp else None


def has_known_layout(text: str) -> bool:
    return any(layout.match(line) for line in text.splitlines() for layout in _LAYOUTS)


def resembles_entry(line: str) -> bool:
    """Whether a line begins with a time and a level, in whatever layout."""
    return _TIME_AND_LEVEL.match(line) is not None


def remember(recent: dict[str, T], key: str, value: T, limit: int) -> None:
    """Set a key, and forget the one that was set longest ago if there are too many."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > limit:
        del recent[next(iter(recent))]
