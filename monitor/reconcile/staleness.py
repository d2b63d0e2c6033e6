"""Edges that no current run confirms, and that nothing has ended. Impact answers keep them."""

from collections.abc import Collection

from collectors.model.facts import Basis
from monitor.reconcile.declared import union
from monitor.reconcile.history import RunHistory
from monitor.reconcile.identity import Names
from monitor.reconcile.jobs import Job
from monitor.reconcile.upstreams import best_of


def stale_edges(history: RunHistory, current: Collection[str]) -> dict[str, int]:
    """Maps each such dataset to when it was last read. `current` are those that the table is fed from now."""
    live = set(history.live_jobs)
    idle = [job for job in history.jobs if job not in live]
    if not idle:
        return {}
    identity = history.identity
    declared = union(identity.upstreams(d.lineage) for d in history.declarations)
    withdrawn = union(identity.upstreams(d.lineage) for d in history.known_declarations) - declared
    ended = {*current, *identity.expanded(current), *withdrawn}
    standing = set(history.standing_among(history.jobs))
    found: dict[str, int] = {}
    for job in sorted(idle, key=lambda job: job.last_at):
        if job in standing and not _was_edited(history, job):
            found |= dict.fromkeys(_last_read(history, job) - ended, job.last_at)
    return dict(sorted(found.items()))


def _last_read(history: RunHistory, job: Job) -> Names:
    accounts = filter(None, (best_of(history, matched) for matched in history.matched_writes_of(job.latest)))
    identity = history.identity
    return union(identity.upstreams(one) | identity.paths(one) for best in accounts for one in best.believed)


def _was_edited(history: RunHistory, job: Job) -> bool:
    """A job without a name is known only by its SQL, so after an edit it goes on as another."""
    if job.is_named:
        return False
    source = job.latest[-1].source
    later = [one for one in history.jobs if one.last_at > job.last_at and one.latest[-1].source == source]
    later = [one for one in later if history.rank(one.latest[-1]) > Basis.WITNESS]
    if not later or job.has_rhythm:
        return bool(later)
    read = _last_read(history, job)
    return any(not read.isdisjoint(_last_read(history, one)) for one in later)
