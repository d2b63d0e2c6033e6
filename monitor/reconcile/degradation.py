"""Reports that still come, and lack what their stream used to have or what a witness proves."""

from collections.abc import Sequence
from typing import NamedTuple

from collectors.model.facts import WRITE_KINDS, Basis, Kind
from monitor.reconcile.declared import union
from monitor.reconcile.facts import Run
from monitor.reconcile.history import RunHistory
from monitor.reconcile.identity import Identity, Names
from monitor.reconcile.matching import MatchedWrite
from monitor.reconcile.upstreams import as_listed

_FED_KINDS = WRITE_KINDS - {Kind.LOAD, Kind.UPDATE, Kind.DELETE}


class Degradation(NamedTuple):
    lost: str
    # This is the last whole report, or 0 if there was none.
    whole_at: int
    # These are the reports since.
    times: list[int]


def degradation_of(history: RunHistory, reports: Sequence[tuple[MatchedWrite, list[Run]]]) -> Degradation:
    """Each report is a write, and the stream's own records of it."""
    identity, found = history.identity, Degradation("", 0, [])
    had_inputs: Names = frozenset()
    had_columns, whole_at = False, 0
    for matched, own in reports:
        # SQL that was parsed is taken at its word, and SQL that was not is a parse failure.
        if any(run.parsed or run.vague or run.lineage.kind not in _FED_KINDS for run in own):
            continue
        inputs = union(_read(identity, run, listed=True) for run in own)
        has_columns = any(origin.sources for run in own for origin in run.lineage.columns)
        proofs = [run for run in matched.runs if run.basis is Basis.EXECUTED or run.lineage.listed is not None]
        proven = union(_read(identity, run, listed=False) for run in proofs)
        is_confirmed = any(run not in own for run in proofs)
        # A scheduler's task may name only its outputs, and leave the rest to the engine's own event.
        is_told = any(run.source == own[0].source and run.lineage.own_inputs for run in matched.runs)
        if not inputs and ((proven or not is_confirmed) if had_inputs else (proven and not is_told)):
            lost = "inputs"
        elif (had_inputs - inputs) & proven:
            lost = "some inputs"
        elif had_columns and inputs and not has_columns:
            lost = "columns"
        else:
            # Only a witness can show that the job reads less than it did.
            had_inputs, had_columns = inputs if is_confirmed else had_inputs | inputs, has_columns
            whole_at = own[-1].ended_at if inputs else 0
            found = Degradation("", 0, [])
            continue
        found = Degradation(lost, whole_at, found.times)
        found.times.append(own[-1].ended_at)
    return found


def _read(identity: Identity, run: Run, *, listed: bool) -> Names:
    lineage = as_listed(run.lineage) if listed else run.lineage
    return identity.bases(lineage) or identity.paths(lineage)
