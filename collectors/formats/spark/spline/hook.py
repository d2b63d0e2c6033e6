"""The Spline agent's messages. A plan says what a statement does, and each of its events is one run."""

import re
from collections.abc import Iterable, Iterator
from typing import ClassVar

import msgspec
from msgspec import Raw, Struct

from collectors.formats.spark.spline.messages import Event, Plan, version_problem
from collectors.formats.spark.spline.plan import PlanSummary, summarise
from collectors.framing.json_messages import facts_or_failure, rejection
from collectors.model.facts import Basis, Fact, Failure, Kind, Method, Observation, Skip, Status, Write
from collectors.model.format import Advice, Capability, Format, Framing, NoOptions
from collectors.model.records import BadRecord, Record
from collectors.model.times import MINUTE

# The agent sends a plan again before each run, so only recent ones are needed. In bytes of JSON.
MOST_PLAN_BYTES = 2**20
MOST_WAITING_BYTES = 4 * 2**20

_VERSION_HEADER = "absa-spline-api-version"
_CONSOLE_HEADING = re.compile(r"Execution(?:Plan|Event) \(apiVersion: ([^)]{0,40})\):\s*$")
_KEYS = ("operations", "planId", "executionPlan")

_PLAN = Skip("a plan, which counts once for each of its events")
_FAILED_RUN = Skip("a failed run whose plan has not arrived")
_COMMENT = Skip("a comment or a heading")

_decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_plan = msgspec.json.Decoder(Plan, strict=False).decode
_decode_event = msgspec.json.Decoder(Event, strict=False).decode


class _Kept(Struct, array_like=True):
    summary: PlanSummary
    size: int
    has_run: bool = False


class _Waiting(Struct, array_like=True):
    """An event that came before its plan."""

    plan_id: str
    text: str
    where: str
    at: int
    # This is empty if the run failed.
    run_id: str
    is_reported: bool = False

    def report(self) -> Iterator[Failure | Skip]:
        if self.is_reported:
            return
        self.is_reported = True
        if not self.run_id:
            yield _FAILED_RUN
        else:
            message = "an event's plan has not arrived; over Kafka, it may be larger than the broker allows"
            yield Failure(
                raw=self.text, where=self.where, error="missing_plan", message=message, at=self.at, run_id=self.run_id
            )


class State(Struct, omit_defaults=True):
    # Both are oldest first.
    plans: dict[str, _Kept] = {}
    waiting: list[_Waiting] = []
    plan_bytes: int = 0
    waiting_bytes: int = 0

    def keep(self, plan_id: str, summary: PlanSummary) -> None:
        if earlier := self.plans.pop(plan_id, None):
            self.plan_bytes -= earlier.size
        size = len(msgspec.json.encode(summary))
        while self.plans and self.plan_bytes + size > MOST_PLAN_BYTES:
            self.plan_bytes -= self.plans.pop(self._least_needed()).size
        self.plans[plan_id] = _Kept(summary, size)
        self.plan_bytes += size

    def use(self, plan_id: str) -> PlanSummary:
        kept = self.plans[plan_id] = self.plans.pop(plan_id)
        kept.has_run = True
        return kept.summary

    def hold(self, event: _Waiting) -> Iterator[Failure | Skip]:
        self.waiting.append(event)
        self.waiting_bytes += len(event.text)
        while self.waiting and self.waiting_bytes > MOST_WAITING_BYTES:
            oldest = self.waiting.pop(0)
            self.waiting_bytes -= len(oldest.text)
            yield from oldest.report()

    def release(self, plan_id: str) -> list[_Waiting]:
        released = [event for event in self.waiting if event.plan_id == plan_id]
        if released:
            self.waiting = [event for event in self.waiting if event.plan_id != plan_id]
            self.waiting_bytes = sum(len(event.text) for event in self.waiting)
        return released

    def _least_needed(self) -> str:
        """Picks the plan to forget.

        Among the older half, one that has had an event goes before one that still awaits it.
        """
        older = zip(range(len(self.plans) // 2 + 1), self.plans.items(), strict=False)
        return next((id for _, (id, kept) in older if kept.has_run), next(iter(self.plans)))


class Spline(Format[NoOptions, State]):
    method = Method.HOOK
    advice: ClassVar = {"": Advice("Spline's listener in `spark.sql.queryExecutionListeners`")}
    capability = Capability(
        engine="spark", kinds=frozenset({Kind.INSERT, Kind.CTAS, Kind.DATAFRAME}), failed_runs=True, settle=5 * MINUTE
    )
    default_dialect = "spark"
    state_type = State
    framing = Framing.JSON
    file_patterns = ("*.json", "*.json.*", "*.jsonl", "*.jsonl.*", "*.ndjson", "*.ndjson.*", "_LINEAGE")

    def decode(self, record: Record, state: State) -> Iterable[Fact]:
        return facts_or_failure(record, "a Spline plan or event", lambda: self._read(record, state))

    def pause(self, state: State) -> Iterable[Fact]:
        """Nothing may ever follow, so the events are reported now. A late plan still completes them."""
        return [fact for event in state.waiting for fact in event.report()]

    def reject(self, head: str) -> str | None:
        return rejection(head, _KEYS, "Spline plan or event")

    def stream_of(self, path: str) -> str:
        """A plan and its events may be in different files."""
        return "spline"

    def _read(self, record: Record, state: State) -> Iterator[Fact]:
        text = record.text
        heading = None if text.startswith("{") else _CONSOLE_HEADING.search(text)
        version = heading[1] if heading else (record.row or {}).get(_VERSION_HEADER)
        if version and (problem := version_problem(version)):
            raise BadRecord("unknown_version", problem)
        if heading or text.startswith("#"):
            yield _COMMENT
            return
        fields = _decode_fields(text)
        if "operations" in fields:
            yield from self._plan(_decode_plan(text), state)
        elif "planId" in fields:
            yield from _event(text, record.where, state)
        elif "executionPlan" in fields and "executionEvent" in fields:
            yield from self._plan(_decode_plan(fields["executionPlan"]), state)
            yield from _event(bytes(fields["executionEvent"]).decode(), record.where, state)
        else:
            raise BadRecord("invalid_event", "not a Spline plan or event: it has neither operations nor a planId")

    def _plan(self, plan: Plan, state: State) -> Iterator[Fact]:
        if not plan.id:
            raise BadRecord("invalid_event", "the plan has no id, so no event can name it")
        plan_id = plan.id.lower()
        state.keep(plan_id, summarise(plan, self.settings.default_schema))
        yield _PLAN
        for event in state.release(plan_id):
            yield from _event(event.text, event.where, state)


def _event(text: str, where: str, state: State) -> Iterator[Fact]:
    event = _decode_event(text)
    plan_id = event.plan_id.lower()
    extra = event.extra or {}
    application = str(extra.get("appId") or "")
    run_id = f"{application}/{plan_id}@{event.timestamp}"
    if plan_id not in state.plans:
        yield from state.hold(_Waiting(plan_id, text, where, event.timestamp, run_id if event.error is None else ""))
        return
    plan = state.use(plan_id)
    nanoseconds = event.duration_ns or extra.get("durationNs")
    duration = min(max(nanoseconds // 10**6, 0), event.timestamp) if isinstance(nanoseconds, int) else None
    yield Observation(
        raw=f'{{"executionEvent":{text},"executionPlan":{plan.evidence}}}',
        where=where,
        basis=Basis.HOOK,
        status=Status.SUCCEEDED if event.error is None else Status.FAILED,
        run_id=run_id,
        engine=plan.engine,
        job=plan.job,
        job_run=application,
        user=str(extra.get("user") or ""),
        started_at=None if duration is None else event.timestamp - duration,
        ended_at=event.timestamp,
        writes=(Write(plan.lineage),) if plan.lineage else (),
        reads=plan.reads,
        locations=plan.locations,
    )
