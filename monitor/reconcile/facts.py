"""What reconciling is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, tzinfo

from msgspec import Struct

from collectors.model.facts import NO_PARTITIONS, Basis, Lineage, Method, Partition, Partitions
from collectors.model.format import Advice, Capability
from monitor.model.naming import NameRules
from monitor.model.streams import Stream

# Records up to this far apart may tell of the same moment, as machines' clocks differ.
CLOCK_SKEW = 5 * 60_000

# Runs that repeat one another share a role: the source, the job and the lineage's id.
Role = tuple[str, int, int]
# A sender is a source, a producer and an engine. Airflow and Spark may share the first two.
Sender = tuple[str, str, str]


class Run(Struct, kw_only=True, gc=False, array_like=True):
    """One source's record of one statement on one dataset, or one write that an inventory shows."""

    source: str
    method: Method
    started_at: int
    ended_at: int
    lineage: Lineage
    basis: Basis
    lineage_id: int = 0
    key: int = 0
    # Its lineage comes from the SQL engine, as the repository's does, and not from a plan or a hook.
    parsed: bool = False
    # Its time or its target is not certain, so it is no witness against others.
    vague: bool = False
    job: int = 0
    # This is set only if the source names the job.
    job_run: int | None = None
    engine_run: int | None = None
    engine: str = ""
    producer: str = ""
    partitions: Partitions = NO_PARTITIONS
    # This is the system of its target, if that system shares names with another.
    system: str = ""
    user: str = ""
    job_name: str = ""

    @property
    def sender(self) -> Sender:
        return self.source, self.producer, self.engine

    @property
    def role(self) -> Role:
        return self.source, self.job, self.lineage_id

    @property
    def version(self) -> int:
        """What the statements of one run of its job share."""
        return self.key if self.job_run is None else self.job_run


class Repeats(Struct, array_like=True, gc=False):
    """What is kept of one role's runs that a later one stands for; see `monitor.reconcile.compaction`."""

    source: str
    job: int
    lineage_id: int
    method: Method
    # These three have an item for each run, oldest first.
    ends: list[int]
    versions: list[int]
    engine_runs: list[int]
    # When each partition was last named.
    named: dict[Partition, int]
    # For an inventory's partitions, this is the source and end of the run that probably made that write, if any.
    probable_runs: dict[Partition, tuple[str, int] | None] = {}

    @property
    def role(self) -> Role:
        return self.source, self.job, self.lineage_id


class CompactedHistory(Struct, array_like=True, gc=False):
    """A table's runs that ended before `until`, abridged."""

    until: int
    kept: list[Run]
    repeats: list[Repeats]


class Remarks(Struct, frozen=True, omit_defaults=True):
    """What a project such as dbt's says of a statement, beside its SQL."""

    owner: str = ""
    # The SQL reads these, and the project's list of its dependencies lacks them. It is None if there is no such list.
    unlisted: tuple[str, ...] | None = None


NO_REMARKS = Remarks()


class Declaration(Struct, kw_only=True, gc=False):
    source: str
    method: Method
    lineage: Lineage
    valid_from: int = 0
    retired_at: int | None = None
    place: str = ""
    remarks: Remarks = NO_REMARKS


class CatalogEntry(Struct, gc=False):
    """What one catalog shows as a table's upstreams. It is compared with the methods' accounts, and is none itself."""

    source: str
    # This is when the last pass that read the whole catalog began.
    as_of: int
    claims: list[Declaration]
    # What it shows in turn for the upstreams that no run or inventory knows.
    beyond: dict[str, list[Declaration]]


class InventoryEntry(Struct, kw_only=True, gc=False):
    """What the inventories say of a table."""

    is_view: bool = False
    partition_keys: tuple[str, ...] = ()
    has_times: bool = False
    owner: str = ""
    gone_at: int | None = None
    created_at: int | None = None
    has_commits: bool = False
    # From this time on, the server's counters would have shown a write.
    counted_since: int | None = None


class Resolution(Struct, frozen=True, omit_defaults=True):
    """What other datasets' results need to know of one."""

    # The table that this name stands for: a location's table, a fuller name, or the name after a rename.
    same_as: str = ""
    # The tables behind it, for a view or a plain path. None for a table, and for a view of unknown definition.
    behind: tuple[str, ...] | None = None
    is_view: bool = False
    # This is when `behind` last changed.
    since: int = 0
    # The tables that a pattern's statements fit, as hashes of those statements; or a pattern's own hash.
    fits: tuple[int, ...] = ()
    # Lineage passes through it.
    is_scratch: bool = False
    # It is an engine's own catalog or stand-in, and nothing's upstream.
    is_system: bool = False
    # These tables have the same name in other systems.
    namesakes: tuple[str, ...] = ()


PLAIN = Resolution()


class DatasetFacts(Struct, kw_only=True):
    name: str
    # These are the dataset's own runs, and those that it took over through a rename or an alias, in order of their
    # ends.
    runs: list[Run] = []
    # Further runs, if its history is abridged.
    repeats: list[Repeats] = []
    declarations: list[Declaration] = []
    # Statements whose target is a pattern that fits this table's name.
    pattern_declarations: list[Declaration] = []
    # For a pattern, these are the hashes of its statements that some table's runs fit.
    fitted: frozenset[int] = frozenset()
    catalogs: list[CatalogEntry] = []
    listing: InventoryEntry | None = None
    # An inventory that covers the dataset's schema is known to be complete up to this time.
    listed_as_of: int | None = None
    columns: tuple[str, ...] = ()
    was_read: bool = False
    # Whether a repository's present SQL reads it. Known only where static sources are all there is.
    is_declared_input: bool = False
    # The table that this path or catalog-less name is another name of.
    alias_of: str = ""
    namesakes: tuple[str, ...] = ()
    # These are its streams as they were last judged.
    streams: list[Stream] = []
    # Each is the source and the start of a run that names it as an output, and has not ended.
    open_runs: list[tuple[str, int]] = []
    # Each is a source, and one of its tasks that was running at the last write that only a log shows.
    tasks: list[tuple[str, str]] = []
    # For a wildcard table, these are the tables that fit it.
    shards: tuple[str, ...] = ()
    # Its runs are not as they are stored, as some were fed through scratch tables or belong to a namesake.
    is_rewritten: bool = False
    # Of every name that the facts mention.
    links: Mapping[str, Resolution] = {}
    # This maps a gap kind and a method to the time until which that gap is accepted.
    accepted: Mapping[tuple[str, str], int] = {}


@dataclass(frozen=True)
class SourceRules:
    """What may be expected of one source."""

    name: str
    method: Method
    capability: Capability
    settle: int
    tables: tuple[str, ...] = ()
    warehouses: tuple[str, ...] = ("default",)
    sample_rate: float = 1.0
    dialect: str = ""
    # These are the source's configured engine, or else those that it has reported. There are none if that is unknown.
    engines: tuple[str, ...] = ()
    schemas: frozenset[str] = frozenset()
    # The source can be expected to have runs from this time on.
    since: int = 0
    is_pushed: bool = False
    # The source's local times are in this zone.
    zone: tzinfo = UTC
    # A source whose records have no addresses reports on this one of the systems that share names.
    system: str = ""
    # It may report on the tables that have these systems' labels as their prefixes.
    prefixes: tuple[str, ...] = ()
    # Its times are ahead of the other sources' by this much.
    clock_offset: int = 0
    advice: Mapping[str, Advice] = field(default_factory=dict)


@dataclass(frozen=True)
class Systems:
    """The systems that have names in common. Each is known by the label of one of its addresses."""

    by_address: Mapping[str, str] = field(default_factory=dict)
    # Of namesakes, the one whose system comes first has no prefix.
    order: tuple[str, ...] = ()
    # This maps each label that was ever a prefix to its system now.
    by_label: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Rules:
    window: int
    sources: Mapping[str, SourceRules]
    roots: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    names: NameRules = field(default_factory=NameRules)
    systems: Systems = field(default_factory=Systems)
    # Some sources leave these catalogs out of their names.
    implied_catalogs: frozenset[str] = frozenset()
    # These are (table pattern, owner) pairs, the most specific first.
    owners: tuple[tuple[str, str], ...] = ()

    @property
    def only_static(self) -> bool:
        return {source.method for source in self.sources.values()} - {Method.CATALOG} == {Method.STATIC}


class Now:
    """The time of a judgement. It notes each deadline that it is asked about, and so when to judge again."""

    def __init__(self, at: int) -> None:
        self.at = at
        self.due: int | None = None

    def reached(self, deadline: int) -> bool:
        if deadline <= self.at:
            return True
        if self.due is None or deadline < self.due:
            self.due = deadline
        return False
