"""What the verdicts, gap kinds and marks mean, for the help."""

from monitor.reconcile.results import GapKind, Verdict

VERDICTS = {
    Verdict.UNCOVERED: "written, and no method says from what",
    Verdict.PARTIAL: "has lineage, and an open gap",
    Verdict.PENDING: "only just written; a source may still report it",
    Verdict.COVERED: "has lineage, and no open gap",
    Verdict.ROOT: "fed from outside",
    Verdict.UNKNOWN: "no source saw it written",
    Verdict.DORMANT: "not written in the window",
}
GAP_KINDS = {
    GapKind.NO_LINEAGE: "written, and no method says from what",
    GapKind.METHOD_MISSING: "an expected method has nothing on the table",
    GapKind.MISSED_RUNS: "a method knows the table, but missed some runs",
    GapKind.EDGE_CONFLICT: "methods disagree on what feeds it",
    GapKind.MISSING_PARTITIONS: "no run named some written partitions",
    GapKind.DYNAMIC_SQL: "a table's name is known only at run time",
    GapKind.MISSING_COLUMNS: "some columns have no known origin",
    GapKind.CATALOG_DRIFT: "the catalog lacks an edge, or shows a dead one",
}
MARKS = {
    "✗ ▲ ✓": "critical or missing; a warning; well, or over",
    "!": "a gap blames this method",
    "▪ ▒ █ ·": "in that hour: all, some or none reported; idle",
    "●": "a marked row",
    "↺": "lineage goes round in a circle here",
    "Capture": "the share of the last day's expected writes reported",
    "Feeds": "other tables downstream; … until they are counted",
}
