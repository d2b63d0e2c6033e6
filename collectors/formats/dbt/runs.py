"""What dbt ran: its run_results.json, its JSON log and its text log."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime

import msgspec
from msgspec import Struct, field

from collectors.formats.common.json_documents import Documents, file_of
from collectors.formats.dbt.artifacts import Manifest, Metadata, read_artifact
from collectors.formats.dbt.log import OTHER_LINE, DbtLogEntry, Invocation
from collectors.formats.dbt.run_results import Project, RunResults, result_facts
from collectors.framing.content import HEAD_SIZE
from collectors.framing.json_values import is_json
from collectors.model.facts import Fact, Failure, Method, Observation, Skip, Status
from collectors.model.format import Capability, Format, NoOptions
from collectors.model.name_dates import DAY_IN_NAME
from collectors.model.records import EVIDENCE_LENGTH, BadRecord, Record
from collectors.model.times import DAY, HOUR, parse_time, to_datetime, to_millis
from collectors.secrets import excerpt
from collectors.sql.problems import MAX_STATEMENT_CHARACTERS

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CLOCK = r"(?:(?P<date>\d{4}-\d\d-\d\d) )?(?P<clock>(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?)"
_HEADER = re.compile(rf"={{10,}} {_CLOCK}\S* \| (?P<id>[\w-]+) =", re.ASCII)
_LINE = re.compile(rf"{_CLOCK} \[\w+ *\] \[(?P<thread>[^\]]*)\]: ?(?P<message>.*)", re.ASCII)
_SCRATCH_TIME = re.compile(r"__dbt_tmp_?(20\d\d[01]\d[0-3]\d)([0-2]\d[0-5]\d[0-5]\d)")
_DAY_IN_PATH = re.compile(rf"(?<!\d){DAY_IN_NAME}(?!\d)")
_ARTIFACT = re.compile(r'"dbt_schema_version"\s*:\s*"[^"]*/dbt/([\w-]+)/')
_USUAL_NAMES = ("dbt.log", "manifest.json", "run_results.json")
_JSON_LOG_VERSION = 3
_INVOCATIONS_KEPT = 20
_SUPERSEDED = Skip("run of unknown date whose node ran again")


class _Relation(Struct):
    relation_name: str | None = None


class _NodeInfo(Struct):
    unique_id: str = ""
    node_relation: _Relation = field(default_factory=_Relation)


class _Data(Struct):
    log_version: int | None = None
    node_info: _NodeInfo = field(default_factory=_NodeInfo)


class _Info(Struct):
    ts: str
    msg: str = ""
    thread: str = ""
    invocation_id: str = ""


class _Event(Struct):
    info: _Info
    data: _Data = field(default_factory=_Data)


class Undated(Struct, omit_defaults=True):
    """The text log gives only the time of day, so its times count from the invocation's first midnight."""

    date: str = ""
    last_at: int = 0
    # These runs wait for a line that shows the date.
    observations: list[Observation] = []
    # The entry whose message may go on in the next line.
    entry: DbtLogEntry | None = None
    more_lines: list[str] = []
    more_size: int = 0


class State(Struct, omit_defaults=True):
    project: Project = field(default_factory=Project)
    documents: Documents = field(default_factory=Documents)
    # They are kept by id, as several invocations may write to one JSON log at once.
    invocations: dict[str, Invocation] = {}
    text: Undated = field(default_factory=Undated)
    text_invocation: Invocation = field(default_factory=Invocation)
    # The log has been read to its end once, so what comes next has just happened.
    is_followed: bool = False
    # This holds each node's latest undated run. Earlier ones are dropped, as they would all count as having run at
    # once.
    backlog: dict[str, Observation] = {}


class DbtRuns(Format[NoOptions, State]):
    method = Method.LOG
    capability = Capability(engine="dbt", failed_runs=True)
    default_dialect = "postgres"
    state_type = State
    file_patterns = ("run_results*.json", "manifest.json", "dbt*.log", "dbt*.log.*", "dbt*.jsonl")
    # A node's results and its lines in either log are one run.
    merges_runs = True

    def stream_of(self, path: str) -> str | None:
        """A manifest helps the results beside it, and those date the project's text log. Both sort in that order."""
        folder, name = posixpath.split(path)
        if posixpath.basename(folder) in ("logs", "target") and name.startswith(_USUAL_NAMES):
            return f"{posixpath.dirname(folder)}/project"
        return f"{folder}/artifacts" if name.startswith(("manifest.json", "run_results")) else None

    def reject(self, head: str) -> str | None:
        text = _COLOUR.sub("", head.lstrip("\ufeff")).strip()
        if _ARTIFACT.search(text[:EVIDENCE_LENGTH]):
            is_cut_off = len(head.encode(errors="replace")) < HEAD_SIZE - 4 and "\n{" not in text
            return "it is cut off; dbt may still be writing it" if is_cut_off and not is_json(text.encode()) else None
        if '"invocation_id"' in text or any(_HEADER.match(line) or _LINE.match(line) for line in text.splitlines()):
            return None
        return "it is not dbt's run_results.json, its JSON log, or the log that it writes to logs/dbt.log"

    def decode(self, record: Record, state: State) -> Iterator[Fact]:
        if state.text.entry and file_of(state.text.entry.where) != file_of(record.where):
            yield from self._end_entry(state)
        if state.text.entry is None and state.documents.takes(record):
            yield from self._artifacts(state.documents.add(record), state)
            return
        yield from self._artifacts(state.documents.close(), state)
        if not record.text.startswith('{"') or (state.text.entry and '"invocation_id"' not in record.text):
            yield from self._text_line(record, state)
        elif _ARTIFACT.search(record.text[:EVIDENCE_LENGTH]) and not record.text.startswith('{"data"'):
            yield from self._artifacts([record], state)
        else:
            yield from self._json_line(record, state)

    def pause(self, state: State) -> Iterator[Fact]:
        yield from self._artifacts(state.documents.close(), state)
        # A statement may go on in lines that are not written yet.
        if state.text.entry and not state.text.entry.message.startswith("On "):
            yield from self._end_entry(state)
        yield from self._dated(state)
        yield from state.backlog.values()
        state.backlog, state.is_followed = {}, state.is_followed or bool(state.text_invocation.id)

    def _artifacts(self, documents: Iterable[Record | Failure], state: State) -> Iterator[Fact]:
        for document in documents:
            if isinstance(document, Failure):
                yield document
                continue
            kind = _ARTIFACT.search(document.text)
            try:
                if kind and kind[1] == Manifest.kind:
                    state.project = Project.of(read_artifact(document.text, Manifest))
                    yield Skip("manifest, kept for the results")
                else:
                    results = read_artifact(document.text, RunResults)
                    yield from result_facts(results, state.project, self.settings, document.where)
                    self._date_text_log(results.metadata, state)
            except BadRecord as error:
                raw = excerpt(document.text, EVIDENCE_LENGTH)
                yield Failure(raw=raw, where=document.where, error=error.error, message=str(error))

    def _date_text_log(self, results: Metadata, state: State) -> None:
        """Results are written within moments of their invocation's last line."""
        if results.invocation_id == state.text_invocation.id and results.generated_at and not state.text.date:
            with suppress(ValueError, OverflowError):
                written = to_datetime(parse_time(results.generated_at)).astimezone(self.settings.timezone)
                midnight = to_millis(written.replace(tzinfo=None)) - state.text.last_at
                state.text.date = _real_day(to_datetime(midnight + DAY // 2).date().isoformat())

    def _json_line(self, record: Record, state: State) -> Iterator[Fact]:
        try:
            event = msgspec.json.decode(record.text, type=_Event)
            at = parse_time(event.info.ts)
        except msgspec.ValidationError as error:
            yield _failure(record, "invalid_event", f"not an event of dbt's JSON log, from 1.4 on: {error}")
            return
        except (msgspec.DecodeError, RecursionError, ValueError) as error:
            yield _failure(record, "invalid_json", f"the line cannot be read: {error}")
            return
        info, node = event.info, event.data.node_info
        if event.data.log_version not in (None, _JSON_LOG_VERSION):
            message = f"the log has version {event.data.log_version}, and linemon reads {_JSON_LOG_VERSION}"
            yield _failure(record, "unsupported_version", message)
        if info.invocation_id not in state.invocations:
            state.invocations = dict(list(state.invocations.items())[-_INVOCATIONS_KEPT:])
            state.invocations[info.invocation_id] = Invocation(info.invocation_id)
        relation = node.node_relation.relation_name or ""
        entry = DbtLogEntry(at, info.thread, _COLOUR.sub("", info.msg), record.where, node.unique_id, relation)
        yield from state.invocations[info.invocation_id].read(entry, self.settings.dialect)

    def _text_line(self, record: Record, state: State) -> Iterator[Fact]:
        line = _COLOUR.sub("", record.text)
        if header := _HEADER.match(line):
            yield from self._end_entry(state)
            yield from self._dated(state)
            in_path = _DAY_IN_PATH.search(file_of(record.where))
            state.text = Undated(_real_day(header["date"] or (in_path[0] if in_path else "")))
            state.text_invocation = Invocation(header["id"])
        elif found := _LINE.match(line):
            yield from self._end_entry(state)
            text = state.text
            at = text.last_at // DAY * DAY + parse_time(f"1970-01-01T{found['clock']}")
            # Threads log slightly out of order, also across midnight.
            at += DAY if at < text.last_at - DAY // 2 else -DAY if at > text.last_at + DAY - HOUR > DAY else 0
            text.last_at = max(at, text.last_at)
            text.entry = DbtLogEntry(at, found["thread"].strip(), found["message"], record.where)
        elif state.text.entry and state.text.entry.message.startswith("On "):
            # What is kept of a longer statement is enough for the SQL engine to refuse it.
            if state.text.more_size <= 2 * MAX_STATEMENT_CHARACTERS:
                state.text.more_lines.append(line)
                state.text.more_size += len(line) + 1
        else:
            yield OTHER_LINE

    def _end_entry(self, state: State) -> Iterator[Fact]:
        text = state.text
        if text.entry is None:
            return
        entry = text.entry._replace(message="\n".join([text.entry.message, *text.more_lines]))
        text.entry, text.more_lines, text.more_size = None, [], 0
        text.date = text.date or _first_day(entry)
        for fact in state.text_invocation.read(entry, self.settings.dialect):
            if isinstance(fact, Observation):
                text.observations.append(fact)
            else:
                yield fact
        if text.date:
            yield from self._dated(state)

    def _dated(self, state: State) -> Iterator[Fact]:
        """Adds the date to the runs' times.

        Without a date they get no times, and count as having run when they were read.
        """
        text = state.text

        def moment(since_midnight: int | None) -> int | None:
            if not text.date or since_midnight is None:
                return None
            wall_clock = to_datetime(parse_time(text.date) + since_midnight).replace(tzinfo=None)
            return to_millis(wall_clock, self.settings.timezone)

        observations, text.observations = text.observations, []
        for observation in observations:
            observation.started_at, observation.ended_at = moment(observation.started_at), moment(observation.ended_at)
            is_old_run = not state.is_followed and bool(observation.job) and observation.status is Status.SUCCEEDED
            if is_old_run and observation.job in state.backlog:
                del state.backlog[observation.job]
                yield _SUPERSEDED
            if is_old_run and not text.date:
                state.backlog[observation.job] = observation
            else:
                yield observation


def _real_day(written: str) -> str:
    """Gives the day in ISO 8601, or "" if it is no plausible date."""
    try:
        day = date.fromisoformat(re.sub(r"\D", "", written))
    except ValueError:
        return ""
    return day.isoformat() if 1970 < day.year < 3000 else ""


def _first_day(entry: DbtLogEntry) -> str:
    """The invocation's date, if the entry has a scratch table that is named after the present moment."""
    for day, clock in _SCRATCH_TIME.findall(entry.message):
        try:
            midnight = to_millis(datetime.fromisoformat(f"{day}T{clock}")) - entry.at
        except ValueError:
            continue
        if (midnight + HOUR) % DAY < 2 * HOUR:
            return to_datetime(midnight + HOUR).date().isoformat()
    return ""


def _failure(record: Record, error: str, message: str) -> Failure:
    return Failure(raw=record.text, where=record.where, error=error, message=message)
