"""Tells which of a logged script's statements took effect."""

import re

from collectors.sql.dialects import dialect_named
from collectors.sql.model import Script, Statement
from collectors.sql.text.routines import definitions_among, may_define
from collectors.sql.text.transactions import Verb, control_in

# A ROLLBACK in such a script may well be one that did not run.
_BRANCHES = re.compile(r"\b(?:exception|catch|then|if\s+(?!(?:not\s+)?exists))", re.IGNORECASE)


def executed(script: Script, statements: tuple[Statement, ...]) -> tuple[Statement, ...]:
    """Leaves out those that only define a routine, and those that the script rolls back."""
    text = script.text
    for statement in statements:
        if may_define(text, statement.start):
            slices = [(one.start, one.end) for one in statements]
            definitions = definitions_among(text, dialect_named(script.context.dialect), slices)
            stored = {at for definition in definitions for at in definition.statements}
            statements = tuple(one for at, one in enumerate(statements) if at not in stored)
            break
    if len(statements) > 1 and "rollback" in text.lower() and not _BRANCHES.search(text):
        return _without_undone(text, statements)
    return statements


def _without_undone(text: str, statements: tuple[Statement, ...]) -> tuple[Statement, ...]:
    kept: list[Statement] = []
    begun_at, savepoints = 0, {}
    for statement in statements:
        control = control_in(text, statement.start, statement.end)
        if control and control.verb is Verb.SAVEPOINT:
            savepoints[control.savepoint] = len(kept)
        elif control and control.verb in (Verb.ROLLBACK, Verb.ROLLBACK_TO):
            since = savepoints.get(control.savepoint, begun_at)
            kept[since:] = [one for one in kept[since:] if not (one.writes or one.error)]
        elif control:
            begun_at = len(kept)
        kept.append(statement)
    return tuple(kept)
