"""One consistent look at the store."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import Connection

from monitor.config import Config
from monitor.store import sources


@dataclass
class View:
    db: Connection
    config: Config
    now: int

    @cached_property
    def source_ids(self) -> dict[str, int]:
        """Of the configured sources that the store knows."""
        stored = sources.ids(self.db)
        return {source.name: stored[source.name] for source in self.config.sources if source.name in stored}

    @cached_property
    def source_names(self) -> dict[int, str]:
        return {id: name for name, id in self.source_ids.items()}
