"""What the decoders of hooks' JSON messages share."""

from collections.abc import Callable, Iterable
from typing import Annotated

import msgspec

from collectors.model.facts import Fact, Failure
from collectors.model.records import BadRecord, Record

# Up to the year 9999: anything later is in another unit.
Millis = Annotated[int, msgspec.Meta(ge=0, le=253_402_300_799_999)]


def facts_or_failure(record: Record, what: str, read: Callable[[], Iterable[Fact]]) -> list[Fact]:
    """`what` says what the record should have been, as in "an Atlas message"."""
    facts: list[Fact] = []
    try:
        facts.extend(read())
    except BadRecord as problem:
        error, message = problem.error, str(problem)
    except msgspec.ValidationError as problem:
        error, message = "invalid_event", f"not {what}: {problem}"
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        error, message = "invalid_json", f"not {what}: the record is cut off, or is not JSON"
    else:
        return facts
    return [*facts, Failure(raw=record.text, where=record.where, error=error, message=message)]


def rejection(head: str, keys: Iterable[str], what: str) -> str | None:
    """Why a file that begins with `head` holds no messages that have one of these keys."""
    text = head.strip()
    if text in ("", "[]") or any(f'"{key}"' in text for key in keys):
        return None
    if text[0] in "{[" and len(text) < 200 and text[-1] not in "}]":
        return None  # too little is written yet to tell
    return f"it holds no {what}"
