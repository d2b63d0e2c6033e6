"""Score linemon's SQL lineage on labelled cases.

python benchmarks/sql_accuracy.py [--misses] CASES.jsonl...
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec

from collectors.model.names import is_path
from collectors.sql.analyse import analyse_script
from collectors.sql.model import Context, Script

Edge = tuple[str, str]
SHARED_CASES = Path(__file__).resolve().parents[2] / "shared" / "sql-cases"


class Case(msgspec.Struct):
    id: str
    dialect: str
    sql: str
    tables: set[Edge]
    columns: set[Edge] | None = None
    default_schema: str = "default"
    schema: dict[str, tuple[str, ...]] | None = None
    optional_columns: set[Edge] = set()
    unscored_columns: set[str] = set()


class Answer(msgspec.Struct):
    tables: set[Edge] = set()
    columns: set[Edge] = set()
    failed: bool = False


class Score(msgspec.Struct):
    cases: int = 0
    exact_tables: int = 0
    failed: int = 0
    silently_wrong_tables: int = 0
    silently_wrong: int = 0
    right_columns: int = 0
    extra_columns: int = 0
    missed_columns: int = 0
    # For each case that was not exactly right: its extra edges and its missed ones.
    misses: dict[str, tuple[set[Edge], set[Edge]]] = {}

    @property
    def precision(self) -> float:
        return self.right_columns / max(self.right_columns + self.extra_columns, 1)

    @property
    def recall(self) -> float:
        return self.right_columns / max(self.right_columns + self.missed_columns, 1)

    @property
    def f1(self) -> float:
        return 2 * self.right_columns / max(2 * self.right_columns + self.extra_columns + self.missed_columns, 1)


def load_cases(path: Path) -> list[Case]:
    return msgspec.json.Decoder(Case).decode_lines(path.read_bytes())


def linemon_answer(case: Case) -> Answer:
    script = Script(case.sql, Context(case.dialect, default_schema=case.default_schema))
    answer = Answer()
    for statement in analyse_script(script, (case.schema or {}).get):
        answer.failed |= statement.error is not None
        for lineage in (write.lineage for write in statement.writes if not write.lineage.temporary):
            target = lineage.target
            answer.tables |= {(source, target) for source in lineage.inputs}
            answer.columns |= {
                (f"{table}.{column}", f"{target}.{origin.column}")
                for origin in lineage.columns
                for table, column in origin.sources
            }
    return answer


def score(cases: Iterable[Case], answer_to: Callable[[Case], Answer]) -> Score:
    total = Score()
    for case in cases:
        answer = answer_to(case)
        tables = _scored(answer.tables, lambda name: name)
        columns: set[Edge] = set()
        expected = case.columns or set()
        if case.columns is not None:
            columns = _scored(answer.columns, lambda name: name.rpartition(".")[0])
            columns = {edge for edge in columns - case.optional_columns if edge[1] not in case.unscored_columns}
            expected = {edge for edge in expected if edge[1] not in case.unscored_columns}
        exact = tables == case.tables
        total.cases += 1
        total.exact_tables += exact
        total.failed += answer.failed
        total.silently_wrong_tables += not exact and not answer.failed
        total.silently_wrong += not (exact and columns == expected) and not answer.failed
        total.right_columns += len(columns & expected)
        total.extra_columns += len(columns - expected)
        total.missed_columns += len(expected - columns)
        if not exact or columns != expected or answer.failed:
            found, wanted = tables | columns, case.tables | expected
            total.misses[case.id] = (found - wanted, wanted - found)
    return total


def _scored(edges: set[Edge], table_of: Callable[[str], str]) -> set[Edge]:
    """In lower case, without self-edges and file paths."""
    lowered = {(source.lower(), target.lower()) for source, target in edges}
    return {edge for edge in lowered if table_of(edge[0]) != table_of(edge[1]) and not any(map(is_path, edge))}


def summary(name: str, result: Score) -> str:
    cases = max(result.cases, 1)
    return (
        f"{name}: {result.cases} cases, tables exact {result.exact_tables / cases:.1%}, "
        f"column P {result.precision:.3f} R {result.recall:.3f} F1 {result.f1:.3f}, "
        f"failed {result.failed / cases:.1%}, "
        f"silently wrong tables {result.silently_wrong_tables / cases:.1%}, "
        f"any {result.silently_wrong / cases:.1%}"
    )


def case_files() -> list[Path]:
    if not (found := sorted(SHARED_CASES.glob("*.jsonl"))):
        raise SystemExit(f"nothing was measured: the labelled SQL is not in {SHARED_CASES}")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="default: all in ../shared/sql-cases")
    parser.add_argument("--misses", action="store_true", help="list the cases that are not exactly right")
    arguments = parser.parse_args()
    for path in arguments.files or case_files():
        result = score(load_cases(path), linemon_answer)
        print(summary(path.name, result))
        for name, (extra, missed) in result.misses.items() if arguments.misses else ():
            print(f"  {name}: extra {sorted(extra)}, missed {sorted(missed)}")


if __name__ == "__main__":
    main()
