"""Statements that move rows: INSERT in all its forms, queries, and the CTEs before them."""

from collectors.model.facts import Kind, Write
from collectors.sql.columns.expressions import name_of
from collectors.sql.columns.projections import project
from collectors.sql.columns.resolver import Resolver
from collectors.sql.columns.scope import FromItem, QueryScope
from collectors.sql.parse.parsing import parse_query, parse_values
from collectors.sql.relations import CONSTANT, Derived, OtherColumns, OutputColumn, Reads, Relation, renamed
from collectors.sql.state import ScriptState
from collectors.sql.statements import updates
from collectors.sql.statements.targets import create_as, inserted
from collectors.sql.text.placeholders import HOLE
from collectors.sql.tokens import STRING, TokenCursor
from collectors.sql.values import partitions, read_columns, read_partition, read_parts, read_table

QUERY_STARTS = ("SELECT", "WITH", "FROM", "VALUES", "TABLE", "(", "MAP", "REDUCE")
WRITING = ("INSERT", "UPSERT", "REPLACE", "MERGE", "UPDATE", "DELETE")
_CLAUSES = ("LATERAL", "WHERE", "GROUP BY", "HAVING", "ORDER BY", "CLUSTER BY", "DISTRIBUTE BY", "SORT BY")
_LITERALS = frozenset({STRING, ",", "-", "NULL", "TRUE", "FALSE"})
_MORE_CLAUSES = (*_CLAUSES, "LIMIT", "WINDOW", "QUALIFY", "UNION")


class Rows:
    """Analyses one statement. Its writes gather in `writes`, and what it reads in `resolver.reads`."""

    def __init__(self, state: ScriptState, writes: list[Write]) -> None:
        self.state = state
        self.resolver = Resolver(state)
        self.writes = writes

    def run(self, cursor: TokenCursor) -> Relation:
        """Gives the columns of a query, or those that a write returns."""
        if cursor.peek(2) not in ("AS", "(") and cursor.take("WITH", "SESSION"):
            cursor.until("SELECT", "WITH")
        if cursor.peek() == "WITH" and _holds_a_write(cursor):
            self._ctes(cursor)
        word = cursor.peek()
        if word == "FROM" and cursor.find("INSERT") is not None:
            self._multi_insert(cursor)
        elif word in WRITING:
            return self._write(cursor)
        elif word == "VALUES" and cursor.peek(1) == HOLE:
            return [OtherColumns()]
        elif word == "VALUES" and (rows := _rows(cursor)):
            return self._values(rows)
        elif word == HOLE and cursor.peek(1) == "":
            return self.state.read("*", self.resolver.reads)
        else:
            return self._query(cursor)
        return []

    def _values(self, rows: list[TokenCursor]) -> Relation:
        """Rows of plain literals, of which a statement may hold thousands, are not parsed."""
        if rows[0].words == [HOLE]:
            return [OtherColumns()]
        columns = [CONSTANT] * len(rows[0].split())
        scope = QueryScope(self.state)
        for row in rows:
            if not all(word in _LITERALS or word[:1].isdigit() for word in row.words):
                for at, value in enumerate(parse_values(self.state, row)[: len(columns)]):
                    columns[at] |= self.resolver.sources(value, scope)
        return [OutputColumn("", sources) for sources in columns]

    def _write(self, cursor: TokenCursor) -> Relation:
        body = cursor.until("RETURNING")
        word = body.next()
        if word == "INSERT" and body.peek(body.peek() == "OVERWRITE") in ("ALL", "FIRST"):
            self._insert_all(body)
            return []
        change = {"MERGE": updates.merge, "UPDATE": updates.update, "DELETE": updates.delete}.get(word)
        scope = change(self.resolver, body, self.writes) if change else self._insert(body)
        if not cursor.take("RETURNING"):
            return []
        if word in ("DELETE", "UPDATE"):
            # The rows that it returns come from the table itself.
            self.state.read(scope.sources[0].table, self.resolver.reads)
        items = parse_query(self.state, cursor.made("SELECT") + cursor.until("INTO"))
        return project(self.resolver, items.expressions, scope)

    def _ctes(self, cursor: TokenCursor) -> None:
        resolver = self.resolver
        cursor.expect("WITH")
        recursive = cursor.take("RECURSIVE")
        while True:
            name = self.state.fold(*cursor.name()[-1])
            # Spark needs no AS, so the brackets may hold the query itself.
            has_names = cursor.peek() == "(" and not _starts_query(cursor)
            names = read_columns(self.state, cursor) if has_names else []
            cursor.until("(")
            body = cursor.group()
            if body.peek() in WRITING:
                with resolver.apart() as reads:
                    relation = self.run(body)
                resolver.ctes[name] = Derived(
                    renamed(relation, names, self.state.columns) if names else relation, reads
                )
            else:
                resolver.define(name, names, parse_query(self.state, body), None, recursive=recursive)
            if cursor.peek() in ("SEARCH", "CYCLE"):
                cursor.until("SELECT", *WRITING)
            if not cursor.take(","):
                return

    def _query(self, cursor: TokenCursor) -> Relation:
        state = self.state
        if (into := cursor.find("INTO")) is None:
            return self.resolver.query(parse_query(state, cursor))
        items = cursor.up_to(into)
        cursor.next()
        destination = cursor.until("FROM", "WHERE", "UNION")
        relation = self.resolver.query(parse_query(state, items + cursor))
        destination.take_any(("LOCAL", "GLOBAL"))
        temporary = bool(destination.take_any(("TEMP", "TEMPORARY")))
        destination.take("UNLOGGED")
        is_table = destination.take("TABLE") or temporary
        if not is_table and (variables := self._variables(destination.rest())):
            state.queried |= dict.fromkeys(variables, self.resolver.reads)
            state.locals.update(dict.fromkeys(variables, HOLE))
            return relation
        parts = read_parts(state, destination)
        self.writes.append(create_as(state, parts, Kind.CTAS, relation, self.resolver.reads, temporary=temporary))
        return relation

    def _variables(self, destination: TokenCursor) -> list[str]:
        """The variables that SELECT INTO fills, and none if it makes a table."""
        names = [item.tokens[-1].text.lower() for item in destination.split()]
        marked = destination.peek() in (":", "@", "STRICT", "OUTFILE") or len(names) > 1
        has_no_such_tables = self.state.dialect.grammar in ("snowflake", "oracle", "mysql")
        return names if marked or has_no_such_tables or destination.peek().lower() in self.state.locals else []

    def _multi_insert(self, cursor: TokenCursor) -> None:
        source = cursor.until("INSERT")
        for branch in cursor.split("INSERT"):
            with self.resolver.apart():
                self._insert(branch, source)

    def _insert(self, cursor: TokenCursor, source: TokenCursor | None = None) -> QueryScope:
        state, resolver = self.state, self.resolver
        if cursor.take("OR"):
            cursor.next()
        cursor.take("IGNORE")
        overwrites = cursor.take("OVERWRITE")
        cursor.take("WITH", "SCHEMA", "EVOLUTION")
        cursor.take("INTO")
        if cursor.take("LOCAL", "DIRECTORY") or (overwrites and cursor.take("DIRECTORY")):
            self._insert_directory(cursor, source)
            return QueryScope(state)
        cursor.take("TABLE")
        if cursor.peek(1) not in (".", "(", "BY", *QUERY_STARTS):
            cursor.take("ONCE")
        target = read_table(state, cursor)
        alias = state.fold(*cursor.name()[-1]) if cursor.peek(1) not in QUERY_STARTS and cursor.take("AS") else ""
        names, spec, by_name = [], {}, False
        while cursor and not _starts_query(cursor):
            if cursor.peek() == "(":
                names = read_columns(state, cursor)
            elif cursor.peek() == "PARTITION" and cursor.peek(1) == "(":
                spec = read_partition(state, cursor)
            elif cursor.take("BY", "NAME"):
                by_name = True
            elif cursor.take("REPLACE") or cursor.take("OPTIONS") or cursor.take("WITH"):
                _skip_option(cursor)
            elif not _skip_insert_words(cursor):
                raise cursor.problem("expected a query after the target of INSERT")
        conflict = (
            next((at for at in cursor.top_level() if _is_conflict(cursor, at)), None) if _may_conflict(cursor) else None
        )
        query = cursor.up_to(conflict)
        relation = [] if query.words == ["VALUES"] else self.run(_with_source(query, source))
        columns, assumed = inserted(state, target, relation, names, spec, by_name=by_name)
        scope = QueryScope(state)
        scope.add(FromItem(alias or target.rpartition(".")[2], [*columns, OtherColumns(sources=CONSTANT)], target))
        if cursor:
            columns = columns + updates.on_conflict(resolver, cursor, target, alias, columns)
        self.writes.append(
            state.write(
                target,
                Kind.INSERT,
                resolver.reads,
                columns,
                names_assumed=assumed,
                partitions=partitions(spec),
            )
        )
        if overwrites and not spec:
            state.empty(target)
        state.fill(target, [OtherColumns()] if assumed else columns, resolver.reads)
        return scope

    def _insert_directory(self, cursor: TokenCursor, source: TokenCursor | None) -> None:
        location = cursor.string() if cursor.peek() == STRING else ""
        options = _storage_options(cursor)
        if not location and options.seek("OPTIONS"):
            settings = options.group()
            keys = [at for at, token in enumerate(settings.tokens) if token.text.lower() == "path"]
            settings.at = keys[0] + 1 if keys else len(settings.words)
            settings.take("=")
            location = settings.string() if settings else ""
        relation = self.run(_with_source(cursor.rest(), source))
        if path := self.state.location(location):
            self.writes.append(self.state.write(path, Kind.INSERT, self.resolver.reads, self.state.expand(relation)))

    def _insert_all(self, cursor: TokenCursor) -> None:
        state, resolver = self.state, self.resolver
        start = cursor.find("SELECT", "WITH")
        if start is None:
            start = max((at for at in cursor.top_level() if cursor.words[at] == "("), default=None)
        branches = cursor.up_to(start)
        scope = QueryScope(state)
        scope.add(FromItem("", self.run(cursor)))
        while branches:
            word = branches.next()
            if word == "WHEN":
                resolver.shape(parse_values(state, branches.until("THEN")), scope)
            elif word == "INTO":
                target = read_table(state, branches)
                names = read_columns(state, branches) if branches.peek() == "(" else []
                relation = scope.star
                if branches.take("VALUES"):
                    values = parse_values(state, branches.group())
                    relation = [OutputColumn(name_of(state, own), resolver.sources(own, scope)) for own in values]
                columns, assumed = inserted(state, target, relation, names)
                self.writes.append(state.write(target, Kind.INSERT, resolver.reads, columns, names_assumed=assumed))
                state.fill(target, [OtherColumns()] if assumed else columns, resolver.reads)


def query_of(state: ScriptState, cursor: TokenCursor, writes: list[Write]) -> tuple[Relation, Reads]:
    rows = Rows(state, writes)
    return rows.run(cursor), rows.resolver.reads


def _rows(cursor: TokenCursor) -> list[TokenCursor]:
    """The rows of a VALUES list that is nothing more."""
    cursor = cursor.between(cursor.at + 1)
    rows = []
    while cursor.peek() == "(":
        rows.append(cursor.group())
        cursor.take(",")
    return [] if cursor else rows


def _holds_a_write(cursor: TokenCursor) -> bool:
    words = cursor.words
    if set(WRITING).isdisjoint(words[cursor.at :]):
        return False
    return (
        any(
            word in WRITING and words[at - 1] in ("(", ")") and cursor.peek(at + 1 - cursor.at) != "("
            for at, word in enumerate(words)
        )
        or cursor.find("INSERT") is not None
    )


def _starts_query(cursor: TokenCursor) -> bool:
    ahead = 0
    while cursor.peek(ahead) == "(":
        ahead += 1
    word, after = cursor.peek(ahead), cursor.peek(ahead + 1)
    if ahead:
        return word in QUERY_STARTS and after not in (",", ")")
    return (word in QUERY_STARTS and (word, after) != ("WITH", "(")) or (word == HOLE and not after)


def _skip_option(cursor: TokenCursor) -> None:
    cursor.take("USING")
    if cursor.peek() == "(":
        cursor.group()
    else:
        cursor.until("SELECT", "WITH", "VALUES", "TABLE", "FROM")


def _skip_insert_words(cursor: TokenCursor) -> bool:
    words = (
        "IF",
        "NOT",
        "EXISTS",
        "OVERRIDING",
        "SYSTEM",
        "USER",
        "VALUE",
        "DEFAULT",
        "AS",
        "BY",
        "POSITION",
        HOLE,
    )
    return bool(cursor.take_any(words))


def _may_conflict(cursor: TokenCursor) -> bool:
    return "CONFLICT" in cursor.words or "DUPLICATE" in cursor.words


def _is_conflict(cursor: TokenCursor, at: int) -> bool:
    return (
        cursor.words[at : at + 2] in (["ON", "CONFLICT"], ["ON", "DUPLICATE"]) and "." not in cursor.words[at : at + 3]
    )


def _storage_options(cursor: TokenCursor) -> TokenCursor:
    starts = (at for at in cursor.top_level() if cursor.words[at] in ("WITH", "SELECT", "FROM", "VALUES", "REDUCE"))
    return cursor.up_to(next((at for at in starts if cursor.peek(at + 1 - cursor.at) != "SERDEPROPERTIES"), None))


def _with_source(query: TokenCursor, source: TokenCursor | None) -> TokenCursor:
    """Put a multi-insert's shared FROM clause into one of its branches."""
    if source is None:
        return query
    items = query.until(*_MORE_CLAUSES)
    return items + source + query
