"""What Trino's listener events and its query list have in common."""

import re

from collectors.model.facts import Status
from collectors.secrets import excerpt
from collectors.sql.text.comments import BLANK

# Comments and space, and an EXPLAIN ANALYZE, which runs the statement after it.
_PREAMBLE = re.compile(rf"(?>{BLANK}|\(|explain\s+analyze(?:\s+verbose)?\b)*+", re.I | re.DOTALL)
_WORDS = re.compile(r"\w+")
_WITHOUT_LINEAGE = frozenset(
    {"use", "set", "reset", "show", "describe", "desc", "explain", "prepare", "deallocate", "call", "comment"}
    | {"start", "commit", "rollback", "grant", "revoke", "deny"}
)
GENERATED_SCHEMA = "_generated"
_SYSTEM_CATALOGS = ("system", "jmx")
_UNDER_WAY = "QUEUED WAITING_FOR_PREREQUISITES WAITING_FOR_RESOURCES DISPATCHING PLANNING STARTING RUNNING FINISHING"
_STATUSES = dict.fromkeys(_UNDER_WAY.split(), Status.STARTED) | {"FINISHED": Status.SUCCEEDED, "FAILED": Status.FAILED}


def status_of(state: str) -> Status:
    """Raises ValueError."""
    if status := _STATUSES.get(state.strip().upper()):
        return status
    raise ValueError(f'the query state "{excerpt(state, 60)}" is not a known one, such as FINISHED or FAILED')


def statement_body(query: str) -> str:
    """The statement from its first keyword on."""
    preamble = _PREAMBLE.match(query)
    return query[preamble.end() :] if preamble else query


def opening_words(query: str) -> str:
    """The first few words, in lower case with one space between them."""
    return " ".join(_WORDS.findall(statement_body(query)[:100].lower())[:6])


def has_no_lineage(query: str) -> bool:
    return opening_words(query).partition(" ")[0] in _WITHOUT_LINEAGE


def is_query(query: str) -> bool:
    return opening_words(query).partition(" ")[0] in ("select", "with", "table", "values")


def is_system(catalog: str, schema: str) -> bool:
    return catalog.lower() in _SYSTEM_CATALOGS or schema.lower() in ("information_schema", GENERATED_SCHEMA)
