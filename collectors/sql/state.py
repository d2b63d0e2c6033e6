"""What a script's earlier statements have established: names in force, variables, schemas, temporaries."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from collectors.model.facts import NO_PARTITIONS, Kind, Lineage, Origin, Partitions, Write
from collectors.model.names import SESSION_CATALOGS, WILDCARD, is_path, is_pattern, same_table
from collectors.sql.dialects import Dialect
from collectors.sql.model import Context, Schemas
from collectors.sql.problems import Problem
from collectors.sql.relations import (
    CONSTANT,
    SOMETHING,
    Derived,
    OtherColumns,
    OutputColumn,
    Reads,
    Relation,
    Sources,
    expand,
    fields,
    is_complete,
    union_by_name,
)
from collectors.sql.text.placeholders import HOLE
from collectors.sql.text.templates import variable_key, with_wildcards
from collectors.sql.tokens import Part

_FILE_FORMATS = frozenset(
    {"parquet", "orc", "json", "csv", "text", "avro", "delta", "binaryfile", "hudi", "iceberg", "xml"}
)
_TEMPORARY_SCHEMAS = frozenset({"pg_temp", "_session"})
# BigQuery's partition and snapshot decorators, and Trino's metadata tables.
_DECORATOR = re.compile(r"(?<=.)[$@].*")
# Spark's `t@v3` and `t@20240101000000000`.
_VERSION = re.compile(r"(?<=.)@v?\d+$")


@dataclass
class Routine:
    """What a procedure, a function, a trigger or a prepared statement does when it runs."""

    writes: list[Write] = field(default_factory=list)
    reads: Reads = field(default_factory=Reads)
    # These are the rows that a table function gives.
    relation: Relation = field(default_factory=lambda: [OtherColumns()])
    # This is why a statement of its body was not understood.
    problem: Problem | None = None
    # A trigger's function can be analysed only together with its trigger.
    trigger_body: str = ""
    # A trigger fires on these of INSERT, UPDATE and DELETE.
    events: frozenset[str] = frozenset()


class ScriptState:
    def __init__(self, dialect: Dialect, context: Context, schemas: Schemas) -> None:
        self.dialect = dialect
        self.catalog = self.fold(context.default_catalog, quoted=True)
        self.search_path = [self.fold(context.default_schema, quoted=True)] if context.default_schema else []
        self.first_path = self.search_path
        # How many IFs and loops are open.
        self.branches = 0
        # Values that are pasted into the text.
        self.variables = {variable_key(name): value for name, value in context.variables}
        # These variables were used in names, and have no value.
        self.unset: set[str] = set()
        # The SQL language's own variables, by lower-case name. What is not known of a value is a hole.
        self.locals: dict[str, str] = {}
        # These variables got their value from a query, which read this.
        self.queried: dict[str, Reads] = {}
        # These variables hold a row: a loop's, or a trigger's NEW and OLD.
        self.rows: dict[str, Derived] = {}
        self.routines: dict[str, Routine] = {}
        # The statements that follow are this routine's unquoted body.
        self.open_routine: Routine | None = None
        # These are each table's triggers by name, and the table whose trigger is being analysed.
        self.triggers: dict[str, dict[str, Routine]] = {}
        self.trigger_table = ""
        # This has what fills each materialized view.
        self.materialized: dict[str, Write] = {}
        # These are the rows of the last query, which a function of plain SQL returns.
        self.result: Relation = [OtherColumns()]
        # The URL of each stage that the script created, by `@name`.
        self.stages: dict[str, str] = {}
        # Columns that the engine works out, and that an INSERT therefore passes over.
        self.computed: dict[str, set[str]] = {}
        # What the present statement reads without writing it anywhere.
        self.reads = Reads()
        # Whether a DECLARE section is open, in which each statement declares a variable.
        self.declaring = False
        # In a Databricks pipeline, `LIVE.t` is the pipeline's own table `t`.
        self.in_pipeline = False
        # The names in which a star was written, and does not stand for something that is known only at run time.
        self._wildcards: set[str] = set()
        self._unqualified: set[str] = set()
        self._ask = schemas
        self._schemas: dict[str, tuple[str, ...] | None] = {}
        self._answers: dict[str, tuple[str, ...] | None] = {}
        # The name that the callback knows a table by, where the script has renamed it.
        self._renamed: dict[str, str] = {}
        self._fallback_schemas: dict[str, tuple[str, ...]] = {}
        self._temporaries: dict[str, Derived] = {}
        # A temporary table is found by its bare name, whatever schema is in force.
        self._temporary_names: dict[str, str] = {}

    def fold(self, name: str, quoted: bool = False) -> str:
        folds_to = self.dialect.folds_to
        if quoted and folds_to and (folds_to == "lower" or name != name.upper()):
            return name
        return name.lower()

    def table(self, parts: list[Part], *, new: bool = False) -> str:
        """The full name. A `new` table goes to the current schema, and nothing shadows it."""
        if self.is_file(parts):
            return self.location(parts[1][0]) or WILDCARD
        names = self._spell(parts)
        if len(names) == 1:
            if names[0] == WILDCARD:
                return WILDCARD
            if not new and names[0] in self._temporary_names:
                return self._temporary_names[names[0]]
            if not new and len(self.search_path) > 1:
                candidates = (self._qualify([schema, *names]) for schema in self.search_path)
                if found := next(filter(self.columns, candidates), None):
                    return found
            names = self.search_path[:1] + names
        table = self._qualify(names)
        if parts[-1][0].endswith(WILDCARD) and not any(HOLE in part for part, _ in parts):
            self._wildcards.add(table)
        return table

    def temporary_name(self, parts: list[Part]) -> str:
        """Most engines keep temporaries in no schema, so that `orders` does not hide `public.orders`."""
        names = self._spell(parts)
        in_schema = len(names) > 1 or self.dialect.family in ("hive", "snowflake", "flink")
        return self.table(parts, new=True) if in_schema else names[0]

    def is_file(self, parts: list[Part]) -> bool:
        """Spark's format.`path`."""
        if len(parts) != 2 or parts[0][0].lower() not in _FILE_FORMATS:
            return False
        name, is_quoted = parts[1]
        return "/" in name or (is_quoted and name.startswith(HOLE) and self.dialect.family == "spark")

    def _spell(self, parts: list[Part]) -> list[str]:
        family = self.dialect.family
        names = [with_wildcards(self.fold(*part)) for part in parts]
        if family in ("bigquery", "hive"):
            names = ".".join(names).split(".")
        if family in ("bigquery", "trino"):
            names[-1] = _DECORATOR.sub("", names[-1])
        elif family == "spark":
            names[-1] = _VERSION.sub("", names[-1])
        if len(names) == 2 and (names[0] in _TEMPORARY_SCHEMAS or (self.in_pipeline and names[0] == "live")):
            return names[1:]
        return [name or ("dbo" if family == "tsql" else "public") for name in names]

    def _qualify(self, names: list[str]) -> str:
        if len(names) == 2 and self.catalog:
            names = [self.catalog, *names]
        return ".".join(names[1:] if len(names) > 2 and names[0] in SESSION_CATALOGS else names)

    def location(self, text: str) -> str | None:
        """A path or a stage as a dataset's name, if it can be spelled as a path."""
        stage, slash, inside = text.partition("/")
        if url := self.stages.get(stage.lower()):
            text = url.rstrip("/") + slash + inside
        path = with_wildcards(text)
        return (path.rstrip("/") or path) if is_path(path) else None

    def variable(self, name: str) -> str:
        return self.locals.get(name.lower(), self.variables.get(name, HOLE))

    def routine(self, parts: list[Part]) -> Routine | None:
        """A definition may have been made under another search path, so a bare name that only it has will do."""
        name = self.table(parts, new=True)
        if name in self.routines:
            return self.routines[name]
        bare = name.rpartition(".")[2]
        fitting = [one for one in self.routines if one.rpartition(".")[2] == bare]
        if len(parts) > 1:
            fitting = [one for one in fitting if one in self._unqualified or same_table(one, name)]
        return self.routines[fitting[0]] if len(fitting) == 1 else None

    def add_routine(self, parts: list[Part]) -> Routine:
        name = self.table(parts, new=True)
        if len(parts) == 1:
            self._unqualified.add(name)
        self.routines[name] = Routine()
        return self.routines[name]

    def columns(self, table: str) -> tuple[str, ...] | None:
        if temporary := self._temporaries.get(table):
            return column_names(expand(temporary.relation, self.stored_columns)) or None
        return self.stored_columns(table)

    def stored_columns(self, table: str) -> tuple[str, ...] | None:
        if table in self._schemas:
            return self._schemas[table]
        asked = self._renamed.get(table, table)
        if asked not in self._answers:
            self._answers[asked] = None if is_pattern(asked) or is_path(asked) else self._ask(asked)
        return self._answers[asked] or self._fallback_schemas.get(table)

    def expand(self, relation: Relation) -> Relation:
        return expand(relation, self.stored_columns)

    def define(self, table: str, columns: tuple[str, ...] | None, *, if_absent: bool = False) -> None:
        if table == WILDCARD:
            return
        if if_absent:
            if columns:
                self._fallback_schemas.setdefault(table, columns)
            return
        for known in (self._schemas, self._fallback_schemas, self._renamed):
            known.pop(table, None)
        if columns:
            self._schemas[table] = columns

    def change_columns(self, table: str, added: Sequence[str] = (), renamed: Mapping[str, str] | None = None) -> None:
        """A column that is renamed to nothing is dropped."""
        renamed = renamed or {}
        if temporary := self._temporaries.get(table):
            relation = [
                OutputColumn(renamed.get(item.name, item.name), item.sources)
                if isinstance(item, OutputColumn)
                else (OtherColumns() if renamed else item)
                for item in self.expand(temporary.relation)
                if isinstance(item, OtherColumns) or renamed.get(item.name) != ""
            ]
            relation += [OutputColumn(name, CONSTANT) for name in added]
            self._temporaries[table] = Derived(relation, temporary.reads)
        elif defined := self._schemas.get(table):
            names = [*filter(None, (renamed.get(name, name) for name in defined)), *added]
            # New columns go before the partition keys, and which those are is not kept.
            unsure = added and self.dialect.family in ("hive", "spark")
            self.define(table, None if unsure else tuple(dict.fromkeys(names)))

    def read(self, table: str, reads: Reads) -> Relation:
        if temporary := self._temporaries.get(table):
            reads.add(temporary.reads)
            return temporary.relation
        reads.inputs.add(table)
        return [OtherColumns(table)]

    def is_temporary(self, table: str) -> bool:
        return table in self._temporaries

    def add_temporary(self, table: str, relation: Relation, reads: Reads) -> None:
        self._temporaries[table] = Derived(relation, reads)
        if not table.startswith("global_temp."):
            self._temporary_names[table.rpartition(".")[2]] = table

    def drop(self, table: str) -> None:
        if self._temporaries.pop(table, None):
            self._temporary_names.pop(table.rpartition(".")[2], None)
        else:
            self.define(table, None)
            self._schemas[table] = None

    def rename(self, old: str, new: str) -> None:
        if temporary := self._temporaries.get(old):
            self.add_temporary(new, temporary.relation, temporary.reads)
        else:
            self.define(new, self._schemas.get(old))
            self._renamed[new] = self._renamed.get(old, old)
        self.drop(old)

    def swap(self, one: str, other: str) -> None:
        ours, theirs = self.stored_columns(one), self.stored_columns(other)
        self._schemas[one], self._schemas[other] = theirs, ours

    def empty(self, table: str) -> None:
        """A temporary table that is emptied no longer carries what was put in it."""
        if temporary := self._temporaries.get(table):
            relation = self.expand(temporary.relation)
            blank = [
                OutputColumn(item.name, CONSTANT) if isinstance(item, OutputColumn) else OtherColumns()
                for item in relation
            ]
            self._temporaries[table] = Derived(blank, Reads())

    def fill(self, table: str, relation: Relation, reads: Reads) -> None:
        """Add to what a temporary table carries. Other tables are their own source."""
        if not (temporary := self._temporaries.get(table)):
            return
        held = self.expand(temporary.relation)
        if not is_complete(held):
            # An untouched column of a table that was copied whole keeps its origin.
            known = {column.name for column in fields(held)}
            rests = [item for item in held if isinstance(item, OtherColumns)]
            for column in fields(relation):
                if column.name not in known:
                    held.append(OutputColumn(column.name, rests[0].origin(column.name)))
        added = {column.name: column.sources for column in fields(union_by_name(relation, [], self.columns))}
        other = CONSTANT if is_complete(relation) else OtherColumns().sources
        filled: Relation = [
            OutputColumn(item.name, item.sources | added.get(item.name, other))
            if isinstance(item, OutputColumn)
            else (OtherColumns() if other else item.without(added))
            for item in held
        ]
        united = Reads()
        united.add(temporary.reads)
        united.add(reads)
        self._temporaries[table] = Derived(filled, united)

    def write(
        self,
        target: str,
        kind: Kind,
        reads: Reads | None = None,
        relation: Relation | None = None,
        *,
        schema: tuple[str, ...] = (),
        names_assumed: bool = False,
        partitions: Partitions = NO_PARTITIONS,
    ) -> Write:
        reads = reads or Reads()
        origins: dict[str, Sources] = {}
        for column in fields(relation or []):
            origins[column.name] = origins.get(column.name, CONSTANT) | column.sources
        columns = tuple(
            Origin(name, tuple(sorted(sources)))
            for name, sources in origins.items()
            if name and HOLE not in name and SOMETHING not in sources
        )
        temporary = target in self._temporaries
        lineage = Lineage(
            self.table([(target, True)], new=True) if temporary and "." not in target else target,
            kind,
            inputs=tuple(sorted(reads.inputs)),
            columns=columns,
            indirect=tuple(sorted(reads.indirect - {SOMETHING})),
            schema=schema,
            temporary=temporary,
            names_assumed=names_assumed,
            wildcards=tuple(sorted(self._wildcards & reads.inputs)),
            opaque=tuple(sorted(reads.opaque)),
        )
        return Write(lineage, partitions)


def column_names(relation: Relation) -> tuple[str, ...]:
    """Every column's name, or none if any is unknown."""
    names = tuple(item.name if isinstance(item, OutputColumn) else "" for item in relation)
    return names if all(name and HOLE not in name for name in names) else ()
