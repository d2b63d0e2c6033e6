"""What reconciling gives."""

from collections import Counter
from enum import StrEnum

from msgspec import Struct

from collectors.model.facts import Method, Origin
from monitor.model.streams import Stream
from monitor.model.words import counted
from monitor.reconcile.facts import PLAIN, CompactedHistory, Resolution


class Verdict(StrEnum):
    """Worst first."""

    UNCOVERED = "uncovered"
    PARTIAL = "partial"
    PENDING = "pending"
    COVERED = "covered"
    ROOT = "root"
    UNKNOWN = "unknown"
    DORMANT = "dormant"


class Absence(StrEnum):
    """Why a name has no verdict."""

    DECLARED = "declared"
    DROPPED = "dropped"
    RENAMED = "renamed"
    EXCLUDED = "excluded"
    ALIAS = "alias"
    PATH = "path"
    PATTERN = "pattern"
    SCRATCH = "scratch"
    SYSTEM = "system"


class GapKind(StrEnum):
    NO_LINEAGE = "no_lineage"
    METHOD_MISSING = "method_missing"
    MISSED_RUNS = "missed_runs"
    EDGE_CONFLICT = "edge_conflict"
    MISSING_PARTITIONS = "missing_partitions"
    DYNAMIC_SQL = "dynamic_sql"
    MISSING_COLUMNS = "missing_columns"
    CATALOG_DRIFT = "catalog_drift"


LINEAGE_METHODS = (Method.STATIC, Method.HOOK, Method.LOG)


class Evidence(Struct, frozen=True, array_like=True):
    """Points at a run by its end, or at a declaration by its place."""

    source: str
    at: int | None = None
    place: str = ""


class Gap(Struct, kw_only=True, omit_defaults=True):
    kind: GapKind
    # The method at fault, where there is one.
    method: Method | None = None
    detail: str
    fix: str
    evidence: tuple[Evidence, ...] = ()
    partitions: tuple[str, ...] = ()
    # For each of `partitions`, this holds the run that probably wrote it.
    probable_runs: tuple[Evidence | None, ...] = ()
    accepted: bool = False
    # This is the source at fault, where there is one.
    source: str = ""
    # Gaps of one kind and method that share this, such as "job nightly", have one cause. Without it, it stands alone.
    shares: str = ""


class Account(Struct, array_like=True):
    """What one method says of a table."""

    upstreams: tuple[str, ...]
    # This counts the runs in the window, and is 0 for the static method.
    runs: int
    sources: tuple[str, ...]
    has_lineage: bool


class Miss(Struct, frozen=True, array_like=True):
    """A write that a source was expected to report, and has not."""

    source: str
    # Who behind that source last reported on the table.
    producer: str
    at: int
    witness: str


class Assessment(Struct, kw_only=True, omit_defaults=True):
    verdict: Verdict | None = None
    absence: Absence | None = None
    is_view: bool = False
    owner: str = ""
    last_written_at: int | None = None
    upstreams: tuple[str, ...] = ()
    methods: dict[Method, Account] = {}
    columns: tuple[Origin, ...] = ()
    columns_without_origin: tuple[str, ...] = ()
    # These are the partitions written in the window, with the methods that named each.
    partitions: tuple[tuple[str, tuple[Method, ...]], ...] = ()
    gaps: tuple[Gap, ...] = ()
    # These are the paths and topics that it is fed from directly.
    paths: tuple[str, ...] = ()
    # No current run reads these, and nothing has ended their edges. Each maps to when it was last seen.
    stale: dict[str, int] = {}

    @property
    def sources(self) -> set[str]:
        """All the datasets that a change of which may reach it."""
        return {*self.upstreams, *self.paths, *self.stale}

    @property
    def methods_with_lineage(self) -> tuple[Method, ...]:
        return tuple(method for method, account in self.methods.items() if account.has_lineage)

    @property
    def open_gaps(self) -> list[Gap]:
        return [gap for gap in self.gaps if not gap.accepted]

    def summary(self, method: Method) -> str:
        """Gives one cell of the table-by-method matrix."""
        account = self.methods.get(method)
        if account is None:
            return "-"
        return "declared" if method is Method.STATIC else counted(account.runs, "run")

    def tally(self) -> Counter[str]:
        """This table's part in every figure. Totals are sums of these, and are computed nowhere else."""
        tally = Counter({f"verdict:{self.verdict}": 1} if self.verdict else {})
        if self.verdict in (Verdict.COVERED, Verdict.PARTIAL):
            methods = self.methods_with_lineage
            tally.update(f"method:{method}" for method in methods)
            tally["confirmed"] = int(len(methods) > 1)
        if self.verdict in (Verdict.COVERED, Verdict.PARTIAL, Verdict.UNCOVERED):
            tally["columns:known"] = len(self.columns)
            tally["columns"] = len(self.columns) + len(self.columns_without_origin)
            tally["partitions:named"] = sum(1 for _, methods in self.partitions if methods)
            tally["partitions"] = len(self.partitions)
        return +tally


class Result(Struct):
    report: Assessment
    link: Resolution = PLAIN
    due_at: int | None = None
    misses: tuple[Miss, ...] = ()
    streams: list[Stream] = []
    # The patterns whose statements this table's runs fit.
    fitted_patterns: tuple[str, ...] = ()
    # Its repository's SQL reads these too, though they are no upstreams of it, as when its own name is a pattern.
    other_inputs: tuple[str, ...] = ()
    # The next snapshot of an inventory or a catalog may change it, even if it shows nothing new.
    awaits_listing: bool = False
    # The dataset's window is longer than the configured one if it is seldom written.
    window: int = 0
    # This is None if the result cannot be had from a compacted history.
    compacted: CompactedHistory | None = None
