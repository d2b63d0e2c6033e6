"""The names under which columns are exported."""

from collections import Counter

from collectors.sql.text.literals import without_expression


class ColumnNames:
    """Serves one export, in which a column has the same name wherever it appears."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, str], str] = {}
        self._counts: Counter[tuple[str, str]] = Counter()

    def of(self, table: str, column: str) -> str:
        """A name that is an expression loses its values. If several become alike, the later ones are numbered."""
        shown = without_expression(column)
        if shown == column:
            return column
        key, alike = (table, column.lower()), (table, shown.lower())
        if key not in self._names:
            self._counts[alike] += 1
            self._names[key] = shown if self._counts[alike] == 1 else f"{shown} {self._counts[alike]}"
        return self._names[key]
