"""Resolves a query's columns in one pass over sqlglot's tree."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlglot import exp

from collectors.model.numbers import whole_number
from collectors.sql.columns import from_clause, projections
from collectors.sql.columns.expressions import name_of, sources_of
from collectors.sql.columns.reshaping import match_recognize
from collectors.sql.columns.scope import QueryScope
from collectors.sql.parse.parsing import Node
from collectors.sql.problems import Problem
from collectors.sql.relations import (
    CONSTANT,
    Derived,
    OutputColumn,
    Reads,
    Relation,
    Sources,
    every_source,
    fields,
    renamed,
    union,
    union_by_name,
)
from collectors.sql.state import ScriptState

_FILTERS = ("where", "prewhere", "having", "qualify", "connect", "windows")
_ORDERINGS = ("order", "sort", "cluster", "distribute", "limit", "offset")
_MAX_RECURSION_ROUNDS = 100


class Resolver:
    """Each query gives its columns, and adds the tables that it reads to `reads`."""

    def __init__(self, state: ScriptState) -> None:
        self.state = state
        self.reads = Reads()
        self.ctes: dict[str, Derived] = {}

    @contextmanager
    def apart(self) -> Iterator[Reads]:
        """Collect what is read meanwhile on its own."""
        outer, self.reads = self.reads, Reads()
        try:
            yield self.reads
        finally:
            self.reads = outer

    def sources(self, node: Node, scope: QueryScope) -> Sources:
        return sources_of(self, node, scope)

    def shape(self, node: Node, scope: QueryScope) -> None:
        """Note columns that decide which rows there are, and carry no value."""
        if node:
            found = sources_of(self, node, scope)
            self.reads.indirect |= found

    def star(self, node: Node, scope: QueryScope) -> Relation:
        return projections.star(self, node, scope)

    def table(self, node: Node, scope: QueryScope | None) -> Relation:
        """The columns of anything that may stand in a FROM clause."""
        inner = QueryScope(self.state, scope)
        from_clause.add(self, node, inner)
        return inner.star

    def query(self, node: Node, outer: QueryScope | None = None) -> Relation:
        if not (clause := node.args.get("with_")):
            return self._body(node, outer)
        visible = self.ctes
        self.ctes = dict(visible)
        try:
            for cte in clause.expressions:
                alias = cte.args["alias"]
                names = [name_of(self.state, column) for column in alias.columns]
                recursive = bool(clause.args.get("recursive"))
                self.define(name_of(self.state, alias.this), names, cte.this, outer, recursive=recursive)
            return self._body(node, outer)
        finally:
            self.ctes = visible

    def define(self, name: str, names: list[str], body: Node, outer: QueryScope | None, *, recursive: bool) -> None:
        while isinstance(body, exp.Subquery) and not body.args.get("with_"):
            body = body.this
        recursive = recursive or self.state.dialect.implicit_recursion
        if not (recursive and isinstance(body, exp.Union) and self._mentions(body.expression, name)):
            self.ctes[name] = self._derive(body, names, outer)
            return
        anchor = body.this
        while isinstance(anchor, exp.Union) and self._mentions(anchor.expression, name):
            anchor = anchor.this
        with self.apart():
            self.ctes[name] = self._derive(anchor, names, outer)
        # Columns may feed one another, a step further in each round.
        for _ in range(_MAX_RECURSION_ROUNDS):
            before, self.ctes[name] = self.ctes[name], self._derive(body, names, outer)
            if before == self.ctes[name]:
                break

    def _mentions(self, node: Node, name: str) -> bool:
        return any(not table.db and name_of(self.state, table.this) == name for table in node.find_all(exp.Table))

    def _derive(self, body: Node, names: list[str], outer: QueryScope | None) -> Derived:
        with self.apart() as reads:
            relation = self.query(body, outer)
        return Derived(renamed(relation, names, self.state.stored_columns) if names else relation, reads)

    def _body(self, node: Node, outer: QueryScope | None) -> Relation:
        if isinstance(node, exp.Select):
            return self._select(node, outer)
        if isinstance(node, exp.SetOperation):
            return self._set_operation(node, outer)
        if isinstance(node, exp.Subquery | exp.Paren) and not node.args.get("pivots"):
            return self.query(node.this, outer)
        if isinstance(node, exp.Subquery | exp.Table | exp.Values | exp.Unnest):
            return self.table(node, outer)
        if isinstance(node, exp.DML | exp.Command | exp.Pivot | exp.Merge):
            raise Problem("unsupported", f"{node.key.upper()} inside a query is not understood")
        return [OutputColumn("", self.sources(node, QueryScope(self.state, outer)))]

    def scope(self, node: Node, outer: QueryScope | None = None) -> QueryScope:
        """What a SELECT's FROM clause brings into view."""
        scope = QueryScope(self.state, outer)
        if clause := node.args.get("from_"):
            from_clause.add(self, clause.this, scope)
        from_clause.add_joins(self, node, scope)
        if match := node.args.get("match"):
            match_recognize(self, match, scope)
        return scope

    def _select(self, node: Node, outer: QueryScope | None) -> Relation:
        args = node.args
        if not node.expressions and self.state.dialect.family != "postgres":
            raise Problem("syntax", "a SELECT has no columns")
        scope = self.scope(node, outer)
        if args.get("connect"):
            scope.joined["level"] = CONSTANT
        if args.get("kind") == "VALUE" and len(node.expressions) == 1:
            relation = projections.value_table(self, node.expressions[0], scope)
        else:
            relation = projections.project(self, node.expressions, scope)
        if not self.state.dialect.lateral_aliases:
            self.shape(args.get("where"), scope)
        scope.aliases = projections.aliases(self, node.expressions, relation, scope)
        for key in _FILTERS if self.state.dialect.lateral_aliases else _FILTERS[1:]:
            self.shape(args.get(key), scope)
        if group := args.get("group"):
            self._group(group, node.expressions, relation, scope)
        if (distinct := args.get("distinct")) and distinct.args.get("on"):
            self.shape(distinct.args["on"], scope)
        self._read_orderings(node, scope)
        return relation

    def _group(self, group: Node, items: list[Node], relation: Relation, scope: QueryScope) -> None:
        self.shape(group, scope)
        positions = [whole_number(key.name) or 0 for key in group.expressions if key.is_number]
        if group.args.get("all"):
            positions = [at for at, item in enumerate(items, 1) if not item.find(exp.AggFunc)]
        if positions:
            expanded = self.state.expand(relation)
            for position in positions:
                if 0 < position == len(fields(expanded[:position])):
                    self.reads.indirect |= expanded[position - 1].sources

    def _read_orderings(self, node: Node, scope: QueryScope | None) -> None:
        """Order is no lineage, but a subquery in it is still read."""
        for key in _ORDERINGS:
            if (clause := node.args.get(key)) and (subquery := clause.find(exp.Select)):
                self.query(subquery, scope)

    def _set_operation(self, node: Node, outer: QueryScope | None) -> Relation:
        # A loop, as the chain may have thousands of links.
        chain = [node]
        while isinstance(first := chain[-1].this, exp.SetOperation) and not first.args.get("with_"):
            chain.append(first)
        schemas = self.state.stored_columns
        relation = self.query(first, outer)
        for link in reversed(chain):
            right = self.query(link.expression, outer)
            if isinstance(link, exp.Except):
                self.reads.indirect |= every_source(right, schemas)
            elif link.args.get("by_name"):
                relation = union_by_name(relation, right, schemas)
            else:
                relation = union(relation, right, schemas)
        self._read_orderings(node, outer)
        return relation
