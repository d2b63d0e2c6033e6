"""The `[alerts]` table, and the keys of a source that bear on its alerts."""

from contextlib import suppress
from typing import Annotated, Any

from msgspec import Struct

from collectors.model.times import MINUTE, parse_duration
from monitor.config.values import duration, http_url, share, text
from monitor.model.cron import checked_cron


class Thresholds(Struct, frozen=True):
    max_failure_rate: Annotated[float, share] = 0.25
    # None stands for an hour, or for more if a source settles slowly or is always late.
    max_latency: Annotated[int | None, duration(MINUTE)] = None
    max_coverage_drop: Annotated[float, share] = 0.1
    # A rate is judged over at least this many records.
    min_records: int = 20
    # Each alert links to this. `{kind}` and `{source}` in it are filled in.
    runbook: Annotated[str, http_url] = ""

    def __post_init__(self) -> None:
        if self.min_records < 1:
            raise ValueError("min_records: must be at least 1")


class Expect(Struct, frozen=True):
    """When a source should have news. With neither field, it may be silent for ever."""

    every: int = 0
    cron: str = ""


def _expect(value: Any) -> Expect:
    written = text(value).strip()
    if written == "never":
        return Expect()
    with suppress(ValueError):
        if every := parse_duration(written):
            return Expect(every=every)
    try:
        return Expect(cron=checked_cron(written))
    except ValueError as error:
        raise ValueError(f'"{written}" is not a duration like "2h" or "never", and {error}') from None


class SourceAlerts(Struct, frozen=True):
    """A value that is None is learned, or taken from `[alerts]`."""

    expect: Annotated[Expect | None, _expect] = None
    max_failure_rate: Annotated[float | None, share] = None
    max_latency: Annotated[int | None, duration(MINUTE)] = None
    runbook: Annotated[str, http_url] = ""
