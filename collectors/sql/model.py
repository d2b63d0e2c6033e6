"""What goes into the SQL engine and what comes out. Importing this does not load sqlglot."""

from collections.abc import Callable

from msgspec import Struct

from collectors.model.facts import Read, Write

# A table's columns in order, partition keys last, or None if they are unknown.
Schemas = Callable[[str], tuple[str, ...] | None]


class Context(Struct, frozen=True, omit_defaults=True, cache_hash=True):
    dialect: str
    default_catalog: str = ""
    default_schema: str = "default"
    variables: tuple[tuple[str, str], ...] = ()


class Script(Struct, frozen=True, omit_defaults=True, gc=False):
    """All that an analysis depends on besides schemas, so that it can be stored and run again."""

    text: str
    context: Context
    # Earlier statements of the session that `text` depends on: USE, SET, and those that built its
    # temporary tables. They are analysed first, and are not reported.
    prelude: tuple[str, ...] = ()


class SqlError(Struct, frozen=True):
    # A short class in snake case: "syntax", "unsupported", "too_large", "too_deep", "timeout", "crash".
    error: str
    # The cause, free of positions and literals, so that failures group by it.
    message: str
    # Counted from 1 in the script's text.
    line: int = 1
    column: int = 1
    # The targets that the statement probably writes.
    tables: tuple[str, ...] = ()


class Statement(Struct, frozen=True, omit_defaults=True, gc=False):
    # These are the statement's first line, and its slice of the script's text.
    line: int
    start: int
    end: int
    # Temporary tables are collapsed out of inputs; writes to them are marked `temporary`.
    writes: tuple[Write, ...] = ()
    # What a statement without writes reads.
    reads: tuple[Read, ...] = ()
    error: SqlError | None = None


class Analysis(Struct, frozen=True, gc=False):
    # Scripts with one key have, given the same schemas, the same lineage in the same order. Only their
    # partitions and positions differ. Which writes a script has never depends on the schemas.
    key: int
    # This is like `key`, but also blind to dates inside names and paths. It stands for the job where a source names
    # none. Both are signed 64-bit numbers, and the same in every process.
    job: int
    statements: tuple[Statement, ...]
    # The schemas that were asked for, with the answers.
    consulted: tuple[tuple[str, tuple[str, ...] | None], ...] = ()
