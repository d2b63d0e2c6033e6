"""What can be told from a logged statement without parsing it."""

import re
from collections.abc import Iterable

from collectors.sql.text.comments import LEADING

_USE = re.compile(rf"{LEADING}use\s[^;]*+;?\s*\Z", re.IGNORECASE | re.DOTALL)
_BARE_TABLE = re.compile(
    r'\b(?:from|join|into|table|update|merge|insert|using|view|exists|copy|clone)\s++[`"]?+(\w++)[`"]?+(?![.-])',
    re.IGNORECASE,
)


def presumed_session(sql: str, user: str, job: str, schema: str) -> str:
    """A stand-in for the session, in a log that names none. One user may have many connections at once."""
    session = f"{user} {job}" if job else user
    if not (session and schema):
        return session
    # A row that names its schema needs no USE, which may have been another connection's.
    return "" if _USE.match(sql) else f"{session} with schemas"


def implied_schema(sql: str, tables: Iterable[str]) -> str:
    """The qualifiers of the first of `tables` that the SQL names bare, for logs that omit the session's schema."""
    lowered = sql.lower()
    bare: set[str] | None = None
    for table in tables:
        schema, _, name = table.rpartition(".")
        qualified = f"{schema.rpartition('.')[2]}.{name}"
        if qualified not in lowered:
            bare = set(_BARE_TABLE.findall(lowered)) if bare is None else bare
            if name in bare and qualified not in lowered.replace('"', "").replace("`", ""):
                return schema
    return ""
