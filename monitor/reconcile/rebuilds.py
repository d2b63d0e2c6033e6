"""When a table was dropped, built anew or swapped, which ends the edges of the jobs that filled it before."""

from collections.abc import Sequence

from collectors.model.facts import Kind
from monitor.reconcile.facts import CLOCK_SKEW, DatasetFacts, Run
from monitor.reconcile.jobs import Job


class Rebuilds:
    def __init__(self, facts: DatasetFacts, statements: Sequence[Run]) -> None:
        self._facts = facts
        self._renames = [run for run in statements if run.lineage.kind is Kind.RENAME]
        self._runs = [run for run in statements if self._is_rebuild(run)]

    def _is_rebuild(self, run: Run) -> bool:
        if run.lineage.kind is Kind.RENAME:
            return True
        return run.lineage.kind in (Kind.DROP, Kind.CTAS) and run.lineage.target == self._facts.name and not run.vague

    def came_after(self, run: Run) -> bool:
        """Whether what the run wrote is no longer in the table."""
        came_at = self._arrival_of(run)
        return any(one.started_at > came_at + (0 if one.source == run.source else CLOCK_SKEW) for one in self._runs)

    def ended(self, job: Job) -> bool:
        """A job that has outlived an earlier rebuild, such as one that adds to a nightly table, outlives this one."""
        last = job.latest[-1]
        if not self._runs or not self.came_after(last):
            return False
        own = {run.role for version in job.versions for run in version}
        others = [run for run in self._runs if run.role not in own]
        roles = {run.role for run in others}
        times = [run.ended_at for run in others]
        times += [at for each in self._facts.repeats if each.role in roles for at in each.ends]
        return not any(job.first_at + CLOCK_SKEW < at < job.last_at - CLOCK_SKEW for at in times)

    def _arrival_of(self, run: Run) -> int:
        """What was written under another name came with the renames that led from there."""
        name, at = run.lineage.target, run.ended_at
        for rename in self._renames:
            if name != self._facts.name and name in rename.lineage.inputs and rename.ended_at >= at:
                name, at = rename.lineage.target, rename.ended_at
        return at
