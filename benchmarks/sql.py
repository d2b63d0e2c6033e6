"""linemon's SQL lineage beside its peers', in one run: accuracy, cold speed, and a whole query log.

make bench-sql
"""

from __future__ import annotations

import argparse
import json
import os
import re
import runpy
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.sql_accuracy import (
    SHARED_CASES,
    Answer,
    Case,
    Edge,
    case_files,
    linemon_answer,
    load_cases,
    score,
    summary,
)
from collectors.processes import collect_garbage_seldom
from collectors.sql.engine import SqlEngine
from collectors.sql.model import Context, Script

PEER_SCRIPT = Path(__file__).with_name("sql_peers.py")
# The generated log ends on 31 January.
END_OF_LOG = "2025-01-31T01:00:00Z"

_TEMPORARY = re.compile(r"\b(?:temp(?:orary)?\s+(?:table|view)|cache\s+table)\s+(\w+)", re.IGNORECASE)
_USE = re.compile(r"^\s*use\s+(\w+)", re.IGNORECASE)


class Peers:
    def __init__(self, python: Path, folder: Path) -> None:
        self._python = python
        self._file = folder / "peer-input.jsonl"

    def run(self, peer: str, jobs: Iterable[dict[str, Any]]) -> Any:
        with self._file.open("w") as lines:
            lines.writelines(json.dumps(job) + "\n" for job in jobs)
        # -P keeps this folder's modules from hiding the peers' own.
        command: list[Path | str] = [self._python, "-P", PEER_SCRIPT, peer, self._file]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    def answers(self, peer: str, cases: list[Case]) -> dict[str, Answer]:
        """Peers get their scripts split, USE followed and temporary tables collapsed for them."""
        found = self.run(peer, map(_peer_job, cases))["answers"]
        return {case.id: _peer_answer(case, statements) for case, statements in zip(cases, found, strict=True)}


def _peer_job(case: Case) -> dict[str, Any]:
    script = Script(case.sql, Context(case.dialect))
    with SqlEngine(workers=0) as engine:
        statements = [case.sql[s.start : s.end] for s in engine.analyse(script, lambda _: None).statements]
    used = _USE.match(case.sql)
    return {
        "dialect": case.dialect,
        "default_schema": used[1] if used else case.default_schema,
        "schema": case.schema,
        "statements": [statement for statement in statements if not _USE.match(statement)],
    }


def _peer_answer(case: Case, statements: list[Any]) -> Answer:
    temporary = {f"{case.default_schema}.{name.lower()}" for name in _TEMPORARY.findall(case.sql)}

    def collapsed(part: int, depth: int) -> set[Edge]:
        def is_temporary(name: str) -> bool:
            return name.rsplit(".", depth)[0] in temporary

        edges = {(a.lower(), b.lower()) for found in filter(None, statements) for a, b in found[part]}
        for _ in temporary:
            edges |= {(a, d) for a, b in edges for c, d in edges if b == c and is_temporary(b)}
        return {edge for edge in edges if not any(map(is_temporary, edge))}

    return Answer(collapsed(0, depth=0), collapsed(1, depth=1), failed=None in statements)


def accuracy(peers: Peers) -> None:
    for path in case_files():
        cases = load_cases(path)
        print(f"\n{path.name}")
        print(summary("  linemon", score(cases, linemon_answer)))
        for peer in ("datahub", "openlineage", "sqllineage"):
            answers = peers.answers(peer, cases)
            print(summary(f"  {peer}", score(cases, lambda case: answers[case.id])))  # noqa: B023


def cold_speed(peers: Peers, generator: dict[str, Any]) -> float:
    """One statement of each template, with the tables' schemas, so that no cache helps."""
    import sqlglot

    rows = generator["generate"](20_000, 1, 500)
    by_job = {found[1]: row["sql"] for row in rows if (found := re.search(r"job=(job_\d+)", row["sql"]))}
    statements = list(by_job.values())
    schema = generator["make_schema"](1)
    columns = {table: tuple(names) for table, names in schema.items()}

    with SqlEngine(workers=0) as engine:
        engine.analyse(Script("SELECT 1", Context("spark")), columns.get)  # loads sqlglot, as the peer does first
        collect_garbage_seldom()
        start = time.process_time()
        for statement in statements:
            engine.analyse(Script(statement, Context("spark")), columns.get)
        ours = len(statements) / (time.process_time() - start)
    start = time.process_time()
    for statement in statements:
        sqlglot.parse(statement, "spark")
    bare = len(statements) / (time.process_time() - start)
    job = {"dialect": "spark", "default_schema": "default", "schema": schema, "statements": statements}
    theirs: float = len(statements) / peers.run("datahub", [job])["seconds"]

    print(f"\nCold, with columns: {len(statements)} statements, per CPU-second")
    print(f"  linemon                  {ours:8.1f}")
    print(f"  DataHub sqlglot_lineage  {theirs:8.1f}  linemon is {ours / theirs:.1f} times as fast")
    print(f"  a bare sqlglot parse     {bare:8.1f}  linemon is {ours / bare:.2f} times as fast")
    return ours / theirs


def whole_log(peers: Peers, generator: dict[str, Any], folder: Path, rows: int) -> float:
    for store in folder.glob("linemon.db*"):
        store.unlink()
    log = folder / "log.jsonl"
    with log.open("w") as lines:
        lines.writelines(json.dumps(row) + "\n" for row in generator["generate"](rows, 1, 500))
    config = folder / "linemon.toml"
    config.write_text('[[source]]\nname = "log"\ntype = "query-log"\npath = "log.jsonl"\ndialect = "spark"\n')
    # Started by a small process, as a child of this large one would inherit its peak memory.
    command = [sys.executable, "-m", "benchmarks.usage", "-m", "linemon", "--config", str(config), "--now", END_OF_LOG]
    used = json.loads(subprocess.run([*command, "collect"], check=True, stdout=subprocess.PIPE).stdout)
    ours: float = rows / used["cpu_seconds"]

    def jobs() -> Iterator[dict[str, Any]]:
        with log.open() as lines:
            for line in lines:
                statements = [json.loads(line)["sql"]]
                yield {"dialect": "hive", "default_schema": "default", "schema": None, "statements": statements}

    theirs: float = rows / peers.run("openlineage_parse_only", jobs())["seconds"]
    print(f"\nA log of {rows:,} rows, per CPU-second")
    print(f"  linemon collect, stored and reconciled  {ours:8,.0f}  largest process {used['peak_mb']:.0f} MB")
    print(f"  openlineage-sql, parsing alone          {theirs:8,.0f}  linemon is {ours / theirs:.2f} times as fast")
    return ours / theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, required=True, help="a Python that has benchmarks/peers.txt installed")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--pairs", type=int, default=5, help="how often each speed is measured")
    parser.add_argument("--only", choices=("accuracy", "cold", "log"))
    arguments = parser.parse_args()
    case_files()
    generator = runpy.run_path(os.fspath(SHARED_CASES / "make_query_log.py"))
    with TemporaryDirectory() as name:
        peers = Peers(arguments.peers, Path(name))
        if arguments.only in (None, "accuracy"):
            accuracy(peers)
        speeds = {
            "cold": partial(cold_speed, peers, generator),
            "log": partial(whole_log, peers, generator, Path(name), arguments.rows),
        }
        for title, measure in speeds.items():
            if arguments.only in (None, title):
                ratios = [measure() for _ in range(arguments.pairs)]
                print(f"\nThe median of {len(ratios)} pairs is {median(ratios):.2f}")


if __name__ == "__main__":
    main()
