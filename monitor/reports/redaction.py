"""Takes the values of users' SQL out of a report, which is mailed and kept for good."""

import re

from msgspec.structs import replace

from collectors.sql.text.literals import shape, without_expression, without_values
from monitor.delivery.redaction import redacted_evidence
from monitor.reconcile.results import GapKind
from monitor.reports.model import FailureLine, Fix, WeeklyReport

_TEXT_KEPT = 240
# Other failures keep a whole record, in which nothing tells a value from the rest.
_SQL_ERRORS = ("syntax", "unsupported", "too_large", "too_deep", "timeout", "crash")
_PARTITION_VALUES = re.compile(r"=.*?(?=; probably from [\d,]+ run|\Z)", re.DOTALL)


def redacted(report: WeeklyReport) -> WeeklyReport:
    """Changes nothing the second time, so it also serves for a stored report of any release."""
    return replace(
        report,
        incidents=[replace(one, evidence=redacted_evidence(one.kind, one.evidence)) for one in report.incidents],
        failure_groups=list(map(_failure, report.failure_groups)),
        fixes=[replace(fix, detail=_detail(fix)) for fix in report.fixes],
        asks=[replace(fix, detail=_detail(fix)) for fix in report.asks],
    )


def _failure(line: FailureLine) -> FailureLine:
    text = shape(line.text) if line.error in _SQL_ERRORS else ""
    return replace(line, message=without_values(line.message), text=text[:_TEXT_KEPT] + "…" * (len(text) > _TEXT_KEPT))


def _detail(fix: Fix) -> str:
    if fix.kind == GapKind.MISSING_PARTITIONS:
        return _PARTITION_VALUES.sub("=?", fix.detail)
    if fix.kind == GapKind.MISSING_COLUMNS or " takes the column " in fix.detail:
        # In a sentence, a column's opening bracket may follow a word and a space.
        return without_expression(re.sub(r" \(.*", " ?", fix.detail, flags=re.DOTALL))
    return fix.detail
