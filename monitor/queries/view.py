"""One read transaction on the store, with the config and the time that its queries use."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from sqlalchemy import ColumnElement, Connection, select

from monitor.config import Config
from monitor.model.errors import UsageError, suggestion
from monitor.reconcile.facts import Rules
from monitor.store import sources
from monitor.store.rules import load_rules
from monitor.store.schema import results


@dataclass
class View:
    db: Connection
    config: Config
    now: int
    # With an owner, lists and coverage hold only that owner's tables, and the incidents and failures that touch them.
    owner: str = ""

    @property
    def owned(self) -> list[ColumnElement[bool]]:
        """These are conditions on `results`."""
        return [results.c.owner == self.owner] if self.owner else []

    def of_owner(self, spelled: str) -> View:
        """Raises UsageError, with near matches."""
        if not spelled:
            return self
        known = {*self.db.scalars(select(results.c.owner).where(results.c.owner.is_not(None)).distinct())}
        known |= {owner for _, owner in self.config.owners}
        found = [spelled] if spelled in known else [name for name in known if name.casefold() == spelled.casefold()]
        if len(found) != 1:
            hint = suggestion(spelled, known) if known else "name some in [owners]"
            raise UsageError(f'--owner: no table has the owner "{spelled}"; {hint}')
        return replace(self, owner=found[0])

    @cached_property
    def source_ids(self) -> dict[str, int]:
        """Maps each configured source that the store knows to its id."""
        stored = sources.ids(self.db)
        return {source.name: stored[source.name] for source in self.config.sources if source.name in stored}

    @cached_property
    def source_names(self) -> dict[int, str]:
        return {id: name for name, id in self.source_ids.items()}

    @cached_property
    def rules(self) -> Rules:
        known = tuple(source for source in self.config.sources if source.name in self.source_ids)
        return load_rules(self.db, replace(self.config, sources=known), self.source_ids)
