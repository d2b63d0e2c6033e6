"""Tells the statements that begin, end or mark a transaction."""

import re
from enum import StrEnum
from typing import NamedTuple

from collectors.sql.text.comments import LEADING

_NOISE = r"(?:\s+(?:transaction|tran|work))?"
_CONTROL = re.compile(
    rf"{LEADING}(?:(?P<begin>(?:begin{_NOISE}|start\s+transaction)"
    r"(?:\s+(?:isolation|read|name|deferred|immediate|exclusive)\b[\w\s,]*)?|begin\s+tran(?:saction)?\s+\w+)"
    rf"|(?P<commit>(?:commit|end){_NOISE})"
    rf"|rollback{_NOISE}\s+to(?:\s+savepoint)?\s+(?P<rollback_to>[^\s;]+)"
    rf"|(?P<rollback>(?:rollback|abort){_NOISE})"
    r"|savepoint\s+(?P<savepoint>[^\s;]+))\s*\Z",
    re.IGNORECASE,
)


class Verb(StrEnum):
    BEGIN = "begin"
    COMMIT = "commit"
    ROLLBACK = "rollback"
    ROLLBACK_TO = "rollback_to"
    SAVEPOINT = "savepoint"


class Control(NamedTuple):
    verb: Verb
    savepoint: str


def control_in(text: str, start: int, end: int) -> Control | None:
    if found := _CONTROL.match(text, start, end):
        verb = Verb(found.lastgroup or "")
        return Control(verb, found[verb].strip('"').lower() if verb in (Verb.ROLLBACK_TO, Verb.SAVEPOINT) else "")
    return None
