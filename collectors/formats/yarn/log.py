"""What YARN keeps of an application: container logs, and MapReduce's job history."""

import re
from collections.abc import Iterable
from typing import ClassVar

from msgspec import Struct, field

from collectors.formats.yarn.containers import CONTAINER, Containers
from collectors.formats.yarn.job_history import JobHistory, job_in, version_problem
from collectors.framing.log_lines import has_known_layout
from collectors.model.facts import Fact, Failure, Method, Skip
from collectors.model.format import Advice, Capability, Format, NoOptions
from collectors.model.records import Record
from collectors.model.times import MINUTE

_OTHER_LINE = Skip("line that completes no write")

_HISTORY_FILE = re.compile(r"(\.jhist|_conf\.xml)(?:\.\w+)?\Z")
_CONF_START = re.compile(r"\s*(?:<\?xml[^>]*>\s*)*<configuration\b")


class State(Struct, omit_defaults=True):
    containers: Containers = field(default_factory=Containers)
    history: JobHistory = field(default_factory=JobHistory)


class YarnLog(Format[NoOptions, State]):
    method = Method.LOG
    advice: ClassVar = {"": Advice("`yarn.log-aggregation-enable`")}
    # No kind of statement is sure to show here: Tez and most Spark writes do not. So it is never blamed.
    capability = Capability(kinds=frozenset(), partition_values=True, failed_runs=True, settle=30 * MINUTE)
    state_type = State
    merges_runs = True

    def decode(self, record: Record, state: State) -> Iterable[Fact]:
        name, _, line = record.where.rpartition(":")
        if (".jhist" in name or "_conf.xml" in name) and (kind := _HISTORY_FILE.search(name)):
            read = state.history.read_history if kind[1] == ".jhist" else state.history.read_conf
            return (read(record, name),)
        if line == "1" and record.text.startswith(("Avro-", "<?xml", "<configuration")):
            message = "a job's history and conf must keep their names, job_*.jhist and job_*_conf.xml"
            return (Failure(raw=name, where=record.where, error="unknown_file", message=message),)
        return list(state.containers.read(record, self.settings.timezone)) or (_OTHER_LINE,)

    def pause(self, state: State) -> Iterable[Fact]:
        return (*state.containers.cut_off(), *state.history.facts())

    def reject(self, head: str) -> str | None:
        if head.startswith("Avro-"):
            return version_problem(head)
        # A job's summary lies beside its history until that is moved.
        if head.startswith("jobId=job_") or _CONF_START.match(head) or CONTAINER.search(head) or has_known_layout(head):
            return None
        return "it is not the output of `yarn logs`, a job's history or conf, or a log in Spark's or Hadoop's layout"

    def stream_of(self, path: str) -> str | None:
        return (job_in(path) or None) if _HISTORY_FILE.search(path) else None
