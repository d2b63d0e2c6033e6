"""Words each gap's fix, so that it names the job and the setting or command that fits the case."""

from collections.abc import Collection, Sequence

from collectors.model.facts import Basis, Method
from collectors.model.format import Advice
from collectors.model.names import same_table
from collectors.model.records import file_and_line
from monitor.model.jobs import job_label
from monitor.model.words import listed
from monitor.reconcile.facts import Declaration, Run, SourceRules
from monitor.reconcile.history import RunHistory

_PARTITION_NAMERS = {
    "spark": "Add the hook that `linemon hook spark` writes to {job}: it names dynamic partitions",
    "hive": "Collect the log of the HiveServer2 that runs {job} (`hiveserver2-log`): it names dynamic partitions",
}


def job_of(run: Run) -> str:
    """Names a run's job in a sentence."""
    if run.job_name:
        return f"the job {job_label(run.job_name)}"
    return f"the job that {run.user} runs" if run.user else "the job"


def shared_job(run: Run | None) -> str:
    """Gives what the gaps of one job have in common. An inventory cannot tell jobs apart."""
    if run is None or run.method is Method.INVENTORY:
        return ""
    return f"job {job_label(run.job_name)}" if run.job_name else f"statement {run.job % 2**32:08x} in {run.source}"


def shared_file(declaration: Declaration) -> str:
    return f"file {file_and_line(declaration.place)[0]}"


def best_named(runs: Sequence[Run]) -> Run:
    """Of several records of one write, this is the one that says most of its job."""
    return max(runs, key=lambda run: (bool(run.job_name), bool(run.user), run.basis, run.source))


def _advice(source: SourceRules, run: Run) -> Advice:
    return Advice.among(source.advice, (run.engine, *source.engines))


def for_missing_method(source: SourceRules, run: Run, tasks: Collection[str]) -> str:
    advice, leave_out = _advice(source, run), f"leave the table out of `tables` for {source.name}"
    switch = f" It takes {advice.switch}." if advice.switch else ""
    if tasks:
        return (
            f"{source.name} is on, and cannot see this write. Declare the table in the `outlets` of "
            f"{listed(tasks, 2)}, or {leave_out}."
        )
    if not source.schemas:
        return f"{source.name} has never reported a write: turn it on for {job_of(run)}.{switch}"
    if advice.blind_to:
        return (
            f"{source.name} works, but has not reported this write of {job_of(run)}. It cannot see {advice.blind_to}: "
            f"if this is such a write, {leave_out}. Otherwise check that the job runs with {advice.switch}."
        )
    check = f"has {advice.switch}" if advice.switch else f"is where {source.name} can see it"
    return f"{source.name} works for other jobs. Check that {job_of(run)} {check}, or {leave_out}."


def for_missed_runs(source: SourceRules, run: Run) -> str:
    switch = _advice(source, run).switch
    check = f"had {switch}" if switch else f"ran where {source.name} can see it"
    return f"Look at that run of {job_of(run)}, and check that it {check}."


def for_missing_sql(sources: str, run: Run) -> str:
    return (
        f"Commit the SQL of {job_of(run)}, or mend it if `linemon failures` lists it; "
        f"else leave the table out of `tables` for {sources}."
    )


def for_lost_inputs(run: Run) -> str:
    return f"The events of {job_of(run)} have lost their inputs: check that {run.source}'s version fits the engine's."


def for_no_lineage(run: Run) -> str:
    if run.method is Method.INVENTORY:
        return "Find the job that writes it and collect its hook or log. If it is fed from outside, list it in `roots`."
    if run.vague:
        return f"The SQL of {job_of(run)} was not understood: see `linemon failures --source {run.source}`."
    return f"{run.source} names only the target. Collect a hook, a log with SQL or the repository of {job_of(run)}."


def for_missing_columns(run: Run | None) -> str:
    if run and run.lineage.through_client:
        return f"The rows pass through the code of {job_of(run)}. Have it send column lineage, or accept this gap."
    if run is None or run.parsed:
        return "Add an inventory of its inputs, so that `SELECT *` and bare column names can be traced."
    return f"{run.source} does not trace them. Collect the SQL of {job_of(run)}, or turn on its column lineage."


def for_unnamed_partitions(history: RunHistory, run: Run | None) -> str:
    if run is None:
        return "No run was under way when they were written: find that job, and collect its hook or log."
    engine = run.engine or history.rules.sources[run.source].dialect
    if namer := _PARTITION_NAMERS.get(engine):
        return f"{namer.format(job=job_of(run))}."
    return (
        f"Have {job_of(run)} write static partitions, or add the table's commit log as a `delta` or `iceberg` source."
    )


def for_repository_conflict(declaration: Declaration) -> str:
    return f"Commit the SQL that really runs to {declaration.place}, or deploy what is there."


def for_run_conflict(history: RunHistory, odd: Run, lacking: Collection[str], extra: Collection[str]) -> str:
    job = job_of(odd)
    if odd.lineage.inputs_lost and odd.lineage.inputs:
        return (
            f"{odd.source} is blind behind a temporary table or a subquery: in {job}, use a CTE or a permanent table."
        )
    upgrade = f"Upgrade the integration behind {odd.source}: linemon has the true tables, but a catalog does not."
    lists = [d for d in history.declarations if d.remarks.unlisted is not None]
    unlisted = {name for d in lists for name in d.remarks.unlisted or ()}
    if literal := [name for name in lacking if any(same_table(name, other) for other in unlisted)]:
        return f"{lists[0].place} spells out {listed(literal)}: use `ref()` or `source()` there."
    if odd.basis is Basis.DECLARED and extra and not lacking:
        return f"Remove the dependency of {job} on {listed(extra)}, which its SQL does not read."
    if lists:
        return f"{lists[0].place} declares its inputs rightly. {upgrade}"
    if odd.lineage.listed is not None or odd.lineage.output_lost:
        return upgrade
    if odd.basis is Basis.DECLARED and lacking:
        return f"Add {listed(lacking)} to the inputs that {job} declares."
    return f"Check {odd.source}'s version and settings for {job}. If a view is involved, add an inventory that has it."
