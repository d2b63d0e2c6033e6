"""A checked config. Durations are milliseconds, and paths are absolute."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from collectors.facts import Method
from collectors.formats import AnyFormat
from monitor.naming import Scope


@dataclass(frozen=True)
class Source:
    name: str
    type: str
    format: AnyFormat
    scope: Scope
    # "path", "url" or "http", and the path or URL itself.
    transport: str
    address: str
    every: int
    cron: str
    timeout: int
    tables: tuple[str, ...]
    settle: int
    sample_rate: float
    engine: str

    @property
    def method(self) -> Method:
        return self.format.method

    @property
    def is_pushed(self) -> bool:
        return self.transport == "http"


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
