"""Each source's own bookkeeping: cursors, decoder states, passes and counters."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, delete, func, select, update

from collectors.framing.encoding import WRONG_ENCODING
from collectors.model.digest import digest
from collectors.model.facts import Method
from collectors.model.times import HOUR, MINUTE
from collectors.secrets import mask
from monitor.config import Source
from monitor.model import latency
from monitor.model.text import shortened
from monitor.store import rows
from monitor.store.schema import activity, cursors, failures, latencies, runs, seen, skips, sources, states, versions

# A clock this far ahead is wrong, and must not make a source look alive until then.
CLOCK_TOLERANCE = 5 * MINUTE
# A cursor whose key does not fit its column keeps the key beside its value, under this name.
_WHOLE_KEY = "whole key"


def ids(db: Connection) -> dict[str, int]:
    return {row.name: row.id for row in db.execute(select(sources.c.name, sources.c.id))}


def register(db: Connection, configured: Sequence[Source], now: int) -> dict[str, int]:
    """Make sure that each source has its row. `configured` are all of the config's sources."""
    _follow_renames(db, configured)
    known = {row.name: row for row in db.execute(select(sources))}
    for source in configured:
        settings = digest(repr((source.type, source.scope, source.format.settings, source.format.options)))
        row = known.get(source.name)
        if row is None:
            db.execute(sources.insert(), {"name": source.name, "settings": settings, "first_seen_at": now})
        elif row.settings != settings:
            change(db, row.id, settings=settings)
            # A record that was misread may make sense only among its neighbours, so its files are read again.
            misread = select(failures.c.id).where(failures.c.source_id == row.id, failures.c.error == WRONG_ENCODING)
            if source.method is Method.STATIC or (source.endpoint.key == "path" and db.scalar(misread.limit(1))):
                rewind(db, row.id)
    found = ids(db)
    for source in configured:
        mark, identity = _identity_mark(found[source.name]), _identity(source)
        if rows.get_mark(db, mark) != identity:
            rows.set_mark(db, mark, identity)
    return found


def _follow_renames(db: Connection, configured: Sequence[Source]) -> None:
    """A new name takes over the row of a name that has left the config, if only those two read the same thing."""
    stored, names = ids(db), {source.name for source in configured}
    new = [source for source in configured if source.name not in stored]
    for source in new:
        identity = _identity(source)
        left = [id for name, id in stored.items() if name not in names]
        same = [id for id in left if rows.get_mark(db, _identity_mark(id)) == identity]
        if len(same) == 1 and sum(_identity(other) == identity for other in new) == 1:
            change(db, same[0], name=source.name)


def _identity(source: Source) -> int:
    place = (source.type, source.endpoint.key, mask(source.endpoint.address), mask(repr(source.format.options)))
    return digest(repr((*place, source.scope, source.tables, source.engine)))


def _identity_mark(source_id: int) -> str:
    return f"identity of source {source_id}"


def change(db: Connection, source_id: int, **values: Any) -> None:
    db.execute(update(sources).where(sources.c.id == source_id).values(values))


def rewind(db: Connection, source_id: int) -> None:
    """Have the next pass start from the beginning. What was stored stays."""
    for table in (cursors, states, skips):
        db.execute(delete(table).where(table.c.source_id == source_id))


def load_cursors(db: Connection, source_id: int) -> dict[str, Any]:
    query = select(cursors).where(cursors.c.source_id == source_id)
    found = {}
    for row in db.execute(query):
        value = json.loads(row.json)
        key, value = value[_WHOLE_KEY] if isinstance(value, dict) and _WHOLE_KEY in value else (row.key, value)
        found[key] = value
    return found


def save_cursors(db: Connection, source_id: int, changes: Mapping[str, Any]) -> None:
    gone = [{"source_id": source_id, "key": key} for key, value in changes.items() if value is None]
    rows.delete_each(db, cursors, gone)
    values = [
        {
            "source_id": source_id,
            "key": key,
            "json": json.dumps(value if shortened(key) == key else {_WHOLE_KEY: [key, value]}),
        }
        for key, value in changes.items()
        if value is not None
    ]
    rows.upsert(db, cursors, values, put=["json"])


def load_states(db: Connection, source_id: int, streams: Collection[str]) -> dict[str, tuple[str, str]]:
    by_key = {shortened(stream): stream for stream in streams}
    query = select(states.c.stream, states.c.decoder, states.c.sql).where(states.c.source_id == source_id)
    return {
        by_key.get(key, key): (decoder, sql)
        for key, decoder, sql in rows.select_in(db, query, states.c.stream, streams)
    }


def save_states(db: Connection, source_id: int, changes: Mapping[str, tuple[str, str] | None]) -> None:
    keyed = [({"source_id": source_id, "stream": stream}, state) for stream, state in changes.items()]
    rows.delete_each(db, states, [key for key, state in keyed if state is None])
    values = [key | {"decoder": state[0], "sql": state[1]} for key, state in keyed if state]
    rows.upsert(db, states, values, put=["decoder", "sql"])


def count_skips(db: Connection, source_id: int, reasons: Counter[str]) -> None:
    values = [{"source_id": source_id, "reason": why, "count": n} for why, n in reasons.items()]
    rows.upsert(db, skips, values, add=["count"])


def count_records(db: Connection, source_id: int, times: Iterable[int], failures: Iterable[int], sign: int = 1) -> None:
    """Count records, and the failures among them, in the hour of each one's time."""
    tried, failed = (Counter(at // HOUR for at in each) for each in (times, failures))
    values = [
        {"source_id": source_id, "hour": hour, "records": sign * tried[hour], "failures": sign * failed[hour]}
        for hour in tried.keys() | failed.keys()
    ]
    rows.upsert(db, activity, values, add=["records", "failures"])
    if values:
        change(
            db,
            source_id,
            records=sources.c.records + sign * tried.total(),
            failures=sources.c.failures + sign * failed.total(),
        )


def note_events(db: Connection, source_id: int, first: int, last: int, now: int) -> None:
    row = db.execute(select(sources).where(sources.c.id == source_id)).one()
    # A time in the future was stored under a wrong clock, and would hide every later event.
    known = row.last_event_at if 0 < (row.last_event_at or 0) <= now + CLOCK_TOLERANCE else last
    change(
        db,
        source_id,
        first_event_at=min(first, row.first_event_at or first),
        last_event_at=max(last, known),
    )


def last_event_at(db: Connection, source_id: int) -> int | None:
    at: int | None = db.scalar(select(sources.c.last_event_at).where(sources.c.id == source_id))
    return at


def count_latencies(db: Connection, source_id: int, delays: Iterable[int], now: int) -> None:
    counts: Counter[int] = Counter()
    millis: Counter[int] = Counter()
    for delay in delays:
        bucket = latency.bucket_of(delay)
        counts[bucket] += 1
        millis[bucket] += delay
    values = [
        {
            "source_id": source_id,
            "hour": now // HOUR,
            "bucket": bucket,
            "count": count,
            "millis": millis[bucket],
        }
        for bucket, count in counts.items()
    ]
    rows.upsert(db, latencies, values, add=["count", "millis"])


def expired_until(db: Connection, source_id: int | None = None) -> int:
    """Runs before this have been rolled up: of one source, or of any."""
    query = select(func.max(sources.c.expired_until))
    return db.scalar(query if source_id is None else query.where(sources.c.id == source_id)) or 0


def newest_before(db: Connection, source_id: int, before: int) -> int:
    """The time of the source's last record, run or version before this time, or 0."""
    queries = (
        select(at).where(at.table.c.source_id == source_id, at < before).order_by(at.desc()).limit(1)
        for at in (seen.c.at, runs.c.ended_at, versions.c.last_at)
    )
    return max(db.scalar(query) or 0 for query in queries)


def is_caught_up(db: Connection, source_id: int) -> bool:
    return db.scalar(select(sources.c.caught_up_at).where(sources.c.id == source_id)) is not None


def end_pass(db: Connection, source_id: int, error: str, read_to_end: bool, now: int) -> None:
    change(db, source_id, last_pass_at=now, error=error or None)
    if not error:
        change(db, source_id, last_success_at=now)
    if read_to_end and not is_caught_up(db, source_id):
        change(db, source_id, caught_up_at=now)
    counts = {"source_id": source_id, "hour": now // HOUR, "passes": 1, "good_passes": int(not error)}
    rows.upsert(db, activity, [counts], add=["passes", "good_passes"])
