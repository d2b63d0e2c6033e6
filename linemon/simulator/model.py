"""A warehouse as it really is: its tables, its jobs and their runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from inspect import cleandoc
from string import Template

from collectors.model.facts import Kind, Partition
from collectors.model.times import MINUTE
from linemon.simulator.queries import Flow, flow_of
from linemon.simulator.schedules import Schedule

FILE_SYSTEM = "hdfs://lake:8020"

_TYPES_BY_SUFFIX = {
    "bigint": ("_id", "_count", "quantity", "units"),
    "decimal(18,2)": ("amount", "price", "revenue", "cost", "margin", "rate", "score", "value", "spend"),
    "timestamp": ("_at",),
}


class Engine(StrEnum):
    HIVE = "hive"
    SPARK = "spark"
    # Writes files and registers them, and so shows in the metastore alone.
    OUTSIDE = "outside"


@dataclass(frozen=True)
class Table:
    name: str
    # The partition keys are not among these.
    columns: tuple[str, ...]
    owner: str
    partition_keys: tuple[str, ...] = ()
    # A view's query.
    definition: str = ""


@dataclass(frozen=True, eq=False)
class Statement:
    """Build one with `load`, `insert`, `create_as` or `select`. Its texts may hold `${variables}`."""

    sql: str
    flow: Flow = field(default_factory=Flow)
    # This is None for a statement that only reads.
    kind: Kind | None = None
    target: str = ""
    # The target's columns, without the partition keys.
    columns: tuple[str, ...] = ()
    # Partition keys that take the value of the variable of the same name.
    static_keys: tuple[str, ...] = ()
    # A last partition key, and the values that the data gives it.
    dynamic_key: str = ""
    dynamic_values: tuple[str, ...] = ()
    temporary: bool = False
    # What the repository holds, where that is not what runs.
    committed_sql: str = ""

    @property
    def partition_keys(self) -> tuple[str, ...]:
        return (*self.static_keys, self.dynamic_key) if self.dynamic_key else self.static_keys


@dataclass(frozen=True, eq=False)
class Job:
    name: str
    # The user that it runs as, and the owner of its tables.
    team: str
    # This is None for a script that is in the repository and never runs.
    schedule: Schedule | None
    statements: tuple[Statement, ...]
    engine: Engine = Engine.HIVE
    # A Spark job's OpenLineage namespace.
    producer: str = ""
    # Its OpenLineage events come from dbt, not from Spark's listener.
    dbt: bool = False
    # How long each statement usually takes.
    duration: int = 3 * MINUTE
    in_git: bool = True
    since: int = 0
    until: int | None = None


@dataclass(slots=True, eq=False)
class Run:
    """One attempt at one statement."""

    # Counts up through the simulation.
    number: int
    id: str
    # Shared by the statements of one run of the job, as is the time when the last of them ends.
    session: str
    session_end: int
    job: Job
    statement: Statement
    variables: Mapping[str, str]
    start: int
    end: int
    rows: int
    failed: bool

    @property
    def sql(self) -> str:
        return Template(self.statement.sql).substitute(self.variables)

    @property
    def target(self) -> str:
        return Template(self.statement.target).substitute(self.variables)

    @property
    def wrote(self) -> bool:
        """Whether it changed a table that outlives its session."""
        return not self.failed and self.statement.kind is not None and not self.statement.temporary

    @property
    def static_values(self) -> Partition:
        return tuple((key, self.variables[key]) for key in self.statement.static_keys)

    @property
    def partitions(self) -> tuple[Partition, ...]:
        fixed, key = self.static_values, self.statement.dynamic_key
        if key:
            return tuple((*fixed, (key, value)) for value in self.statement.dynamic_values)
        return (fixed,) if fixed else ()


def load(target: str, columns: str, by: str = "") -> Statement:
    """Load files from outside. `columns` and the static partition keys in `by` are split at spaces."""
    keys = tuple(by.split())
    folder = "/".join(["/landing", target.partition(".")[2], *(f"${{{key}}}" for key in keys or ["dt"])])
    sql = f"LOAD DATA INPATH '{folder}' OVERWRITE INTO TABLE {target}{_partition_clause(keys)}"
    return Statement(sql, kind=Kind.LOAD, target=target, columns=tuple(columns.split()), static_keys=keys)


def insert(target: str, query: str, by: str = "", dynamic: tuple[str, ...] = ()) -> Statement:
    """Overwrite a table or its partitions. With `dynamic` values, the last column is a partition key."""
    query, keys = cleandoc(query), tuple(by.split())
    flow = flow_of(query)
    columns = list(flow.columns)
    dynamic_key = columns.pop() if dynamic else ""
    sql = f"INSERT OVERWRITE TABLE {target}{_partition_clause(keys, dynamic_key)}\n{query}"
    return Statement(sql, flow, Kind.INSERT, target, tuple(columns), keys, dynamic_key, dynamic)


def create_as(target: str, query: str, *, temporary: bool = False) -> Statement:
    query = cleandoc(query)
    flow = flow_of(query)
    sql = f"CREATE {'TEMPORARY ' if temporary else ''}TABLE {target} STORED AS ORC AS\n{query}"
    return Statement(sql, flow, Kind.CTAS, target, tuple(flow.columns), temporary=temporary)


def select(query: str) -> Statement:
    query = cleandoc(query)
    return Statement(query, flow_of(query))


def view(name: str, owner: str, query: str) -> Table:
    query = cleandoc(query)
    return Table(name, tuple(flow_of(query).columns), owner, definition=query)


def tables_filled_by(jobs: Iterable[Job]) -> tuple[Table, ...]:
    """The tables that must exist before these jobs run."""
    tables = {
        statement.target: Table(statement.target, statement.columns, job.team, statement.partition_keys)
        for job in jobs
        for statement in job.statements
        if statement.kind in (Kind.LOAD, Kind.INSERT) and "$" not in statement.target
    }
    return tuple(tables.values())


def type_of(column: str) -> str:
    return next((name for name, suffixes in _TYPES_BY_SUFFIX.items() if column.endswith(suffixes)), "string")


def folder_of(table: str) -> str:
    """The table's path within `FILE_SYSTEM`."""
    schema, _, name = table.partition(".")
    return f"/warehouse/{schema}.db/{name}"


def _partition_clause(static_keys: tuple[str, ...], dynamic_key: str = "") -> str:
    parts = [f"{key}='${{{key}}}'" for key in static_keys] + ([dynamic_key] if dynamic_key else [])
    return f" PARTITION ({', '.join(parts)})" if parts else ""
