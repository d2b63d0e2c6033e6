"""Phrases that gaps and alerts share."""

from collections.abc import Iterable, Sequence

from collectors.model.times import to_datetime


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listed(items: Iterable[str], most: int = 4) -> str:
    ordered = sorted(set(items))
    if len(ordered) > most + 1:
        ordered[most:] = [f"{len(ordered) - most} more"]
    return " and ".join(filter(None, (", ".join(ordered[:-1]), *ordered[-1:]))) or "nothing"


def moment(at: int) -> str:
    return f"{to_datetime(at):%Y-%m-%d %H:%M} UTC"


def first_few(ordered: Sequence[str], total: int = 0, most: int = 4) -> str:
    """Keeps the order, where that says what matters most. `total` counts those that are not given too."""
    shown, more = list(ordered[:most]), max(total, len(ordered)) - min(len(ordered), most)
    return ", ".join(shown) + (f" and {more:,} more" if more else "")
