"""Tries all that a config names. It stores no record, moves no cursor and sends no alert."""

from __future__ import annotations

import errno
import os
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import requests

from collectors.model.times import MINUTE, SECOND, format_duration
from collectors.secrets import mask
from collectors.sql.engine import SqlEngine
from collectors.transports.http_errors import why_unreachable
from linemon.setup.checks import Diagnosis, Severity
from linemon.setup.name_checks import check_names
from linemon.setup.source_checks import check_costs, check_source, check_witnesses
from monitor.config import Config
from monitor.config.routes import Channel, Route
from monitor.model.clock import system_clock
from monitor.model.errors import StoreError, UsageError
from monitor.queries.figures import SERVICE_SEEN_AT
from monitor.queries.view import View
from monitor.store import Store, rows

_PATIENCE = MINUTE
_SEND_A_TEST = "`linemon alerts test` sends a real message"


def examine(config: Config) -> Iterator[Diagnosis]:
    """Runs all checks at once, so that a few hosts that do not answer cost one wait."""
    with SqlEngine(workers=1, deadline=10) as engine:
        trials: list[tuple[str, int, Callable[[], Diagnosis]]] = [
            ("store", _PATIENCE, partial(_check_store, config)),
            ("server", _PATIENCE, partial(_check_server, config)),
        ]
        for source in config.sources:
            patience = min(source.timeout, _PATIENCE)
            trials.append((f"source {source.name}", patience, partial(check_source, source, config, engine)))
        trials += [(f"route {route.name}", _PATIENCE, partial(_check_route, route)) for route in config.routing.routes]
        if heartbeat := config.routing.heartbeat:
            trials.append(("heartbeat", _PATIENCE, partial(_check_host, "heartbeat", heartbeat.url, Route.timeout)))
        began = time.monotonic()
        for subject, patience, outcome in [(subject, patience, _start(trial)) for subject, patience, trial in trials]:
            try:
                yield outcome.result(max(began + patience / SECOND - time.monotonic(), 0))
            except TimeoutError:
                yield Diagnosis(
                    subject, Severity.BROKEN, f"no answer within {format_duration(patience)}", "Check the network."
                )
            except Exception as error:  # one check's fault must not cost the others
                yield Diagnosis(subject, Severity.BROKEN, mask(f"{type(error).__name__}: {error}"))
    yield from check_witnesses(config)
    yield from check_costs(config, system_clock())
    if not _store_to_come(config):
        # The store's own check has said why it cannot be opened.
        with suppress(StoreError, UsageError), Store(config.store_url) as store, store.read() as db:
            yield from list(check_names(View(db, config, system_clock())))
    if not config.routing.routes:
        yield Diagnosis("routes", Severity.WARNING, "there is none, so alerts reach nobody", "Add a [[route]].")


def _start(trial: Callable[[], Diagnosis]) -> Future[Diagnosis]:
    """Runs a check in a thread that can be left behind if it hangs, which an executor's cannot."""
    outcome: Future[Diagnosis] = Future()

    def run() -> None:
        try:
            outcome.set_result(trial())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def _store_to_come(config: Config) -> Path | None:
    scheme, _, file = config.store_url.partition(":///")
    return Path(file) if scheme.startswith("sqlite") and not Path(file).exists() else None


def _check_store(config: Config) -> Diagnosis:
    fix = "Mend url under [store], or the access to it."
    if file := _store_to_come(config):
        if not file.parent.is_dir():
            return Diagnosis("store", Severity.BROKEN, f"the folder {file.parent} does not exist", fix)
        if not os.access(file.parent, os.W_OK):
            return Diagnosis("store", Severity.BROKEN, f"the folder {file.parent} is not writable", fix)
        return Diagnosis("store", Severity.OK, f"the first collect will make {file}")
    try:
        with Store(config.store_url) as store, store.write():
            if store.file and not os.access(store.file, os.W_OK):
                return Diagnosis("store", Severity.BROKEN, f"{store.place} is not writable", fix)
            return Diagnosis("store", Severity.OK, f"{store.place} can be written")
    except (StoreError, UsageError) as error:
        return Diagnosis("store", Severity.BROKEN, str(error), fix)


def _check_server(config: Config) -> Diagnosis:
    server = config.server
    if _is_running(config):
        return Diagnosis("server", Severity.OK, "`linemon run` is running on this store")
    try:
        with socket.socket(socket.AF_INET6 if ":" in server.host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((server.host, server.port))
    except OSError as error:
        cause = "another program has that port" if error.errno == errno.EADDRINUSE else error.strerror
        # `collect` alone does without it.
        state = Severity.BROKEN if any(source.is_pushed for source in config.sources) else Severity.WARNING
        return Diagnosis(
            "server", state, f"cannot listen on {server.address}: {cause}", "Change listen under [server]."
        )
    return Diagnosis("server", Severity.OK, f"`linemon run` can listen on {server.address}")


def _is_running(config: Config) -> bool:
    if not _store_to_come(config):
        with suppress(StoreError, UsageError), Store(config.store_url) as store, store.read() as db:
            return system_clock() - (rows.get_mark(db, SERVICE_SEEN_AT) or 0) < MINUTE
    return False


def _check_route(route: Route) -> Diagnosis:
    subject = f"route {route.name}"
    if route.channel is not Channel.APPRISE:
        return _check_host(subject, route.url, route.timeout)
    from monitor.delivery import apprise

    if not apprise.accepts(route.url):
        return Diagnosis(subject, Severity.BROKEN, "apprise does not accept its URL", "Check its scheme and each part.")
    return Diagnosis(subject, Severity.OK, f"apprise accepts its URL; the service was not tried, but {_SEND_A_TEST}")


def _check_host(subject: str, url: str, timeout: int) -> Diagnosis:
    """Connects and hangs up. Any request might page somebody, and no part of the URL is shown: it is a secret."""
    parts = urlsplit(url)
    if requests.utils.select_proxy(url, requests.utils.get_environ_proxies(url)):
        return Diagnosis(subject, Severity.WARNING, "it was not tried, as it is behind a proxy", f"{_SEND_A_TEST}.")
    is_secure = parts.scheme == "https"
    try:
        address = (parts.hostname, parts.port or (443 if is_secure else 80))
        with socket.create_connection(address, timeout / SECOND) as connection:
            if is_secure:
                _trust().wrap_socket(connection, server_hostname=parts.hostname).close()
    except (OSError, ValueError) as error:
        return Diagnosis(subject, Severity.BROKEN, why_unreachable(error, timeout), "Check its URL, and the network.")
    return Diagnosis(subject, Severity.OK, "its host takes connections; nothing was sent")


def _trust() -> ssl.SSLContext:
    """The certificates that delivery trusts."""
    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    if bundle and Path(bundle).is_dir():
        return ssl.create_default_context(capath=bundle)
    return ssl.create_default_context(cafile=bundle or requests.utils.DEFAULT_CA_BUNDLE_PATH)
