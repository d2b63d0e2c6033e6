"""Runs a decoder so that no record can stop it, and no secret gets past it."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from collectors.framing.encoding import first_mark, misfit, misfit_in_file
from collectors.interpret import SqlMemory
from collectors.model.facts import Contents, Fact, Failure, Inventory, Observation, Skip
from collectors.model.format import AnyFormat, Framing
from collectors.model.records import Chunk, Record
from collectors.own_account import MOST_EDGES, is_too_wide
from collectors.secrets import excerpt, mask_fact, mask_state, may_hold_secret

log = logging.getLogger(__name__)

_YEAR_3000 = 32_503_680_000_000

# A fact, with when its record was received if that was before this pass.
Decoded = tuple[Observation | Failure | Inventory, int | None]


class Stream:
    """One stream's decoder state and SQL memory."""

    def __init__(self, format: AnyFormat, stored: tuple[str, str] | None = None) -> None:
        self._format = format
        decoder, sql = stored or ("{}", "{}")
        self._state: Any = msgspec.json.decode(decoder, type=format.state_type)
        self.memory = msgspec.json.decode(sql, type=SqlMemory)
        self.skips: Counter[str] = Counter()

    def stored(self) -> tuple[str, str]:
        decoder, sql = (msgspec.json.encode(part).decode() for part in (self._state, self.memory))
        return mask_state(decoder), sql

    def decode(self, chunk: Chunk) -> list[Decoded]:
        facts = []
        for record in chunk.records:
            if not record.where.isascii():
                record.where = _whole_characters(record.where)
            if record.row and not record.text and "skipped" in record.row:
                self.skips[record.row["skipped"]] += 1
            elif failure := self._misfit(record):
                facts.append((_masked(failure, record), record.received_at))
            else:
                facts += self._guarded(record, self._format.decode, record, self._state)
        if chunk.caught_up:
            end = Record("", chunk.stream, received_at=chunk.records[-1].received_at if chunk.records else None)
            facts += self._guarded(end, self._format.pause, self._state)
        return facts

    def _misfit(self, record: Record) -> Failure | None:
        """A line is left to its decoder, as the rest of a statement would give wrong lineage without it."""
        framing, encoding = self._format.framing, self._format.settings.encoding
        if framing is Framing.LINES or first_mark(record.text) is None:
            return None
        if framing is Framing.WHOLE:
            return misfit_in_file(record.text, record.where, encoding)
        return misfit(record.text, record.where, encoding)

    def _unless_misread(self, fact: Observation | Failure | Inventory) -> Observation | Failure | Inventory:
        if self._format.framing is not Framing.LINES or isinstance(fact, Inventory):
            return fact
        if first_mark(msgspec.json.encode(fact).decode()) is None:
            return fact
        return misfit(fact.raw, fact.where, self._format.settings.encoding)

    def _guarded(self, record: Record, step: Callable[..., Iterable[Fact]], *arguments: object) -> list[Decoded]:
        facts: list[Decoded] = []
        try:
            for fact in step(*arguments):
                if isinstance(fact, Skip):
                    self.skips[fact.reason] += 1
                else:
                    facts.append((_cleaned(self._unless_misread(fact), record), record.received_at))
        except Exception as error:  # a decoder's fault must not cost the record or its neighbours
            log.debug("the decoder failed on %s", record.where, exc_info=True)
            message = f"{type(error).__name__}: {error}"
            raw, where, message = (
                _whole_characters(text) for text in (record.text, record.where, excerpt(message, 300))
            )
            failure = Failure(raw=raw, where=where, error="decoder_error", message=message)
            facts.append((_masked(failure, record), record.received_at))
        return facts


def _cleaned(fact: Observation | Failure | Inventory, record: Record) -> Observation | Failure | Inventory:
    if isinstance(fact, Observation):
        if not (_is_plausible(fact.started_at) and _is_plausible(fact.ended_at)):
            fact = Failure(raw=fact.raw, where=fact.where, error="bad_time", message="its time is not in 1970 to 2999")
        elif fact.writes and is_too_wide(fact):
            message = f"its inputs times its outputs are over {MOST_EDGES:,}; report each statement by itself"
            fact = Failure(raw=fact.raw, where=fact.where, error="too_large", message=message, at=fact.ended_at)
        elif _is_plain_row(fact, record) and not may_hold_secret(fact.raw):
            return fact
    return _masked(_storable(fact), record)


def _storable(fact: Observation | Failure | Inventory) -> Observation | Failure | Inventory:
    """Raises for what the store would refuse, as there it would block every record behind it."""
    if isinstance(fact, Failure):
        fact.at = fact.at if _is_plausible(fact.at) else None
    elif isinstance(fact, Inventory):
        fact.contents = _believed(fact.contents)
        fact.partitions = tuple((partition, _believed(contents)) for partition, contents in fact.partitions)
    msgspec.msgpack.encode(fact)
    return fact


def _believed(contents: Contents) -> Contents:
    """A time that cannot be true is an unknown one."""
    times = (contents.created_at or 0, contents.changed_at or 0, contents.written_at or 0)
    if min(times) >= 0 and max(times) < _YEAR_3000:
        return contents
    wrong = [name for name in ("created_at", "changed_at", "written_at") if not _is_plausible(getattr(contents, name))]
    return replace(contents, **dict.fromkeys(wrong))


def _is_plausible(at: int | None) -> bool:
    return at is None or 0 <= at < _YEAR_3000


def _whole_characters(text: str) -> str:
    return text.encode("utf-8", "backslashreplace").decode()


def _masked(fact: Observation | Failure | Inventory, record: Record) -> Observation | Failure | Inventory:
    if isinstance(fact, Failure) and record.row and fact.row is None:
        fact.row = {
            _whole_characters(key): None if value is None else _whole_characters(str(value))
            for key, value in record.row.items()
        }
    return mask_fact(fact)


def _is_plain_row(fact: Observation, record: Record) -> bool:
    """Whether the fact is only a row's own fields, with no escape that could hide a keyword or half a character."""
    if fact.raw is not record.text or not record.row or not fact.sql or fact.writes or not fact.where.isascii():
        return False
    return fact.sql.text in record.row.values() and "\\u" not in record.text
