"""One read transaction on the store, with the config and the time that its queries use."""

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
        """Maps each configured source that the store knows to its id."""
        stored = sources.ids(self.db)
        return {source.name: stored[source.name] for source in self.config.sources if source.name in stored}

    @cached_property
    def source_names(self) -> dict[int, str]:
        return {id: name for name, id in self.source_ids.items()}
