"""Finds who depends on a table or a column, in the changed repositories and in the stored lineage."""

import re
from collections import defaultdict
from collections.abc import Mapping

from linemon.review.findings import Break
from linemon.review.losses import Loss
from linemon.review.trees import Account
from monitor.queries.graph import Graph
from monitor.queries.readers import recent_readers


class Impact:
    """`head` is read as if nothing were lost, so that each use of a lost column is traced."""

    def __init__(self, graph: Graph, base: Account, head: Account, exposures: Mapping[str, set[str]]) -> None:
        self._graph, self._exposures = graph, exposures
        # The repositories say what these use from now on, whatever they used before.
        self._declared = {one.lineage.target for one in (*base.feeding, *head.feeding)}
        self._declared -= {one.lineage.target for one in head.statements if one.lineage.unparsed}
        self._users: dict[tuple[str, str], set[str]] = defaultdict(set)
        for lineage, _, _ in head.feeding:
            for used in (*lineage.columns_read, *((table, "") for table in lineage.inputs)):
                self._users[used].add(lineage.target)

    def of(self, loss: Loss) -> Break | None:
        users = self._users_of(loss.table, loss.column)
        downstream, reached = set[str](), users
        while reached := {one for table in reached for one in self._users_of(table, "")} - downstream - users:
            downstream |= reached
        view, word = self._graph.view, re.compile(rf"\b{re.escape(loss.column)}\b", re.IGNORECASE)
        reads = [one for one in recent_readers(view, [loss.table], view.now) if not loss.column or word.search(one.sql)]
        affected = (loss.table, *users, *downstream)
        exposures = {name for table in affected for name in self._exposures.get(table, ())}
        if not (users or reads or (exposures and not loss.column)):
            return None
        return Break(
            name=f"{loss.table}.{loss.column}".rstrip("."),
            how=loss.how,
            file=loss.place.file,
            line=loss.place.line,
            used_by=sorted(users),
            downstream=sorted(downstream - {loss.table}),
            owners=sorted({self._graph[table].report.owner for table in affected} - {""}),
            readers=sorted({one.user or one.job or "a query" for one in reads}),
            exposures=sorted(exposures),
        )

    def _users_of(self, table: str, column: str) -> set[str]:
        stored = self._graph.possible_readers([table], by_column=bool(column))[table] - self._declared
        if column:
            claims = self._graph.column_claims(stored)
            stored = {
                name
                for name, own in claims.items()
                if (table, column) in own.indirect or any(source == (table, column) for source, _ in own.direct)
            }
        return (stored | self._users[table, column]) - {table}
