"""Container logs: as `yarn logs` prints them, or one by itself."""

import re
from collections.abc import Iterator
from datetime import tzinfo

from msgspec import Struct, field

from collectors.formats.yarn.paths import job_write, lasting
from collectors.formats.yarn.spark_driver import Driver
from collectors.framing.log_lines import Clock, LogEntry, read_entry, remember
from collectors.model.facts import Basis, Fact, Failure, Observation, Read, Status, Write
from collectors.model.numbers import whole_number
from collectors.model.records import Record

CONTAINER = re.compile(r"^Container: container_(?:e\d+_)?(\d+_\d+)_", re.MULTILINE)

_APPLICATION = re.compile(r"(?:application|container(?:_e\d+)?)_(\d+_\d+)")
_OF_DRIVER = re.compile(
    r"New loading path = |Loaded \d+ ?partitions|Exception when loading partition"
    r"|Successfully stopped SparkContext|Submitted application: "
)
_OF_JOB = re.compile(r"Processing split: |Saved output of task |job_\d+_\d+ ?Job Transitioned from ")
_KEYWORDS = re.compile(r"New loading|Loaded |when loading|stopped SparkC|Submitted app|split: |Saved output|Job Transi")
_SPLIT = re.compile(r"(?:Paths:|,|^)(.{1,4000}?):\d+\+\d+")
_SAVED = re.compile(r"Saved output of task 'attempt_(\d+_\d+)_[^']*' to (.*)")
_JOB_END = re.compile(r"job_(\d+_\d+) ?Job Transitioned from \w+ to (SUCCEEDED|FAILED|KILLED|ERROR)\b")
_FOLDERS_KEPT = 200


class Containers(Struct, omit_defaults=True):
    clock: Clock = field(default_factory=Clock)
    driver: Driver = field(default_factory=Driver)
    # The numbers that the application and its MapReduce job share.
    application: str = ""
    # The header of the log that is being read, and how many of its bytes are still to come.
    log: str = ""
    log_where: str = ""
    bytes_left: int = 0
    # The folders that the job's tasks have named lately, as every task repeats them.
    folders: dict[str, bool] = {}

    def read(self, record: Record, zone: tzinfo) -> Iterator[Fact]:
        line = record.text
        if container := CONTAINER.match(line):
            yield from self._end_log()
            self.application = container[1]
        elif line.startswith("LogLength:") and (length := whole_number(line[10:])) is not None:
            yield from self._end_log()
            self.log, self.log_where, self.bytes_left = line, record.where, length
        elif "End of LogType:" in line:
            self.log = ""
            yield from self.driver.end()
        elif not line.startswith(("LogContents:", "Log Contents:")):
            self.bytes_left -= len(line.encode(errors="replace")) + 1
            if _KEYWORDS.search(line):
                yield from self._read_entry(record, zone)

    def cut_off(self) -> Iterator[Fact]:
        """Before Hadoop 2.7 a log has no last line, so only its length shows that it is whole."""
        if self.log and self.bytes_left > 0:
            raw = f"application_{self.application} {self.log}"
            message = "a container's log is shorter than its header says"
            yield Failure(raw=raw, where=self.log_where, error="truncated", message=message)

    def _end_log(self) -> Iterator[Fact]:
        yield from self.cut_off()
        self.log = ""
        yield from self.driver.end()

    def _read_entry(self, record: Record, zone: tzinfo) -> Iterator[Fact]:
        entry = read_entry(record.text, self.clock, zone)
        if entry is None:
            if "with partSpec" in record.text or "Job Transitioned from COMMITTING" in record.text:
                message = "the line's layout is unknown; log with Spark's or Hadoop's own pattern"
                yield Failure(raw=record.text, where=record.where, error="unknown_layout", message=message)
        elif _OF_DRIVER.match(entry.message):
            yield from self.driver.read(entry, record, zone)
        elif _OF_JOB.match(entry.message):
            yield from self._read_job_entry(entry, record)

    def _read_job_entry(self, entry: LogEntry, record: Record) -> Iterator[Fact]:
        """A job's lines are spread over its nodes' files. They count once its master says that it succeeded."""
        job = self.application or next(iter(_APPLICATION.findall(record.where)), "")
        if end := _JOB_END.match(entry.message):
            status = Status.SUCCEEDED if end[2] == "SUCCEEDED" else Status.FAILED
            yield _part_of_job(end[1], entry, record, status=status)
        elif saved := _SAVED.match(entry.message):
            # Spark's tasks log this too, under made-up ids.
            writes = job_write(saved[2]) if saved[1] == job else ()
            if writes and self._is_new(f"{job} to {writes[0].lineage.target}"):
                yield _part_of_job(job, entry, record, writes=writes)
        elif job and entry.logger.endswith("MapTask"):
            files = _SPLIT.findall(entry.message.removeprefix("Processing split: "))
            folders = sorted({lasting(file.rpartition("/")[0]) for file in files} - {""})
            if reads := tuple(Read(folder) for folder in folders if self._is_new(f"{job} from {folder}")):
                yield _part_of_job(job, entry, record, reads=reads)

    def _is_new(self, folder: str) -> bool:
        is_new = folder not in self.folders
        remember(self.folders, folder, True, _FOLDERS_KEPT)
        return is_new


def _part_of_job(
    job: str,
    entry: LogEntry,
    record: Record,
    status: Status = Status.STARTED,
    writes: tuple[Write, ...] = (),
    reads: tuple[Read, ...] = (),
) -> Observation:
    return Observation(
        raw=record.text,
        where=record.where,
        basis=Basis.HOOK if reads else Basis.WITNESS,
        status=status,
        run_id=f"job_{job}",
        engine_run_id=f"job_{job}",
        engine="mapreduce",
        started_at=entry.at,
        ended_at=None if status is Status.STARTED else entry.at,
        writes=writes,
        reads=reads,
    )
