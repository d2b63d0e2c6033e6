"""Statements that only change what later ones mean: USE, SET and DECLARE."""

import re

from collectors.model.names import WILDCARD
from collectors.sql.columns.resolver import Resolver
from collectors.sql.parse.parsing import parse_query
from collectors.sql.problems import Problem
from collectors.sql.relations import Derived, OtherColumns, Reads
from collectors.sql.state import ScriptState
from collectors.sql.text.placeholders import HOLE
from collectors.sql.text.templates import variable_key, with_wildcards
from collectors.sql.tokens import TokenCursor
from collectors.sql.values import evaluate, read_parts

_PROPERTY = re.compile(r"(?is)SET\s+(?!VAR(?:IABLE)?\s)'?([^\s=']+)'?\s*=\s*(.*)")
_CLIENT_VARIABLE = re.compile(r"(?is)(?:\\set|!define)\s+(\w+)[\s=]*(.*)")
_FETCH = re.compile(r"(?is)FETCH\s+(?:NEXT\s+)?(?:FROM\s+)?(\w+)\s+INTO\s+(.*)")
_NOT_SCHEMAS = frozenset({"$user", "pg_catalog", "pg_temp", "default"})


def set_in_text(state: ScriptState, text: str) -> bool:
    """Reads Hive's SET, the clients' own commands and FETCH, whose values are not SQL."""
    if found := _CLIENT_VARIABLE.match(text):
        state.variables[found[1]] = HOLE if "`" in found[2] else found[2].strip("'")
    elif state.dialect.family in ("hive", "spark", "flink") and (found := _PROPERTY.match(text)):
        if found[1].lower() in state.locals:
            return False
        state.variables[variable_key(found[1])] = found[2].strip()
    elif state.queried and (found := _FETCH.match(text)) and (reads := state.queried.get(found[1].lower())):
        state.queried |= dict.fromkeys(re.findall(r"\w+", found[2].lower()), reads)
    return bool(found)


def use(state: ScriptState, cursor: TokenCursor) -> None:
    if cursor.peek(1) and cursor.peek() in ("ROLE", "WAREHOUSE", "SECONDARY", "MODULES"):
        return
    family = state.dialect.family
    level = cursor.take_any(("CATALOG", "DATABASE", "SCHEMA", "NAMESPACE")) if cursor.peek(1) not in ("", ".") else ""
    names = [with_wildcards(state.fold(*part)) for part in read_parts(state, cursor)]
    if len(names) > 1:
        state.catalog, state.search_path = names[0], [".".join(names[1:])]
    elif level == "CATALOG":
        state.catalog, state.search_path = names[0], ["default"]
    elif family in ("snowflake", "tsql") and level != "SCHEMA":
        state.catalog, state.search_path = names[0], ["dbo" if family == "tsql" else "public"]
    else:
        state.search_path = names


def set_(state: ScriptState, cursor: TokenCursor) -> None:
    cursor.take_any(("SESSION", "LOCAL", "VAR", "VARIABLE") if cursor.peek(1) != "=" else ())
    if cursor.take_any(("SEARCH_PATH", "SCHEMA") if state.dialect.family == "postgres" else ()):
        cursor.take_any(("TO", "="))
        items = [state.fold(item.tokens[-1].text, item.peek() == '"') for item in cursor.split()]
        names = [with_wildcards(name.strip()) for item in items for name in item.split(",")]
        state.search_path = [name for name in names if name not in (*_NOT_SCHEMAS, "user", "")] or state.first_path
    elif cursor.peek() == "CATALOG" and cursor.peek(1) != "=":
        use(state, cursor)
    elif cursor.find("=") is not None:
        left = cursor.until("=")
        cursor.next()
        _set_variables(state, left, cursor)


def _set_variables(state: ScriptState, left: TokenCursor, value: TokenCursor) -> None:
    if left.peek() == "(":
        values = value.rest().group().split() if value.peek() == "(" and value.peek(1) != "SELECT" else []
        for at, name in enumerate(left.group().split()):
            assign(state, name.tokens[-1].text, values[at] if at < len(values) else value.rest())
    elif left.text().lower() == "@@dataset_id":
        state.search_path = [with_wildcards(evaluate(state, value).lower())]
    elif left.text().lower() == "@@dataset_project_id":
        state.catalog = with_wildcards(evaluate(state, value).lower())
    elif left:
        assign(state, left.tokens[-1].text, value)


def declare(state: ScriptState, cursor: TokenCursor) -> None:
    cursor.take("OR", "REPLACE")
    cursor.take_any(("VARIABLE", "VAR", "@"))
    if not cursor:
        return
    names = [cursor.tokens[cursor.at].text]
    cursor.next()
    while cursor.take(",") and cursor:
        names.append(cursor.tokens[cursor.at].text)
        cursor.next()
    cursor.until("DEFAULT", ":=", "=", "FOR")
    cursor.next()
    for name in names:
        assign(state, name, cursor.rest())


def assign(state: ScriptState, name: str, value: TokenCursor) -> None:
    name = name.lower()
    # Inside a loop or a branch, what a variable holds depends on the run.
    text = evaluate(state, value.rest())
    state.locals[name] = HOLE if state.branches and state.locals.get(name, text) not in (text, "") else text
    if found := derived_from(state, value):
        state.queried[name] = found.reads


def derived_from(state: ScriptState, value: TokenCursor) -> Derived | None:
    """Gives what a value comes from, if that is a query or a variable that a query filled."""
    found = note_reads(state, value)
    for word in state.queried.keys() & {word.lower() for word in value.words}:
        found = found or Derived([OtherColumns()], Reads())
        found.reads.add(state.queried[word])
    return found


def note_reads(state: ScriptState, cursor: TokenCursor) -> Derived | None:
    """Notes the tables that a condition or a value reads. Gives its rows, if it has a query."""
    if "SELECT" not in cursor.words[cursor.at :]:
        return None
    resolver = Resolver(state)
    if (
        cursor.peek() == "("
        and cursor.peek(1) in ("SELECT", "WITH")
        and cursor.closing(cursor.at) == len(cursor.words) - 1
    ):
        cursor = cursor.rest().group()
    query = cursor if cursor.peek() in ("SELECT", "WITH") else cursor.made("SELECT") + cursor
    try:
        relation = resolver.query(parse_query(state, query))
    except Problem:
        # The condition moves no data, and the statement that it guards must not be lost with it.
        return Derived([OtherColumns()], Reads({WILDCARD}))
    state.reads.add(resolver.reads)
    return Derived(relation, resolver.reads)
