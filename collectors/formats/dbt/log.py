"""Follows the nodes of one dbt invocation through its log, whose threads interleave."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct

from collectors.formats.dbt.artifacts import VIEW_MATERIALIZATIONS
from collectors.formats.dbt.project import dialect_of_adapter
from collectors.formats.dbt.run_results import node_run, own_write
from collectors.formats.dbt.scripts import collapsed, parts_of, statements_in, targets_of
from collectors.model.facts import Basis, Fact, Observation, Skip, Sql, Status

_ADAPTER = re.compile(r"Registered adapter: (\w+)=|Using (\w+) connection ")
_BEGAN = re.compile(r"Began running node (\S+)")
_STATEMENT = re.compile(r"On (\S+): (.*)", re.DOTALL)
_HOOK_BEGAN = re.compile(r"\d+ of \d+ START hook: ([^.\s]+)\.(on-run-\w+)\.(\d+)")
_RESULT = re.compile(r"\d+ of \d+ (OK|SUCCESS|PARTIAL SUCCESS|PASS|WARN|FAIL|ERROR|SKIP|NO-OP|REUSED)\b(.*)")
_BUILT = re.compile(r"\b(?:(?P<materialized>\w++) model|seed file|snapshotted) (?P<relation>[^\s.]+(?:\.[^\s.]+)+)")
_NOT_RUN = ("SKIP", "NO-OP", "REUSED")

OTHER_LINE = Skip("line about no node")


class DbtLogEntry(NamedTuple):
    """One event of either log format."""

    at: int
    thread: str
    message: str
    where: str
    # Only the JSON log has these.
    unique_id: str = ""
    relation: str = ""


class LoggedNode(Struct, omit_defaults=True):
    unique_id: str
    started_at: int
    statements: list[str] = []


class Invocation(Struct, omit_defaults=True):
    id: str = ""
    dialect: str = ""
    # A name without a catalog is in that of the models so far.
    catalog: str = ""
    # This holds the node that each thread is working on.
    nodes: dict[str, LoggedNode] = {}
    # By thread: what `run-operation` has sent, until the log says that it went well.
    loose: dict[str, LoggedNode] = {}

    def read(self, entry: DbtLogEntry, default_dialect: str) -> Iterator[Fact]:
        message, thread = entry.message, entry.thread
        dialect = self.dialect or default_dialect
        if found := _STATEMENT.match(message):
            self._note_statement(entry, found[1], found[2], dialect)
        elif found := _BEGAN.match(message):
            self.nodes[thread] = LoggedNode(found[1], entry.at)
        elif found := _HOOK_BEGAN.match(message):
            self.nodes[thread] = LoggedNode(f"operation.{found[1]}.{'-'.join(found.groups())}", entry.at)
        elif found := _RESULT.match(message):
            node = self.nodes.pop(thread, None) or LoggedNode(entry.unique_id, entry.at)
            yield self._ended(node, entry, found[1], dialect)
        elif message.startswith("Finished running node "):
            # If no result came before this line, the node was only compiled.
            self.nodes.pop(thread, None)
        elif message.startswith("SQL status: ") and thread in self.loose:
            yield self._ended(self.loose.pop(thread), entry, "OK", dialect)
        else:
            if found := _ADAPTER.match(message):
                self.dialect = dialect_of_adapter(found[1] or found[2])
            yield OTHER_LINE

    def _note_statement(self, entry: DbtLogEntry, connection: str, text: str, dialect: str) -> None:
        # A microbatch's statements come from other threads, on a connection named after the node.
        named = (node for node in self.nodes.values() if node.unique_id == connection)
        node = next(named, None) or self.nodes.get(entry.thread)
        self.loose.pop(entry.thread, None)
        if node is None:
            if statements := statements_in(text, dialect, with_reads=False):
                self.loose[entry.thread] = LoggedNode("", entry.at, statements)
        elif not node.unique_id.startswith("unit_test."):
            statements = statements_in(text, dialect, with_reads=node.unique_id.startswith("test."))
            if node.unique_id.startswith("seed."):
                # The log cuts a seed's rows short, and its target is all that counts.
                statements = [_without_rows(statement) for statement in statements]
            node.statements += statements

    def _ended(self, node: LoggedNode, entry: DbtLogEntry, outcome: str, dialect: str) -> Fact:
        if outcome in _NOT_RUN:
            return Skip("node that did not run")
        script = collapsed(node.statements)
        built = _BUILT.search(entry.message)
        table = self._table(entry, built["relation"], script, dialect) if built else ""
        unique_id = node.unique_id or (
            f"{'seed' if 'seed file' in entry.message else 'model'}..{table}" if table else ""
        )
        if unique_id.startswith("seed."):
            script = [one for one in script if [".".join(parts_of(t, dialect)) for t in targets_of([one])] != [table]]
        text = ";\n".join(f"{statement}\n" if "--" in statement else statement for statement in script)
        evidence = ";\n".join([f"-- {entry.message}", *node.statements])
        observation = node_run(self.id, unique_id, evidence, entry.where)
        if not unique_id:
            observation.run_id = ""
        observation.started_at, observation.ended_at = node.started_at, entry.at
        if outcome == "ERROR":
            observation.status = Status.FAILED
            return observation
        if text:
            observation.sql = Sql(text, dialect=dialect, default_catalog=self.catalog)
        if built:
            _add_own_write(observation, table, is_view=built["materialized"] in VIEW_MATERIALIZATIONS)
        return observation

    def _table(self, entry: DbtLogEntry, shown: str, script: list[str], dialect: str) -> str:
        """The result line leaves out the usual catalog, which the SQL has."""
        spellings = (".".join(parts_of(name, dialect)) for name in (entry.relation, *targets_of(script)) if name)
        shown = shown.lower()
        table = next((name for name in spellings if f".{name.lower()}".endswith(f".{shown}")), None)
        if table is None:
            return f"{self.catalog}.{shown}" if self.catalog and shown.count(".") == 1 else shown
        if table.count(".") == 2:
            self.catalog = table.partition(".")[0]
        return table


def _without_rows(statement: str) -> str:
    return re.split(r"(?i)\bvalues\s*\(\s*[%?]", statement, maxsplit=1)[0]


def _add_own_write(observation: Observation, table: str, is_view: bool) -> None:
    """Adds the node's write where the log has no SQL for it: at info level, and for seeds and Python models."""
    observation.writes = (own_write(observation.job, table, is_view),)
    if observation.job.startswith("seed."):
        observation.basis = Basis.EXECUTED
