"""dbt's run_results.json, and the little of the manifest that it needs."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct, field

from collectors.formats.dbt.artifacts import Artifact, Manifest
from collectors.formats.dbt.project import dialect_of_adapter
from collectors.formats.dbt.scripts import parts_of
from collectors.model.facts import Basis, Fact, Kind, Lineage, Observation, Skip, Sql, Status, Write
from collectors.model.format import Settings
from collectors.model.records import BadRecord
from collectors.model.times import parse_time
from collectors.secrets import excerpt

_STATUSES = {
    **dict.fromkeys(("success", "partial success", "pass", "warn", "fail"), Status.SUCCEEDED),
    **dict.fromkeys(("error", "runtime error"), Status.FAILED),
}
_NOT_RUN = ("skipped", "no-op", "reused")
# The others only compile, or clone.
_COMMANDS_THAT_RUN = ("run", "build", "seed", "snapshot", "test", "retry")
_TABLE_MAKERS = ("model", "seed", "snapshot")


class _Timing(Struct):
    started_at: str | None = None
    completed_at: str | None = None


class _Response(Struct):
    code: str | None = None


class _Result(Struct):
    unique_id: str
    status: str
    timing: list[_Timing] = []
    adapter_response: _Response = field(default_factory=_Response)
    message: str | int | None = None
    # dbt writes this from version 1.7 on.
    compiled_code: str | None = None
    relation_name: str | None = None


class _Arguments(Struct):
    which: str = "run"


class RunResults(Artifact):
    kind = "run-results"
    # These are the schema versions from dbt 1.0 on.
    versions = range(4, 7)
    results: list[_Result]
    args: _Arguments = field(default_factory=_Arguments)


class Built(Struct, array_like=True):
    relation: str
    is_view: bool


class Project(Struct, omit_defaults=True):
    """What is kept of a manifest."""

    dialect: str = ""
    nodes: dict[str, Built] = {}

    @classmethod
    def of(cls, manifest: Manifest) -> Project:
        nodes = {
            unique_id: Built(
                node.relation_name or ".".join(filter(None, (node.database, node.schema, node.alias or node.name))),
                node.is_view,
            )
            for unique_id, node in manifest.nodes.items()
            if node.resource_type in _TABLE_MAKERS and node.config.materialized != "ephemeral"
        }
        return cls(dialect_of_adapter(manifest.metadata.adapter_type or ""), nodes)


def node_run(invocation: str, unique_id: str, evidence: str, where: str) -> Observation:
    """The start of one node's observation, which its log and its results must agree on in order to merge."""
    return Observation(
        raw=f"-- {unique_id} in invocation {invocation}\n{evidence}",
        where=where,
        run_id=f"{invocation} {unique_id}" if invocation else "",
        producer=unique_id.partition(".")[2].partition(".")[0],
        job=unique_id,
        job_run=invocation,
    )


def own_write(unique_id: str, table: str, is_view: bool) -> Write:
    """What a node's success shows without its SQL."""
    return Write(Lineage(table, Kind.LOAD if unique_id.startswith("seed.") else Kind.VIEW if is_view else Kind.INSERT))


def result_facts(results: RunResults, project: Project, settings: Settings, where: str) -> Iterator[Fact]:
    """Raises BadRecord."""
    if results.args.which not in _COMMANDS_THAT_RUN:
        yield Skip("results of a command that builds nothing")
        return
    dialect = project.dialect or settings.dialect
    relations = (result.relation_name for result in results.results if result.relation_name)
    usual = parts_of(next(relations, ""), dialect)
    catalog = usual[0] if len(usual) == 3 else ""
    for result in results.results:
        if result.status in _NOT_RUN:
            yield Skip("node that did not run")
        elif result.status not in _STATUSES:
            raise BadRecord("unknown_status", f'the status "{excerpt(result.status, 60)}" is not a known one')
        else:
            observation = _observation(result, results.metadata.invocation_id or "", where)
            yield _with_lineage(observation, result, project, Sql("", dialect=dialect, default_catalog=catalog))


def _observation(result: _Result, invocation: str, where: str) -> Observation:
    evidence = f"-- {result.status}: {result.message or ''}\n{result.compiled_code or ''}"
    observation = node_run(invocation, result.unique_id, evidence, where)
    observation.status = _STATUSES[result.status]
    try:
        times = [parse_time(time) for step in result.timing for time in (step.started_at, step.completed_at) if time]
    except ValueError as error:
        raise BadRecord("invalid_time", f"a node's timing is not an ISO 8601 time: {error}") from None
    observation.started_at, observation.ended_at = min(times, default=None), max(times, default=None)
    return observation


def _with_lineage(observation: Observation, result: _Result, project: Project, context: Sql) -> Fact:
    unique_id, code, dialect = result.unique_id, (result.compiled_code or "").strip(), context.dialect
    if observation.status is Status.FAILED:
        return observation
    if unique_id.partition(".")[0] not in _TABLE_MAKERS:
        if code and not unique_id.startswith("unit_test."):
            observation.sql = Sql(code, dialect=dialect, default_catalog=context.default_catalog)
        return observation
    built = project.nodes.get(unique_id)
    relation = result.relation_name or (built.relation if built else "")
    if not relation:
        return Skip("node whose table only the manifest names")
    said = f"{result.adapter_response.code} {result.message}".upper()
    is_view = built.is_view if built else "CREATE VIEW" in said
    parts = parts_of(relation, dialect)
    observation.writes = (own_write(unique_id, ".".join(parts), is_view),)
    if unique_id.startswith("seed."):
        observation.basis = Basis.EXECUTED
    elif code and "def model(" not in code:
        text = f"CREATE {'VIEW' if is_view else 'TABLE'} {relation} AS {code}"
        observation.sql = Sql(text, dialect=dialect, default_catalog=parts[0] if len(parts) == 3 else "")
    return observation
