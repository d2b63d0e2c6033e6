"""Takes the values of users' SQL out of an incident's evidence before it leaves the machine."""

from collectors.sql.text.literals import with_sql_as_shape, without_values
from monitor.model.incidents import AlertKind

# These end in a colon and an error's text. The evidence of the other kinds has only names, counts and times.
_QUOTING = {AlertKind.PARSE_FAILURES_HIGH.value: without_values, AlertKind.COLLECTOR_FAILING.value: with_sql_as_shape}


def redacted_evidence(kind: str, evidence: str) -> str:
    finding, colon, error = evidence.partition(": ")
    return finding + colon + _QUOTING[kind](error) if kind in _QUOTING else evidence
