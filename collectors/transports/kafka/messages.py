"""Cuts one Kafka message into records."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from collectors.envelopes import Enveloped
from collectors.framing.compression import UnreadableError, codec_for
from collectors.framing.content import HEAD_SIZE, has_zeros_between_letters
from collectors.framing.cutting import End, StreamPosition
from collectors.framing.encoding import UTF8, decode, marks_for
from collectors.framing.framer import cut, records_in
from collectors.model.format import AnyFormat, Framing
from collectors.model.records import Record, SourceError

if TYPE_CHECKING:
    from confluent_kafka import Message


def records_of(message: Message, format: AnyFormat) -> list[Record]:
    """Gives at least one record.

    Unless the records are rows, `Record.row` has the message's headers, by lower-case name.
    """
    where = f"{message.topic()}/{message.partition()}@{message.offset()}"
    value = message.value()
    if value is None:
        return [_skipped(where, "a message without a value")]
    if isinstance(format, Enveloped) and (event := format.as_json(value)):
        records = _cut(event, format.framing, where, UTF8)
    else:
        records = _cut(value, format.framing, where, format.settings.encoding)
    if len(records) == 1:
        records[0].where = where
    if format.framing is not Framing.ROWS and (pairs := message.headers()):
        headers = {name.lower(): _text(value) for name, value in dict(pairs).items()}
        for record in records:
            record.row = headers if record.text else None
    return records or [_skipped(where, "an empty message")]


def _cut(value: bytes, framing: Framing, where: str, encoding: str) -> list[Record]:
    # What cannot be unpacked goes on as it is: it must fail as one record, and not block its partition.
    with suppress(SourceError, UnreadableError):
        if framing is Framing.WHOLE or codec_for(value[:16]):
            return records_in(value, framing, where, encoding)
    text = decode(value, encoding).removeprefix("\ufeff").encode()
    if has_zeros_between_letters(text[:HEAD_SIZE]):
        return [Record(marks_for(value), where)]
    # An empty line may be part of a statement.
    return cut(text or b"\n", framing, StreamPosition(), where, End.FINAL)[0]


def _text(value: str | bytes | None) -> str:
    return decode(value) if isinstance(value, bytes) else value or ""


def _skipped(where: str, reason: str) -> Record:
    return Record("", where, {"skipped": reason})
