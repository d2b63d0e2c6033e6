"""Faults of the sources that others are judged by: a frozen or emptied snapshot, and a clock that is off."""

from collections.abc import Iterator
from datetime import timedelta

from collectors.model.facts import Method
from collectors.model.times import HOUR, MINUTE, format_duration, to_datetime
from monitor.alerts.facts import Finding, SourceFacts
from monitor.model.incidents import AlertKind
from monitor.model.words import counted, listed, moment


def faults(facts: SourceFacts, now: int) -> Iterator[Finding]:
    name = facts.source.name
    if facts.frozen and not facts.held_losses:
        since, written_at = facts.frozen
        evidence = (
            f"{name} has shown no write since {moment(since)}, though other sources have reported writes to its "
            f"tables since {moment(written_at)}; its export may have stopped"
        )
        yield Finding(kind=AlertKind.SOURCE_QUIET, since=since, evidence=evidence, overdue_at=written_at)
    if lost := facts.held_losses:
        is_inventory = facts.source.method is Method.INVENTORY
        evidence = (
            f"{name} has lost {counted(len(lost), 'table' if is_inventory else 'file')} at once, such as "
            f"{listed(sorted(lost)[:2])}. They still count; if they are meant to be gone, run "
            f"`linemon collect {name} --reread`"
        )
        tables = tuple(lost) if is_inventory else ()
        yield Finding(kind=AlertKind.COVERAGE_DROPPED, since=min(lost.values()), evidence=evidence, tables=tables)
    if offset := facts.clock_offset:
        evidence = (
            f"the times of {name} are {format_duration(abs(offset))} {'ahead of' if offset > 0 else 'behind'} those of "
            f"other sources, and are matched accordingly; set its `timezone` to {_zone(facts, offset, now)}"
        )
        yield Finding(kind=AlertKind.CLOCK_OFFSET, since=now, evidence=evidence)


def _zone(facts: SourceFacts, offset: int, now: int) -> str:
    configured = to_datetime(now).astimezone(facts.source.format.settings.timezone).utcoffset() or timedelta()
    total = offset + configured // timedelta(milliseconds=1)
    hours, minutes = divmod(abs(total) // MINUTE, HOUR // MINUTE)
    zone = f"its server's zone, which is at UTC{'+' if total >= 0 else '-'}{hours:02}:{minutes:02}"
    # These zones' names have the opposite sign.
    return zone if minutes else f'{zone}, like "Etc/GMT{-total // HOUR:+}"'
