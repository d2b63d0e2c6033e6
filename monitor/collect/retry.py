"""Replays kept failures, after a fix to the config or an upgrade."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import msgspec
from sqlalchemy import select

from collectors.envelopes import Enveloped
from collectors.framing.encoding import decode_again, first_mark
from collectors.framing.framer import records_in
from collectors.model.facts import Failure
from collectors.model.records import Chunk, Record
from collectors.sql.runtime.variables import with_own_variables
from monitor.collect.decoding import Stream
from monitor.collect.intake import Intake
from monitor.store import rows, runs, sources
from monitor.store.codec import decompress
from monitor.store.failures import FailureBody
from monitor.store.schema import failures

_BATCH = 200


def retry(intake: Intake, causes: Collection[int], now: int) -> None:
    """For a hook or a log. What now gives lineage is stored and leaves the queue; the rest stays."""
    store = intake.store
    query = select(failures.c.id).where(failures.c.source_id == intake.source_id, failures.c.cause.in_(causes))
    with store.read() as db:
        ids = db.scalars(query.order_by(failures.c.at)).all()
    for batch in rows.batched(ids, _BATCH):
        with store.read() as db:
            found = [
                (row, decompress(row.body, FailureBody))
                for row in rows.select_in(db, select(failures), failures.c.id, batch)
            ]
        intake.schemas.renew()
        _parse_again(intake, [(row, kept) for row, kept in found if kept.script], now)
        for row, kept in found:
            if not kept.script:
                _decode_again(intake, row, kept, now)


def _parse_again(intake: Intake, found: Sequence[tuple[Any, FailureBody]], now: int) -> None:
    source = intake.source
    batch = runs.RunBatch(intake.source_id, source.scope, source.engine, now)
    for row, kept in found:
        assert kept.observation and kept.script
        script = with_own_variables(intake.interpreter.in_present_settings(kept.observation, kept.script))
        batch.outdated.append((row.at, kept.run_key))
        batch.add_run(intake.interpreter.read_script(kept.observation, script, intake.schemas), kept.run_key, row.at)
    with intake.store.write() as db:
        batch.save(db, measure_latency=False, overwrite=True)


def _decode_again(intake: Intake, row: Any, kept: FailureBody, now: int) -> None:
    format = intake.source.format
    stream = Stream(format)
    if kept.encoding:
        try:
            kept = _in_encoding(kept, format.settings.encoding)
        except UnicodeError:
            return
    if kept.row and (isinstance(format, Enveloped) or not kept.text.lstrip().startswith("{")):
        records = [Record(kept.text, row.place, kept.row)]
    else:
        records = [
            msgspec.structs.replace(r, where=row.place) for r in records_in(kept.text.encode(), format.framing, "")
        ]
    chunk = Chunk(stream="retry", records=records)
    facts = stream.decode(chunk)
    failed = [fact for fact, _ in facts if isinstance(fact, Failure)]
    if kept.encoding:
        # Once a record's bytes fit, it counts as what it says, be that nothing or a failure of another class.
        is_read = facts or stream.skips or intake.source.endpoint.key == "path"
        if not is_read or any(fact.encoding for fact in failed) or first_mark(kept.text) is not None:
            return
    elif failed or not facts:
        return
    save = intake.take(chunk, facts, stream.memory, now)
    with intake.store.write() as db:
        save(db)
        rows.delete_each(db, failures, [{"id": row.id}])
        # The record was counted when it failed, and has just been counted again.
        sources.count_records(db, intake.source_id, [row.at], [row.at], sign=-1)


def _in_encoding(kept: FailureBody, encoding: str) -> FailureBody:
    def again(text: str) -> str:
        return decode_again(text, kept.encoding, encoding)

    row = kept.row and {again(name): value and again(value) for name, value in kept.row.items()}
    return msgspec.structs.replace(kept, text=again(kept.text), row=row)
