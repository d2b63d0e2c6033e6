"""A checked config. Durations are milliseconds, and paths are absolute."""

from dataclasses import dataclass, field
from pathlib import Path

from collectors.model.facts import Method
from collectors.model.format import AnyFormat
from collectors.transports.endpoints import Endpoint
from monitor.config.alerts import SourceAlerts, Thresholds
from monitor.config.report import ReportSettings
from monitor.config.retention import Retention
from monitor.config.routes import Routing
from monitor.model.naming import NameRules, Scope


@dataclass(frozen=True)
class Source:
    name: str
    type: str
    format: AnyFormat
    scope: Scope
    endpoint: Endpoint
    every: int
    cron: str
    timeout: int
    tables: tuple[str, ...]
    settle: int
    sample_rate: float
    engine: str
    alerts: SourceAlerts = field(default_factory=SourceAlerts)

    @property
    def method(self) -> Method:
        return self.format.method

    @property
    def is_pushed(self) -> bool:
        return self.endpoint.key == "http"


@dataclass(frozen=True)
class Server:
    host: str
    port: int
    token: str

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Config:
    path: Path
    window: int
    roots: tuple[str, ...]
    exclude: tuple[str, ...]
    store_url: str
    server: Server
    sources: tuple[Source, ...]
    alerts: Thresholds = field(default_factory=Thresholds)
    routing: Routing = field(default_factory=Routing)
    report: ReportSettings = field(default_factory=ReportSettings)
    retention: Retention = field(default_factory=Retention)
    # These are (table pattern, owner) pairs, the most specific first.
    owners: tuple[tuple[str, str], ...] = ()
    names: NameRules = field(default_factory=NameRules)
