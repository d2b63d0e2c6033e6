"""Rewrites pipe syntax (`FROM t |> WHERE a |> SELECT b`) as nested queries."""

from collectors.sql.tokens import TokenCursor

_STARS = {"DROP": "EXCEPT", "RENAME": "RENAME"}
_SET_OPERATORS = ("UNION", "INTERSECT", "EXCEPT")
_PROJECTING = ("SELECT", "EXTEND", "WINDOW", "SET", "AGGREGATE", *_STARS)


def without_pipes(cursor: TokenCursor) -> TokenCursor:
    flat = cursor.made("")
    while (bracket := cursor.find("(")) is not None:
        flat += cursor.up_to(bracket)
        inner = cursor.group()
        flat += cursor.made("(") + (without_pipes(inner) if "|>" in inner.words else inner) + cursor.made(")")
    first, *stages = (flat + cursor).split("|>")
    if not stages:
        return first
    prefix = first.until("FROM", "SELECT") if first.peek() == "WITH" else first.made("")
    # What is to follow the next select list. Filters and joins keep their tables' aliases in view.
    source = first.rest() if first.peek() == "FROM" else _from(first.rest(), "")
    filters = first.made("")
    for stage in stages:
        operator = stage.peek()
        if operator == "WHERE":
            filters += stage.made("AND (" if filters else "WHERE (") + stage.between(1) + stage.made(")")
        elif operator in _PROJECTING:
            source, filters = _from(_project(stage, source + filters), ""), stage.made("")
        elif operator == "AS" or operator in _SET_OPERATORS or operator in ("PIVOT", "UNPIVOT"):
            source, filters = _wrap(stage, stage.made("SELECT * ") + source + filters), stage.made("")
        elif stage.find("JOIN") is not None:
            source += stage
        elif operator not in ("ORDER BY", "LIMIT", "DISTINCT", "TABLESAMPLE", "ASSERT", "OFFSET"):
            raise stage.problem("a pipe operator is not understood", "unsupported")
    return prefix + cursor.made("SELECT *") + source + filters


def _from(query: TokenCursor, alias: str) -> TokenCursor:
    return query.made("FROM (") + query + query.made(f") {alias}")


def _wrap(stage: TokenCursor, query: TokenCursor) -> TokenCursor:
    if stage.peek() not in _SET_OPERATORS:
        return _from(query, "") + stage
    operator = stage.until("(")
    for operand in stage.split():
        query += operator + operand
    return _from(query, "")


def _project(stage: TokenCursor, source: TokenCursor) -> TokenCursor:
    made = stage.made
    operator = stage.next()
    if operator == "SELECT":
        return made("SELECT") + stage + source
    if operator in _STARS:
        return made(f"SELECT * {_STARS[operator]} (") + stage + made(")") + source
    if operator == "SET":
        items = made("")
        for item in stage.split():
            items += made("," if items else "") + item.between(2) + made("AS") + item.between(0, 1)
        return made("SELECT * REPLACE (") + items + made(")") + source
    if operator != "AGGREGATE":
        return made("SELECT * ,") + stage + source
    aggregates = stage.until("GROUP BY", "GROUP")
    if not stage.seek("GROUP BY") and not stage.seek("ORDER BY"):
        return made("SELECT") + aggregates + source
    keys, grouping = made(""), made("")
    for key in stage.split():
        item = key.until("ASC", "DESC")
        keys += made("," if keys else "") + item
        grouping += made("," if grouping else "") + item.rest().until("AS")
    # HAVING stands in for GROUP BY: both make their columns indirect.
    tail = made("HAVING COALESCE (") + grouping + made(")")
    return made("SELECT") + keys + made("," if aggregates else "") + aggregates + source + tail
