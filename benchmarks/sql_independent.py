"""Score linemon's SQL lineage on the labels in sqllineage's test suite, which is read and never run.

python -m benchmarks.sql_independent [--misses] SQLLINEAGE_CHECKOUT
"""

from __future__ import annotations

import argparse
import ast
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.sql_accuracy import Case, linemon_answer, score
from collectors.sql.analyse import analyse_script
from collectors.sql.model import Context, Script

OUR_DIALECTS = {
    **{name: [name] for name in ("hive", "trino", "flink", "bigquery", "snowflake", "redshift", "postgres")},
    "athena": ["trino"],
    "sparksql": ["spark"],
    "databricks": ["spark"],
    "ansi": ["spark", "postgres", "snowflake"],
}


class Label(NamedTuple):
    place: str
    dialect: str
    sql: str
    expected: list[ast.expr]
    is_of_columns: bool


def labels(checkout: Path) -> Iterator[Label]:
    # Its labels for scripts, a folder deeper, leave out the tables between the first and the last.
    for path in sorted(checkout.glob("tests/sql/*/test_*.py")):
        for test in ast.parse(path.read_text()).body:
            if isinstance(test, ast.FunctionDef):
                # A test that computes its SQL or its dialect is left out.
                with suppress(ValueError):
                    yield from _labels_in(test, path.name)


def _labels_in(test: ast.FunctionDef, file: str) -> Iterator[Label]:
    """Those that need no schemas."""
    values = {
        ast.literal_eval(mark.args[0]): ast.literal_eval(mark.args[1])
        for mark in test.decorator_list
        if isinstance(mark, ast.Call) and len(mark.args) == 2
    }

    def each(node: ast.expr) -> list[str]:
        return list(values.get(node.id, ())) if isinstance(node, ast.Name) else [ast.literal_eval(node)]

    for step in test.body:
        match step:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                values[name] = each(value)
            case ast.Expr(value=ast.Call(func=ast.Name(id=name), args=[sql, *expected], keywords=keywords)):
                named = {keyword.arg: keyword.value for keyword in keywords}
                if not name.endswith("_lineage_equal") or "metadata_provider" in named:
                    continue
                theirs = each(named.get("dialect", ast.Constant("ansi")))
                ours = dict.fromkeys(own for dialect in theirs for own in OUR_DIALECTS.get(dialect, ()))
                expected = expected or [
                    named.get(key, ast.Constant(None)) for key in ("source_tables", "target_tables")
                ]
                for dialect in ours:
                    yield from (
                        Label(f"{file}:{step.lineno}", dialect, text, expected, "column" in name) for text in each(sql)
                    )


def _qualified(table: str) -> str:
    name = table.lower().replace("`", "").replace('"', "")
    return name if "." in name else f"default.{name}"


def expected_tables(label: Label) -> list[set[str]]:
    """Those read, and those written."""
    read, written, *_ = [*map(ast.literal_eval, label.expected[:2]), None, None]
    return [set(map(_qualified, names or ())) for names in (read, written)]


def found_tables(label: Label) -> tuple[list[set[str]], bool]:
    """The same, and whether a statement failed."""
    statements = analyse_script(Script(label.sql, Context(label.dialect)), lambda _: None)
    writes = [write.lineage for statement in statements for write in statement.writes]
    read = {name for write in writes for name in write.inputs}
    read |= {own.name for statement in statements for own in statement.reads}
    written = {write.target for write in writes if write.kind not in ("drop", "alter")}
    return [set(map(str.lower, read)), set(map(str.lower, written))], any(own.error for own in statements)


def column_case(label: Label) -> Case:
    """Raises ValueError if a column is a star or has no table: linemon leaves such columns out by design."""

    def column(node: ast.AST) -> str:
        name, table = map(ast.literal_eval, node.args if isinstance(node, ast.Call) else ())
        if name == "*" or not table:
            raise ValueError(name)
        return f"{_qualified(table)}.{name.lower()}"

    pairs = [node.elts for node in ast.walk(label.expected[0]) if isinstance(node, ast.Tuple)]
    edges = {(column(source), column(target)) for source, target in pairs}
    return Case(f"{label.place} {label.dialect}", label.dialect, label.sql, set(), edges)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--misses", action="store_true", help="list the cases whose tables differ")
    arguments = parser.parse_args()
    column_cases, tried, equal, silent = [], 0, 0, 0
    for label in labels(arguments.checkout):
        try:
            if label.is_of_columns:
                column_cases.append(column_case(label))
                continue
            expected = expected_tables(label)
        except ValueError:
            continue
        found, failed = found_tables(label)
        tried += 1
        equal += found == expected
        silent += found != expected and not failed
        if arguments.misses and found != expected:
            print(f"  {label.place} {label.dialect}: {label.sql!r} gives {found}, labelled {expected}")
    if not tried:
        parser.error(f"{arguments.checkout} holds none of sqllineage's tests")
    print(f"tables: {equal} of {tried} equal ({equal / tried:.1%}); {silent} differ with no failure reported")
    print(f"columns: F1 {score(column_cases, linemon_answer).f1:.3f} on {len(column_cases)} cases")


if __name__ == "__main__":
    main()
