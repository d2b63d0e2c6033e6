"""Empties the outbox, with a thread for each route, and sends the heartbeat. For the holder of the leader lock."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from collectors.model.times import SECOND
from monitor.config.routes import Channel, Heartbeat, Route
from monitor.delivery import outbox
from monitor.delivery.notifications import TEST, Alert, Notification, Rejected, StateChange, Undelivered
from monitor.model.loops import LoopGuard
from monitor.queries.alerts import incidents
from monitor.queries.context import AppContext
from monitor.queries.view import View

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_REMIND_SECONDS = 15.0
_GRACE_SECONDS = 2.0
# How long a one-shot pass may spend on delivery. What is left waits for the next.
_ONE_SHOT_SECONDS = 60.0
_HEARTBEAT_TIMEOUT = 10 * SECOND
_HEARTBEAT_RETRY_SECONDS = 5.0
_HEARTBEAT = "heartbeat"


class Dispatcher:
    def __init__(self, context: AppContext) -> None:
        self._context = context
        self._routing = context.config.routing
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._last_beat = self._next_heartbeat = float("-inf")
        self._faults: dict[str, str] = {}

    def start(self) -> None:
        loops = [partial(self._repeat, _REMIND_SECONDS, self._remind)]
        loops += [partial(self._repeat, _POLL_SECONDS, partial(self._drain, route)) for route in self._routing.routes]
        if heartbeat := self._routing.heartbeat:
            loops.append(partial(self._repeat, _POLL_SECONDS, partial(self._pass_on_beat, heartbeat)))
        self._threads = _begin(loops)

    def close(self) -> None:
        """A delivery that is still under way is left behind, and made again by the next dispatcher."""
        self._stopping.set()
        _wait_for(self._threads, _GRACE_SECONDS)

    def beat(self) -> None:
        """The monitor has just done its work. The heartbeat goes out only while this is called."""
        self._last_beat = time.monotonic()

    def deliver_due(self) -> None:
        """For the end of a one-shot pass, which is also a beat. Failures are logged, and wait for the next pass."""
        self._stopping.clear()
        self._remind()
        steps = [partial(self._drain, route, is_last_chance=True) for route in self._routing.routes]
        jobs: list[Callable[[], object]] = [LoopGuard(step, "delivery") for step in steps]
        if heartbeat := self._routing.heartbeat:
            jobs.append(partial(self._send_heartbeat, heartbeat))
        _wait_for(_begin(jobs), _ONE_SHOT_SECONDS)
        # The lock is about to pass to another dispatcher.
        self._stopping.set()

    def send_test(self) -> list[tuple[str, str]]:
        """Send a test alert on every route, past the outbox and its filters. Gives each name, and its error or ""."""
        routes = self._routing.routes
        with ThreadPoolExecutor(len(routes) or 1) as pool:
            errors = pool.map(partial(_test, now=self._context.clock()), routes)
            results = [(route.name, error) for route, error in zip(routes, errors, strict=True)]
        if heartbeat := self._routing.heartbeat:
            results.append((_HEARTBEAT, _ping(heartbeat)))
        return results

    def _repeat(self, seconds: float, step: Callable[[], None]) -> None:
        guarded_step = LoopGuard(step, "delivery")
        while not self._stopping.is_set():
            guarded_step()
            self._stopping.wait(seconds)

    def _remind(self) -> None:
        context, now = self._context, self._context.clock()
        # Read in the writing transaction, so that no incident is repeated just after it resolved.
        with context.store.write() as db:
            if self._routing.routes:
                outbox.remind(db, self._routing, incidents(View(db, context.config, now)), now)
            dropped = outbox.drop_unrouted(db, [route.name for route in self._routing.routes], now)
        if dropped:
            log.warning("dropped %d undelivered messages for routes that are no longer configured", dropped)

    def _drain(self, route: Route, *, is_last_chance: bool = False) -> None:
        """Until nothing is due, or the receiver proves to be down. Each notification is tried at most once."""
        store, clock = self._context.store, self._context.clock
        tried: set[int] = set()
        while True:
            with store.read() as db:
                batch = [
                    one for one in outbox.due(db, route, None if is_last_chance else clock()) if one.id not in tried
                ]
            if not batch:
                return
            for waiting in batch:
                if self._stopping.is_set():
                    return
                tried.add(waiting.id)
                # A leader that was frozen fails here, before it repeats what its successor sends.
                with store.write():
                    pass
                problem = _attempt(route, waiting.notification, waiting.id)
                with store.write() as db:
                    if problem:
                        outbox.mark_failed(db, route, waiting, str(problem), clock())
                    else:
                        outbox.mark_sent(db, route, waiting, clock())
                self._report(f"route {route.name}", str(problem or ""))
                if problem and not isinstance(problem, Rejected):
                    return

    def _pass_on_beat(self, heartbeat: Heartbeat) -> None:
        now = time.monotonic()
        if self._last_beat > self._next_heartbeat:
            every = heartbeat.every / SECOND
            went = self._send_heartbeat(heartbeat)
            self._next_heartbeat = now + (every if went else min(every, _HEARTBEAT_RETRY_SECONDS))

    def _send_heartbeat(self, heartbeat: Heartbeat) -> bool:
        error = _ping(heartbeat)
        self._report(_HEARTBEAT, error)
        return not error

    def _report(self, subject: str, error: str) -> None:
        """Logs changes only, as a receiver can be down for days."""
        if error != self._faults.get(subject, ""):
            self._faults[subject] = error
            if error:
                log.error("%s: %s; it will be tried again", subject, error)
            else:
                log.info("%s: delivers again", subject)


def _attempt(route: Route, notification: Notification, number: int) -> Undelivered | None:
    try:
        _sender(route.channel)(route, notification, number)
    except Undelivered as problem:
        return problem
    except Exception as error:  # its text may quote the URL
        return Undelivered(f"unexpected {type(error).__name__} while sending")
    return None


def _sender(channel: Channel) -> Callable[[Route, Notification, int], None]:
    """Imported on first use: most passes have nothing to send."""
    if channel is Channel.APPRISE:
        from monitor.delivery import apprise

        return apprise.send
    from monitor.delivery import alertmanager, webhook

    return webhook.send if channel is Channel.WEBHOOK else alertmanager.send


def _ping(heartbeat: Heartbeat) -> str:
    from monitor.delivery import web

    try:
        web.call("GET", heartbeat.url, _HEARTBEAT_TIMEOUT)
    except Undelivered as problem:
        return str(problem)
    return ""


def _test(route: Route, now: int) -> str:
    alert = Alert(
        id=0,
        key=f"test-{now}",
        kind=TEST,
        source="",
        producer="",
        severity="warning",
        state="firing",
        since=now,
        opened_at=now,
        resolved_at=None,
        evidence="A test of this route, asked for with `linemon alerts test`. Nothing is wrong.",
        tables=(),
        table_count=0,
    )
    return str(_attempt(route, StateChange(alert), 0) or "")


def _begin(jobs: Iterable[Callable[[], object]]) -> list[threading.Thread]:
    # Daemons, so that a receiver that never answers cannot keep the process alive.
    threads = [threading.Thread(target=job, name="dispatcher", daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    return threads


def _wait_for(threads: Iterable[threading.Thread], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
