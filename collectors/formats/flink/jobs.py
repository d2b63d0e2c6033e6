"""Joins what Flink's logs say about a job to its compiled plan.

Plans, the JobManager's log and the TaskManagers' logs are read in no useful order, so reports wait until a pass ends.
"""

import posixpath
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from collectors.formats.flink.plans import Plan, count_operators
from collectors.model.facts import Basis, Fact, Lineage, Observation, Partition, Partitions, Skip, Status, Write
from collectors.model.names import partition_name
from collectors.model.times import MINUTE

_SINKS_PREFIX = "insert-into_"
_JOBS_KEPT = 2000
# A job that fails soon after its first checkpoint has most likely committed nothing.
_FIRST_REPORT = MINUTE
_REPORT_EVERY = 5 * MINUTE
# A sink commits just after the checkpoint or the end that the JobManager logs.
_COMMIT_DELAY = MINUTE


class FlinkJob(Struct, omit_defaults=True):
    name: str
    started_at: int
    first_line: str
    reported_at: int | None = None
    has_checkpoint: bool = False
    has_ended: bool = False
    # The id that its tasks' attempts start with.
    graph: str = ""
    # By operator id: each operator's name, and each source's table as its task spells it.
    operators: dict[str, str] = {}
    sources: dict[str, str] = {}

    @property
    def sinks(self) -> list[str]:
        """None are named where `pipeline.name` is set. A sink that is used twice gets a suffix."""
        if not self.name.startswith(_SINKS_PREFIX):
            return []
        names = self.name.removeprefix(_SINKS_PREFIX).lower().split(",")
        listed = set(names)
        firsts = [name[:-2] for name in names if name.endswith("_1") and f"{name[:-2]}_2" in listed]
        listed.update(firsts)
        suffixes = set(map(str, range(1, len(names) + 1)))
        repeats = {name for name in listed if (parts := name.rpartition("_"))[0] in listed and parts[2] in suffixes}
        return sorted({name for name in (*names, *firsts) if name not in repeats and "*anonymous" not in name})


class JobReport(Struct):
    """A stretch of one job's life."""

    job_id: str
    status: Status
    since: int
    at: int
    line: str
    where: str


class Commit(Struct):
    table: str
    partition: Partition
    at: int
    line: str
    where: str


class Jobs(Struct, omit_defaults=True):
    # The compiled plans are kept by their file's name.
    plans: dict[str, Plan] = {}
    jobs: dict[str, FlinkJob] = {}
    reports: list[JobReport] = []
    commits: list[Commit] = []

    def checkpointed(self, job_id: str, at: int, line: str, where: str) -> None:
        job = self.jobs[job_id]
        job.has_checkpoint = True
        due = job.reported_at + _REPORT_EVERY if job.reported_at else job.started_at + _FIRST_REPORT
        if at >= due:
            self._report(job_id, Status.RUNNING, at, line, where)

    def ended(self, job_id: str, state: str, at: int, line: str, where: str) -> None:
        job = self.jobs[job_id]
        # Cancelling is how a streaming job is stopped, and what it has checkpointed stays.
        wrote = state == "FINISHED" or (state == "CANCELED" and job.has_checkpoint)
        job.has_ended = True
        self._report(job_id, Status.SUCCEEDED if wrote else Status.FAILED, at, line, where)

    def _report(self, job_id: str, status: Status, at: int, line: str, where: str) -> None:
        job = self.jobs[job_id]
        self.reports.append(JobReport(job_id, status, job.reported_at or job.started_at, at, line, where))
        job.reported_at = at

    def flush(self) -> Iterator[Fact]:
        reports, self.reports = self.reports, []
        known = {job_id: self._writes(self.jobs[job_id]) for job_id in {report.job_id for report in reports}}
        for report in reports:
            yield self._fact(report, *known[report.job_id])
        yield from self._lone_commits()
        self.jobs = dict([item for item in self.jobs.items() if not item[1].has_ended][-_JOBS_KEPT:])

    def _fact(self, report: JobReport, basis: Basis, writes: list[Write]) -> Fact:
        job = self.jobs[report.job_id]
        if not writes:
            return Skip("job whose sinks neither its name nor a compiled plan gives")
        if report.status is not Status.FAILED:
            writes = [self._with_commits(write, report) for write in writes]
        return Observation(
            raw=f"{job.first_line}\n{report.line}",
            where=report.where,
            basis=basis,
            status=report.status,
            run_id=f"{report.job_id} {report.at}",
            engine_run_id=report.job_id,
            job=job.name,
            job_run=report.job_id,
            started_at=report.since,
            ended_at=report.at,
            writes=tuple(writes),
        )

    def _with_commits(self, write: Write, report: JobReport) -> Write:
        named, others = set(write.partitions.named), []
        since = self.jobs[report.job_id].started_at
        for commit in self.commits:
            if commit.table == write.lineage.target and since <= commit.at <= report.at + _COMMIT_DELAY:
                named.add(commit.partition)
            else:
                others.append(commit)
        self.commits = others
        partitions = replace(write.partitions, named=tuple(sorted(named)))
        if not named and (report.status is Status.RUNNING or report.since > since):
            # Most stretches of a streaming job end no partition, which is not the same as hiding one.
            partitions = Partitions()
        return replace(write, partitions=partitions)

    def _lone_commits(self) -> Iterator[Observation]:
        """Turns commits that belong to no known job into writes, as they still show that a table was written."""
        running = [job for job in self.jobs.values() if not job.has_ended] if self.commits else []
        awaited = {write.lineage.target for job in running for write in self._writes(job)[1]}
        newest = max((commit.at for commit in self.commits), default=0)
        commits, self.commits = self.commits, []
        last: dict[tuple[str, Partition], Commit] = {}
        for commit in commits:
            if commit.table in awaited and commit.at > newest - 2 * _REPORT_EVERY:
                self.commits.append(commit)
            else:
                last[commit.table, commit.partition] = commit
        for commit in last.values():
            yield Observation(
                raw=commit.line,
                where=commit.where,
                run_id=f"{commit.table} {partition_name(commit.partition)}",
                ended_at=commit.at,
                writes=(Write(Lineage(commit.table), Partitions((commit.partition,))),),
            )

    def _writes(self, job: FlinkJob) -> tuple[Basis, list[Write]]:
        if plan := self._plan_of(job):
            return Basis.EXECUTED, plan.writes
        sinks = job.sinks
        known = {name for plan in self.plans.values() for name in (*plan.scanned, *plan.sinks)}
        inputs = [[name for name in known if _spells(source, name)] for source in job.sources.values()]
        # Tasks do not say which source feeds which sink, and a guessed schema would invent a table.
        if len(sinks) == 1 and inputs and all(len(names) == 1 for names in inputs):
            return Basis.HOOK, [Write(Lineage(sinks[0], inputs=tuple(sorted({names[0] for names in inputs}))))]
        return Basis.WITNESS, [Write(Lineage(sink)) for sink in sinks]

    def _plan_of(self, job: FlinkJob) -> Plan | None:
        """The log does not name a job's plan. It is the one with the same sinks, sources and operators."""
        sinks, operators = set(job.sinks), count_operators(job.operators.values())
        ranked = []
        for path, plan in self.plans.items():
            is_named = posixpath.splitext(posixpath.basename(path))[0] == job.name
            planned = Counter(plan.operators)
            distance = ((planned - operators) + (operators - planned)).total()
            fits = plan.sinks == sinks if sinks else is_named or (bool(job.sources) and not distance)
            if fits and _same_sources(job, plan):
                ranked.append(((not is_named, distance), plan))
        best = [plan for rank, plan in ranked if rank == min(rank for rank, _ in ranked)]
        return best[0] if best and all(plan.writes == best[0].writes for plan in best) else None


def _spells(source: str, table: str) -> bool:
    return table == source or table.endswith(f".{source}")


def _same_sources(job: FlinkJob, plan: Plan) -> bool:
    """A plan that is older than the job's SQL must not be believed."""
    sources = job.sources.values()
    return not sources or (
        all(any(_spells(source, table) for table in plan.scanned) for source in sources)
        and all(any(_spells(source, table) for source in sources) for table in plan.scanned)
    )
