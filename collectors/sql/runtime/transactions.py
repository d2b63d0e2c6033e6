"""Follows each connection's open transaction, to tell which stored statements a later one undoes."""

from collections.abc import Sequence

from msgspec import Struct

from collectors.model.facts import Kind, Observation, Status
from collectors.sql.dialects import Dialect
from collectors.sql.model import Statement
from collectors.sql.text.transactions import Control, Verb, control_in

_MOST_CONNECTIONS = 300
_MOST_STATEMENTS = 2000
_DDL = (Kind.CREATE, Kind.CTAS, Kind.VIEW, Kind.ALTER, Kind.RENAME, Kind.DROP)

# A stored run is known by its time and its key.
RunKey = tuple[int, int]


class _Transaction(Struct, omit_defaults=True):
    # This is the log's own id for it, if it has one.
    id: str = ""
    # This is the time of its BEGIN, if that was seen.
    begun_at: int | None = None
    runs: list[RunKey] = []
    # This maps each savepoint to the number of runs before it.
    savepoints: dict[str, int] = {}
    has_failed: bool = False

    def undo(self, since: int, until: int) -> list[RunKey]:
        """A log may be out of order, so it leaves the runs that are not dated within the transaction."""
        undone, self.runs = self.runs[since:], self.runs[:since]
        return [run for run in undone if (self.begun_at or 0) <= run[0] <= until]


class Transactions(Struct, omit_defaults=True):
    """Stored as JSON with a cursor. Past its limit, it forgets the connections that were idle longest."""

    open: dict[str, _Transaction] = {}

    def note(self, observation: Observation, ran: Sequence[Statement], run: RunKey, dialect: Dialect) -> list[RunKey]:
        """Takes in a connection's next record, and gives the earlier ones that no longer count."""
        assert observation.sql
        current = self.open.pop(observation.connection, None)
        if current is None or (current.begun_at is None and current.id != observation.transaction):
            current = _Transaction(observation.transaction)
        undone: list[RunKey] = []
        if observation.is_correction and current.runs and any(one.writes or one.error for one in ran):
            undone.append(current.runs.pop())
        if observation.status is Status.FAILED and dialect.error_aborts:
            undone += current.undo(max(current.savepoints.values(), default=0), run[0])
            current.has_failed = True
        for statement in ran:
            if not dialect.transactional_ddl and any(write.lineage.kind in _DDL for write in statement.writes):
                current = _Transaction(current.id)
            elif statement.writes or statement.error:
                current.runs += [run] * (run not in current.runs[-1:] and len(current.runs) < _MOST_STATEMENTS)
            elif control := control_in(observation.sql.text, statement.start, statement.end):
                undone += [one for one in _undone_by(control, current, run[0]) if one != run]
                current = _after(control, current, run[0])
        if current.begun_at is not None or (current.id and current.runs):
            self.open[observation.connection] = current
            if len(self.open) > _MOST_CONNECTIONS:
                del self.open[next(iter(self.open))]
        return undone


def _undone_by(control: Control, transaction: _Transaction, at: int) -> list[RunKey]:
    if control.verb is Verb.ROLLBACK_TO and control.savepoint in transaction.savepoints:
        return transaction.undo(transaction.savepoints[control.savepoint], at)
    is_undone = control.verb is Verb.ROLLBACK or (control.verb is Verb.COMMIT and transaction.has_failed)
    return transaction.undo(0, at) if is_undone else []


def _after(control: Control, transaction: _Transaction, at: int) -> _Transaction:
    if control.verb is Verb.SAVEPOINT:
        transaction.savepoints[control.savepoint] = len(transaction.runs)
    elif control.verb is Verb.ROLLBACK_TO:
        transaction.has_failed = False
    else:
        return _Transaction(transaction.id, at if control.verb is Verb.BEGIN else None)
    return transaction
