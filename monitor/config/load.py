"""Finds and reads `linemon.toml`."""

from __future__ import annotations

import ipaddress
import os
from collections import Counter
from pathlib import Path

from collectors.model.times import DAY, MINUTE
from monitor.config.alerts import read_thresholds
from monitor.config.model import Config, Server
from monitor.config.report import read_report
from monitor.config.retention import read_retention
from monitor.config.routes import read_routes
from monitor.config.section import Section
from monitor.config.sources import anchor_url, read_source
from monitor.config.toml_file import read_toml
from monitor.model.errors import UsageError

FILE_NAME = "linemon.toml"

_KEYS = (
    *("window", "roots", "exclude", "store", "retention", "server", "source"),
    *("alerts", "route", "heartbeat", "report", "owners"),
)


def find_config(named: Path | None = None) -> Path:
    path = named or Path(os.environ.get("LINEMON_CONFIG") or FILE_NAME)
    if path.is_dir():
        path /= FILE_NAME
    if not path.exists():
        raise UsageError(
            f"{path}: no such file; `linemon init` writes one, --config names another, and `linemon demo` needs none"
        )
    return path


def load_config(path: Path) -> Config:
    top = Section(read_toml(path), str(path))
    top.allow(*_KEYS)
    folder = path.absolute().parent
    store = top.section("store")
    store.allow("url")

    sources = tuple(read_source(section, folder) for section in top.sections("source"))
    if not sources:
        raise UsageError(f"{path}: no [[source]] is configured")
    for name, count in Counter(source.name for source in sources).items():
        if count > 1:
            raise UsageError(f'{path}: {count} sources have the name "{name}"; each needs its own')

    window = top.duration("window", 7 * DAY, least=MINUTE)
    return Config(
        path=path,
        window=window,
        roots=top.strings("roots"),
        exclude=top.strings("exclude"),
        store_url=anchor_url(store.get("url", "sqlite:///linemon.db"), folder),
        server=_read_server(top.section("server")),
        sources=sources,
        alerts=read_thresholds(top),
        routing=read_routes(top),
        report=read_report(top, folder),
        retention=read_retention(top, window),
    )


def _read_server(section: Section) -> Server:
    section.allow("listen", "token")
    listen = section.get("listen", "127.0.0.1:9750")
    host, _, port = listen.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise section.error("listen", f'"{listen}" is not HOST:PORT, like "127.0.0.1:9750"')
    server = Server(host.strip("[]"), int(port), section.get("token", ""))
    if not server.token and not _is_loopback(server.host):
        raise section.error("token", f"is required to listen on {host}, which other machines can reach")
    return server


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
