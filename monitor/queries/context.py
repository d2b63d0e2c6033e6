"""A config together with its open store and the clock."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from monitor.config import Config, Source
from monitor.model.clock import Clock
from monitor.model.errors import UsageError, suggestion
from monitor.queries.view import View
from monitor.store import Store


@dataclass(eq=False)
class AppContext:
    config: Config
    store: Store
    clock: Clock

    def on(self, store: Store) -> AppContext:
        """The same context, on a fenced or impatient copy of its store."""
        return AppContext(self.config, store, self.clock)

    @contextmanager
    def view(self) -> Iterator[View]:
        with self.store.read() as db:
            yield View(db, self.config, self.clock())

    def source(self, name: str) -> Source:
        named = {source.name: source for source in self.config.sources}
        if name not in named:
            raise UsageError(f'no source "{name}" in {self.config.path}; {suggestion(name, named)}')
        return named[name]
