"""Finds and reads `linemon.toml`."""

import ipaddress
import os
from collections import Counter
from pathlib import Path
from typing import Annotated

from msgspec import Struct, field
from msgspec.structs import replace

from collectors.model.times import DAY, MINUTE
from collectors.transports.endpoints import anchor_path, anchor_url
from monitor.config.alerts import Thresholds
from monitor.config.model import Config, Server
from monitor.config.names import read_name_rules
from monitor.config.reader import Table, read_table, with_places
from monitor.config.report import ReportSettings
from monitor.config.retention import read_retention
from monitor.config.routes import Routing, read_heartbeat, read_routes
from monitor.config.sources import read_source
from monitor.config.toml_file import read_toml
from monitor.config.values import Strings, duration
from monitor.model.errors import UsageError

FILE_NAME = "linemon.toml"


def find_config(named: Path | None = None) -> Path:
    path = named or Path(os.environ.get("LINEMON_CONFIG") or FILE_NAME)
    if path.is_dir():
        path /= FILE_NAME
    if not path.exists():
        raise UsageError(
            f"{path}: no such file; `linemon init` writes one, --config names another, and `linemon demo` needs none"
        )
    return path


class _StoreTable(Struct):
    url: str = "sqlite:///linemon.db"


class _ServerTable(Struct):
    listen: str = "127.0.0.1:9750"
    token: str = ""


class _ConfigFile(Struct):
    window: Annotated[int, duration(MINUTE)] = 7 * DAY
    roots: Strings = ()
    exclude: Strings = ()
    scratch: Strings = ()
    same: list[Table] = []
    separate: list[Table] = []
    store: _StoreTable = field(default_factory=_StoreTable)
    server: _ServerTable = field(default_factory=_ServerTable)
    alerts: Thresholds = Thresholds()
    report: ReportSettings = ReportSettings()
    owners: dict[str, str] = {}
    retention: Table = {}
    source: list[Table] = []
    route: list[Table] = []
    heartbeat: object = None


def load_config(path: Path) -> Config:
    place, folder = str(path), path.absolute().parent
    file = read_table(read_toml(path), _ConfigFile, place)
    sources = tuple(read_source(table, folder, at) for table, at in with_places(file.source, f"{place}: source"))
    if not sources:
        raise UsageError(f"{path}: no [[source]] is configured")
    names = Counter(source.name for source in sources)
    for name, count in names.items():
        if count > 1:
            raise UsageError(f'{path}: {count} sources have the name "{name}"; each needs its own')
    routing = Routing(read_routes(file.route, names, place), read_heartbeat(file.heartbeat, place))
    try:
        for name in file.report.routes:
            routing.for_message(name)
    except UsageError as error:
        raise UsageError(f"{place}: [report]: routes: {error}") from None
    return Config(
        path=path,
        window=file.window,
        roots=file.roots,
        exclude=file.exclude,
        store_url=anchor_url(file.store.url, folder),
        server=_server(file.server, f"{place}: [server]"),
        sources=sources,
        alerts=file.alerts,
        routing=routing,
        names=read_name_rules(file.same, file.separate, file.scratch, place),
        report=replace(file.report, folder=anchor_path(str(file.report.folder), folder)),
        retention=read_retention(file.retention, file.window, f"{place}: [retention]"),
        owners=tuple(sorted(file.owners.items(), key=lambda pair: -len(pair[0].replace("*", "")))),
    )


def _server(table: _ServerTable, place: str) -> Server:
    host, _, port = table.listen.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise UsageError(f'{place}: listen: "{table.listen}" is not HOST:PORT, like "127.0.0.1:9750"')
    if not table.token and not _is_loopback(host.strip("[]")):
        raise UsageError(f"{place}: token: is required to listen on {host}, which other machines can reach")
    return Server(host.strip("[]"), int(port), table.token)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
