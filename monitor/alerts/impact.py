"""Works out how much a finding matters, and whose it is."""

from collections.abc import Iterable

from msgspec.structs import replace
from sqlalchemy import select

from collectors.model.digest import digest
from collectors.model.times import HOUR
from monitor.alerts.facts import Finding
from monitor.alerts.next_steps import next_step, runbook_url
from monitor.config import Source
from monitor.model.incidents import AlertKind, Impact, Incident
from monitor.queries.owners import commonest_first, owners_of
from monitor.queries.reach import Group, furthest_first, reach_of_groups
from monitor.queries.view import View
from monitor.store.datasets import id_of
from monitor.store.schema import failures
from monitor.store.schema.streams import streams

_NAMED = 50


def with_impact(view: View, source: Source | None, finding: Finding, before: Incident | None) -> Finding:
    """Walking the graph is slow, so an incident's impact stands until its tables change, or for an hour."""
    tables, runbook = sorted(set(finding.tables)), runbook_url(view.config, source, finding.kind)
    basis = digest(repr((tables, finding.kind, finding.producer, view.config.owners, runbook, view.now // HOUR)))
    if before and before.impact.basis == basis:
        return replace(finding, impact=before.impact, leading_tables=before.tables)
    ranks = {name: rank for rank, name in enumerate(furthest_first(view, tables))}
    lost = [one.stream for one in sorted(finding.lost, key=lambda one: (ranks[one.table], one.id))]
    impact = Impact(
        owners=tuple(owners_of(view, _concerned(view, source, finding))),
        downstream=reach_of_groups(view, [Group(tables)])[Group(tables)],
        jobs=tuple(dict.fromkeys(stream.job_name for stream in lost if stream.job_name))[:_NAMED],
        users=tuple(commonest_first(user for stream in lost for user in stream.writer.users))[:_NAMED],
        next_step=next_step(source, finding),
        runbook=runbook,
        basis=basis,
    )
    return replace(finding, impact=impact, leading_tables=tuple(ranks)[:_NAMED])


def _concerned(view: View, source: Source | None, finding: Finding) -> Iterable[int]:
    """A finding that names no table concerns those that its source reports, or fails on."""
    if finding.tables or source is None:
        return map(id_of, finding.tables)
    table = failures if finding.kind is AlertKind.PARSE_FAILURES_HIGH else streams
    query = select(table.c.dataset_id).where(table.c.source_id == view.source_ids[source.name]).distinct()
    if finding.producer and table is streams:
        query = query.where(streams.c.producer == finding.producer)
    return filter(None, view.db.scalars(query))
