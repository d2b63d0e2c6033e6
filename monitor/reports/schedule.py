"""Issues each week's report once, when its time has come."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from monitor.station import Station


class ReportSchedule:
    def __init__(self, station: Station) -> None:
        self._station = station

    def tick(self) -> None:
        """Cheap: slow work goes to a thread of its own."""

    def close(self) -> None:
        """Waits for a report that is under way."""
