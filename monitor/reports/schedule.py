"""Issues each week's report once, when its time has come."""

from __future__ import annotations

import logging
import threading
from typing import TYPE_CHECKING

from sqlalchemy import select

from collectors.model.times import DAY, HOUR, MINUTE, SECOND
from monitor.delivery.notifications import Message
from monitor.delivery.outbox import enqueue_message
from monitor.model.cron import next_time
from monitor.model.errors import StoreError, UsageError
from monitor.queries.context import AppContext
from monitor.queries.view import View
from monitor.reports.archive import unkept_weeks, watched_since, weekly_report
from monitor.reports.coverage_snapshot import Stopped
from monitor.reports.weeks import Week
from monitor.store.schema import sources
from monitor.store.schema.history import issued_reports

if TYPE_CHECKING:
    from monitor.reports.model import WeeklyReport

log = logging.getLogger(__name__)

# After a restart the sources have the week's last records to read; one that cannot holds up the report this long.
_CATCH_UP = HOUR
# A week is stored after this long, even if its report is due later or never.
_KEEP_AFTER = DAY
_LOOK_EVERY = 5 * SECOND
_RETRY_AFTER = 10 * MINUTE


class ReportSchedule:
    def __init__(self, context: AppContext) -> None:
        self._context = context
        self._settings = context.config.report
        self._started_at = context.clock()
        self._next_look = 0
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None

    def tick(self) -> None:
        """Cheap: slow work goes to a thread of its own."""
        now = self._context.clock()
        if now < self._next_look or self.is_busy:
            return
        self._next_look = now + _LOOK_EVERY
        with self._context.view() as view:
            due = self._due_week(view) if self._settings.schedule else None
            weeks = [due] if due else unkept_weeks(view.db, view.config, now - _KEEP_AFTER)
        if weeks:
            self._thread = threading.Thread(target=self._make, args=[weeks[0], due is not None], name="report")
            self._thread.start()

    @property
    def is_busy(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def close(self) -> None:
        """A report that is under way is given up, and made again after the restart."""
        self._stop.set()
        if self._thread:
            self._thread.join()

    def _due_week(self, view: View) -> Week | None:
        """The latest week whose time has come, if it ended while this store existed and was not issued."""
        week = Week.containing(view.now, self._settings.timezone).shifted(-1)
        if self._due_at(week) > view.now:
            week = week.shifted(-1)
        if (watched_since(view.db) or view.now) >= week.end or self._due_at(week) > view.now:
            return None
        if view.db.scalar(select(issued_reports.c.at).where(issued_reports.c.week == week.name)) is not None:
            return None
        polled = [source.name for source in view.config.sources if not source.is_pushed]
        passes = view.db.scalars(select(sources.c.last_pass_at).where(sources.c.name.in_(polled)))
        has_caught_up = all((at or 0) >= min(week.end, self._started_at) for at in passes)
        return week if has_caught_up or view.now >= self._started_at + _CATCH_UP else None

    def _due_at(self, week: Week) -> int:
        return next_time(self._settings.schedule, self._settings.timezone, week.end) or 2**62

    def _make(self, week: Week, is_due: bool) -> None:
        context = self._context
        try:
            report = weekly_report(context.store, context.config, context.clock(), week, self._stop.is_set)
            if is_due:
                self._write_files(report)
                self._send(report)
                log.info("issued the report of %s", week.name)
        except Stopped:
            pass
        except Exception as error:
            self._next_look = context.clock() + _RETRY_AFTER
            is_ours = not isinstance(error, StoreError | UsageError | OSError)
            log.error("the report of %s failed, and will be tried again: %s", week.name, error, exc_info=is_ours)

    def _write_files(self, report: WeeklyReport) -> None:
        from monitor.reports.formats import render

        try:
            for format in self._settings.formats:
                self._settings.folder.mkdir(parents=True, exist_ok=True)
                path = self._settings.folder / f"lineage-{report.week}.{format}"
                draft = path.with_name(f".{path.name}.part")
                draft.write_text(render(report, format), "utf-8", newline="")
                draft.replace(path)
        except OSError as error:
            if not self._settings.routes:
                raise
            # A full or read-only disk is no reason to keep the report from its readers.
            log.error("the report of %s could not be written: %s", report.week, error)

    def _send(self, report: WeeklyReport) -> None:
        """Marked and queued in one transaction, so that a crash neither loses it nor sends it twice."""
        from monitor.reports.formats import render, subject

        context, now = self._context, self._context.clock()
        message = Message(
            f"report {report.week}", subject(report), *(render(report, form) for form in ("md", "html", "chat"))
        )
        with context.store.write() as db:
            db.execute(issued_reports.insert(), {"week": report.week, "at": now})
            enqueue_message(db, context.config.routing, self._settings.routes, message, now)
