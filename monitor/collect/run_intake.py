"""What becomes of the facts of hooks and logs."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Connection

from collectors.interpret import Interpretation, SqlMemory
from collectors.model.facts import Failure, Inventory, Observation
from collectors.model.records import Chunk
from collectors.sql.runtime.library import Stored
from collectors.sql.runtime.transactions import RunKey
from monitor.collect.decoding import Decoded
from monitor.collect.intake import Intake, Part, Save
from monitor.store import definitions, runs, sources
from monitor.store.merging import Merger


class RunIntake(Intake):
    """Hooks and logs: records add up, and each counts once."""

    def take(self, chunk: Chunk, facts: list[Decoded], memory: SqlMemory, now: int) -> Save:
        return self.take_together([(chunk, facts, memory)], now)

    def take_together(self, parts: Sequence[Part], now: int) -> Save:
        merges = self.source.format.merges_runs
        facts = [one for _, each, _ in parts for one in each]
        memories = {id(fact): memory for _, each, memory in parts[1:] for fact, _ in each}
        merged_in: dict[int, SqlMemory] = {}
        arrivals = [runs.arrival(f, at or now, merges) for f, at in facts if not isinstance(f, Inventory)]
        with self.store.read() as db:
            expired_until = sources.expired_until(db, self.source_id)
            # Nothing is left by which to tell whether such a record was counted before.
            too_old = sum(0 < item.stamp < expired_until for item in arrivals)
            arrivals = [item for item in arrivals if not 0 < item.stamp < expired_until] if too_old else arrivals
            seen = runs.already_seen(db, self.source_id, arrivals)
            run_ids = (f.run_id for f, _ in facts if isinstance(f, Observation)) if merges else ()
            merger = Merger(db, self.source_id, run_ids)
        batch = runs.RunBatch(
            self.source_id, self.source.scope, self.source.engine, now, self.source.format.settings.timezone
        )
        readings: dict[RunKey, Interpretation] = {}
        undone: list[RunKey] = []
        defined: list[Stored] = []
        for identity, item in _fullest(arrivals).items():
            if identity not in seen:
                batch.count(item)
                self.records += 1
            elif item.stamp and (item.size > seen[identity] or (self.reread and item.size == seen[identity])):
                batch.redo(item)
            else:
                continue
            memory = memories.get(id(item.fact), parts[0][2])
            if isinstance(item.fact, Failure):
                self.failures += 1
                batch.add_failure(item)
            elif merges and item.fact.run_id:
                key = merger.add(item.fact)
                merged_in[key] = memory
                if identity in seen:
                    # Its run is stored, though its merged records may have expired.
                    batch.outdated.append((item.stamp, key))
            else:
                reading = readings[item.at, item.key] = self.read(item.fact, memory)
                defined += reading.definitions
                if item.fact.connection and item.fact.sql:
                    dialect = self.interpreter.dialect_of(item.fact.sql)
                    undone += memory.transactions.note(item.fact, reading.ran, (item.at, item.key), dialect)
        # What is undone may have been stored by an earlier pass.
        batch.outdated += undone
        for run_key in undone:
            readings.pop(run_key, None)
        for (at, key), reading in readings.items():
            batch.add_run(reading, key, at)
        batch.outdated += merger.outdated()
        batch.continued = merger.continued()
        for key, run in merger.merged.items():
            batch.add_run(self.read(run, merged_in.get(key, parts[0][2])), key, run.ended_at or run.started_at or now)

        def save(db: Connection) -> None:
            if too_old:
                sources.count_skips(db, self.source_id, Counter({"older than the retention of runs": too_old}))
            definitions.save(db, self.source_id, "", defined, are_all=False)
            merger.save(db, batch.evidenced, now)
            is_live = self.source.is_pushed or not (self.is_first or self.reread)
            batch.save(db, measure_latency=is_live, overwrite=self.reread)

        return save


def _fullest(arrivals: list[runs.Arrival]) -> dict[tuple[int, int], runs.Arrival]:
    """Of several records of one run the longest counts: the others were read while it was being written."""
    found: dict[tuple[int, int], runs.Arrival] = {}
    for item in arrivals:
        if item.size > found.setdefault((item.stamp, item.key), item).size:
            found[item.stamp, item.key] = item
    return found
