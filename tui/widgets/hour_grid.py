"""Draws a cell for each hour of a source, so that a hole shows at a glance."""

from collections.abc import Sequence

from textual.content import Content

from monitor.queries.ratio import Ratio
from tui.look import BAD, GOOD, MUTED, WARN, joined, text

_WHOLE, _PART, _NONE, _IDLE = text("▪", GOOD), text("▒", WARN), text("█", BAD), text("·", MUTED)
GRID_KEY = joined(_WHOLE + " all", _PART + " some", _NONE + " none reported", _IDLE + " idle", by="  ")


def hour_grid(hours: Sequence[Ratio]) -> Content:
    return Content().join(
        _IDLE if not one.total else _WHOLE if one.part == one.total else _PART if one.part else _NONE for one in hours
    )


def hour_axis(hours: int) -> str:
    return "".join(f"-{left}h".ljust(12) for left in range(hours, 0, -12))[: -len("now")] + "now"
