"""The logs of Flink's JobManagers and TaskManagers, and the compiled plans beside them."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from collectors.formats.common.json_documents import Documents, file_of
from collectors.formats.flink.jobs import Commit, FlinkJob, Jobs
from collectors.formats.flink.plans import read_plan, table_name
from collectors.model.facts import Fact, Failure, Kind, Method, Skip
from collectors.model.format import Capability, Format, NoOptions
from collectors.model.names import printed_partition
from collectors.model.records import BadRecord, Record
from collectors.model.times import SECOND, parse_time

_TIME = re.compile(r"\[?(\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?)")
_ID = r"(?P<id>[0-9a-f]{32})"
# These take only the first place at which they could begin, as trying each takes a long line's length squared.
_SUBMITTED = re.compile(rf"(?>.*?(?:Submitting|Initializing) job )'?(?P<name>.+?)'? \({_ID}\)")
_SWITCHED = re.compile(rf"(?>.*?\bJob )(?P<name>.+?) \({_ID}\) switched from state \w+ to (?P<state>[A-Z]+)\.")
_TASK = re.compile(r"(?>.*? - )(?P<chain>.+) \(\d+/\d+\) \((?:(?P<graph>[0-9a-f]{32})_)?\w+\) switched from CREATED to")
_COMMIT = re.compile(r"(?>.*?Partition \{)(?>(?P<values>.*)\} of table )(?P<table>.+) is ready to be committed")
_CUT_OFF = re.compile(r".*?Submitting job |(?>.*?\bJob ).* switched from state |(?>.*?Partition \{).*\} of table ")
_CHECKPOINT = re.compile(rf"Completed checkpoint \d+ for job {_ID}")
_OPERATOR = re.compile(r"(Source: )?(?<![\w$.-])([\w$.-]++)\[(\d+)\]")
_TELLING = re.compile(r"Submitting job |Initializing job | switched from |Completed checkpoint |Partition \{")
_FLINK = re.compile(r"flink|\bo\.a\.f\.", re.IGNORECASE)
_ENDS = ("FINISHED", "FAILED", "CANCELED")
# Jobs that start this close together cannot be told apart by their first tasks.
_TOGETHER = 5 * SECOND
_WAITING_AT_MOST = 5000

_OTHER_LINE = Skip("line about no job's tables")


class State(Struct, omit_defaults=True):
    jobs: Jobs = field(default_factory=Jobs)
    documents: Documents = field(default_factory=Documents)


class FlinkLog(Format[NoOptions, State]):
    method = Method.LOG
    capability = Capability(engine="flink", kinds=frozenset({Kind.INSERT, Kind.CTAS}), columns=False, failed_runs=True)
    default_dialect = "flink"
    state_type = State
    file_patterns = ("*.log", "*.log.*", "*.json")

    def stream_of(self, path: str) -> str:
        """A job's plan, its state and its partitions are in different files."""
        return "cluster"

    def reject(self, head: str) -> str | None:
        first = head.lstrip("\ufeff").partition("\n")[0].strip()
        if first == "{" or '"flinkVersion"' in first:
            return None
        if first.startswith(("{", '["', "[{")):
            return "it is JSON but no compiled plan; logs must be in Flink's text layout"
        if not _FLINK.search(head):
            return "it has no line from Flink"
        return None if _TIME.search(head) else "its lines do not start with a date and time"

    def decode(self, record: Record, state: State) -> Iterator[Fact]:
        if state.documents.takes(record):
            yield from _plans(state.documents.add(record), state.jobs)
            return
        yield from _plans(state.documents.close(), state.jobs)
        if record.text.startswith('{"flinkVersion"'):
            yield from _plans([record], state.jobs)
        elif _TELLING.search(record.text) and (time := _TIME.match(record.text)):
            try:
                at = parse_time(time[1], self.settings.timezone)
            except ValueError:
                yield Failure(raw=record.text, where=record.where, error="invalid_time", message="no such time exists")
                return
            yield from _note(record, at, state.jobs)
            if len(state.jobs.reports) + len(state.jobs.commits) > _WAITING_AT_MOST:
                yield from state.jobs.flush()
        else:
            yield _OTHER_LINE

    def pause(self, state: State) -> Iterator[Fact]:
        yield from _plans(state.documents.close(), state.jobs)
        yield from state.jobs.flush()


def _plans(documents: Iterable[Record | Failure], jobs: Jobs) -> Iterator[Fact]:
    for document in documents:
        if isinstance(document, Failure):
            yield document
        elif '"flinkVersion"' not in document.text:
            yield Skip("JSON file that is no compiled plan")
        else:
            try:
                jobs.plans[file_of(document.where)] = read_plan(document.text)
                yield Skip("compiled plan, kept for its job")
            except BadRecord as bad:
                yield bad.failure(document)


def _note(record: Record, at: int, jobs: Jobs) -> Iterator[Fact]:
    line, where = record.text, record.where
    if found := _SUBMITTED.match(line):
        jobs.jobs.setdefault(found["id"], FlinkJob(found["name"], at, line))
    elif found := _SWITCHED.match(line):
        jobs.jobs.setdefault(found["id"], FlinkJob(found["name"], at, line))
        if found["state"] in _ENDS:
            jobs.ended(found["id"], found["state"], at, line, where)
    elif found := _CHECKPOINT.search(line):
        if found["id"] in jobs.jobs:
            jobs.checkpointed(found["id"], at, line, where)
        else:
            yield Skip("checkpoint of a job that began before the log")
    elif found := _COMMIT.match(line):
        if partition := printed_partition(found["values"]):
            jobs.commits.append(Commit(table_name(found["table"]), partition, at, line, where))
    elif found := _TASK.match(line):
        _note_task(found["chain"], found["graph"] or "", jobs)
    elif _CUT_OFF.match(line):
        yield Failure(raw=line, where=where, error="cut_off", message="a line about a job is cut off", at=at)
    else:
        yield _OTHER_LINE


def _note_task(chain: str, graph: str, jobs: Jobs) -> None:
    """A task's line has no job id. Its job is the one that has just started, or the one with the same graph."""
    running = [job for job in jobs.jobs.values() if not job.has_ended]
    if graph:
        running = [job for job in running if job.graph == graph] or [job for job in running if not job.graph]
        if len(running) > 1:
            running = [job for job in running if job.started_at > running[-1].started_at - _TOGETHER]
    else:
        running = running[-1:]
    if len(running) != 1:
        return
    (job,) = running
    job.graph = graph
    found = list(_OPERATOR.finditer(chain))
    sinks = {one[2] for one in found if chain.endswith("Sink: ", 0, one.start(2))}
    # A sink's own steps are named like `t[3]: Writer`.
    steps = {one[3] for one in found if chain.startswith(": ", one.end())}
    for is_source, name, number in (one.groups() for one in found):
        if is_source:
            job.sources[number] = name.lower()
        elif number not in steps and name not in sinks:
            job.operators[number] = name
