"""Joins the records of a run, for formats that send several, whichever pass each comes in."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace
from sqlalchemy import Connection, select

from collectors.merge import merge
from collectors.model.digest import digest
from collectors.model.facts import Observation, Status
from collectors.model.times import DAY
from monitor.store import raw, rows
from monitor.store.codec import compress, decompress
from monitor.store.schema import partial_runs, runs

# A run's events expire with its raw records. Those of a run that has not ended wait this much longer for its end.
_LONGEST_RUN = 365 * DAY


class Merger:
    """Serves one chunk."""

    def __init__(self, db: Connection, source_id: int, run_ids: Iterable[str]) -> None:
        self._source_id = source_id
        self._keys = {run_id: digest(run_id) for run_id in set(run_ids)}
        query = select(partial_runs.c.key, partial_runs.c.body).where(partial_runs.c.source_id == source_id)
        found = rows.select_in(db, query, partial_runs.c.key, self._keys.values())
        self._earlier = {key: decompress(body, Observation) for key, body in found}
        self._restore_raw(db)
        self.merged: dict[int, Observation] = {}

    def _restore_raw(self, db: Connection) -> None:
        """A record that comes late does not take the place of the one that ended its run."""
        ends = {run.ended_at for run in self._earlier.values() if not run.raw and run.ended_at is not None}
        query = select(runs.c.key, runs.c.raw_block, runs.c.raw_index).where(runs.c.source_id == self._source_id)
        found = rows.select_in(db, query, runs.c.ended_at, ends)
        links = {key: (block, index) for key, block, index in found if key in self._earlier}
        records = raw.load_all(db, links.values())
        for key, link in links.items():
            if link in records:
                self._earlier[key].raw = records[link].text

    def add(self, observation: Observation) -> int:
        """Returns its run's key."""
        key = self._keys[observation.run_id]
        known = self.merged.get(key) or self._earlier.get(key)
        run = self.merged[key] = merge(known, observation) if known else observation
        run.raw = run.raw or observation.raw
        return key

    def continued(self) -> set[int]:
        return self.merged.keys() & self._earlier.keys()

    def outdated(self) -> list[tuple[int, int]]:
        """The (time, key) of runs that are stored as they were known before."""
        earlier = ((key, self._earlier.get(key)) for key in self.merged)
        return [(run.ended_at, key) for key, run in earlier if run and run.ended_at is not None]

    def save(self, db: Connection, evidenced: Collection[int], now: int) -> None:
        """`evidenced` are the keys of runs whose raw records are stored already."""
        source = {"source_id": self._source_id}
        rows.delete_each(db, partial_runs, [source | {"key": key} for key in self.merged if key in self._earlier])
        values = []
        for key, run in self.merged.items():
            is_open = run.status in (Status.STARTED, Status.RUNNING)
            slim = replace(run, raw="") if key in evidenced or is_open else run
            ages_from = now + _LONGEST_RUN if is_open else now
            values.append(source | {"key": key, "updated_at": ages_from, "body": compress(slim)})
        rows.insert(db, partial_runs, values)
