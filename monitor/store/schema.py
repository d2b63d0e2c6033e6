"""The store's tables. A change here needs a migration.

Most ids are content hashes (`collectors.digest`), so that writers need no look-up to agree on them. Times are
milliseconds since the epoch, and blobs are MessagePack unless said otherwise.
"""

from __future__ import annotations

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)
from sqlalchemy.types import TypeEngine

metadata = MetaData()

# On SQLite only a plain INTEGER key is the row id, and it has 64 bits there anyway.
Number = BigInteger().with_variant(Integer(), "sqlite")
_Type = TypeEngine[Any] | type[TypeEngine[Any]]


def _key(name: str, kind: _Type = Number) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _serial() -> Column[Any]:
    return Column("id", Number, primary_key=True, autoincrement=True)


def _value(name: str, kind: _Type = Number) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _optional(name: str, kind: _Type = Number) -> Column[Any]:
    return Column(name, kind, nullable=True)


def _count(name: str) -> Column[Any]:
    return Column(name, Number, nullable=False, server_default="0")


def _sparse_index(name: str, column: str) -> Index:
    present = text(f"{column} IS NOT NULL")
    return Index(name, column, sqlite_where=present, postgresql_where=present)


# Collection

marks = Table("marks", metadata, _key("name", Text), _value("value"))

sources = Table(
    "sources",
    metadata,
    _serial(),
    Column("name", Text, nullable=False, unique=True),
    # Hash of the config that shapes what it reads. A repository is read again when it changes.
    _value("settings"),
    _value("first_seen_at"),
    _optional("first_event_at"),
    _optional("last_event_at"),
    _optional("last_pass_at"),
    _optional("last_success_at"),
    # When a pass first read to the end. Records before that are a backfill.
    _optional("caught_up_at"),
    _optional("error", Text),
    _count("records"),
    _count("failures"),
)

cursors = Table(
    "cursors", metadata, _key("source_id"), _key("key", Text), _value("json", Text), sqlite_with_rowid=False
)

# What a decoder, and the SQL it met, remember of a stream.
states = Table(
    "states", metadata, _key("source_id"), _key("stream", Text), _value("decoder", Text), _value("sql", Text)
)

# Bodies that came by HTTP, compressed: acknowledged, and not yet decoded.
inbox = Table(
    "inbox",
    metadata,
    _serial(),
    _value("source_id"),
    _value("received_at"),
    _value("body", LargeBinary),
    Index("inbox_by_source", "source_id", "id"),
    sqlite_autoincrement=True,
)

# What a user asked of the running service, and its answer.
requests = Table(
    "requests",
    metadata,
    _serial(),
    _value("source_id"),
    _value("reread", Boolean),
    _optional("outcome", LargeBinary),
    sqlite_autoincrement=True,
)

# Every record met so far, to tell duplicates. Led by time, so that inserts stay at one end of the tree.
seen = Table("seen", metadata, _key("at"), _key("source_id"), _key("key"), sqlite_with_rowid=False)

# The merged records of each run of a format that sends several, compressed.
partial_runs = Table(
    "partial_runs",
    metadata,
    _serial(),
    _value("source_id"),
    _value("key"),
    _value("updated_at"),
    _value("body", LargeBinary),
    Index("partial_runs_by_key", "source_id", "key", unique=True),
)

raw_blocks = Table(
    "raw_blocks",
    metadata,
    _serial(),
    _value("stored_at"),
    _value("body", LargeBinary),
    sqlite_autoincrement=True,
)

failures = Table(
    "failures",
    metadata,
    _key("id"),
    _value("source_id"),
    # Hash of the source, error and message: one cause.
    _value("cause"),
    _value("error", Text),
    _value("message", Text),
    _value("at"),
    _value("place", Text),
    # The file, for a repository's failures, which last only while the file has them.
    _optional("unit", Text),
    _value("body", LargeBinary),
    Index("failures_by_cause", "cause", "at"),
    Index("failures_by_unit", "source_id", "unit"),
)

ignored_causes = Table("ignored_causes", metadata, _key("cause"), _value("reason", Text), _value("at"))

skips = Table("skips", metadata, _key("source_id"), _key("reason", Text), _count("count"))

activity = Table(
    "activity",
    metadata,
    _key("source_id"),
    _key("hour"),
    *map(_count, ("records", "failures", "passes", "good_passes")),
    sqlite_with_rowid=False,
)

latencies = Table(
    "latencies",
    metadata,
    _key("source_id"),
    _key("hour"),
    _key("bucket"),
    _count("count"),
    _count("millis"),
    sqlite_with_rowid=False,
)

# The engines and schemas that a source has reported on.
reach = Table("reach", metadata, _key("source_id"), _key("engine", Text), _key("schema", Text), sqlite_with_rowid=False)

# Facts

datasets = Table(
    "datasets",
    metadata,
    _key("id"),
    _value("name", Text),
    _value("shape", Text),
    # Whether a run read it.
    _value("was_read", Boolean),
    # Counts the changes to its facts, so that a result from older ones does not clear `due_at`.
    _count("changes"),
    # When its result runs out: 0 if it already has, NULL if it never will.
    _optional("due_at"),
    _sparse_index("datasets_by_due_time", "due_at"),
    Index("datasets_by_name", "shape", "name"),
)

# SQL as it must be given to the engine again when a schema that it asked for changes.
scripts = Table(
    "scripts",
    metadata,
    _key("id"),
    _value("source_id"),
    _value("body", LargeBinary),
    _optional("stale", Boolean),
    _sparse_index("scripts_that_are_stale", "stale"),
)

script_needs = Table("script_needs", metadata, _key("dataset_id"), _key("script_id"), sqlite_with_rowid=False)

lineages = Table("lineages", metadata, _key("id"), _value("body", LargeBinary))

actors = Table("actors", metadata, _key("id"), *(_value(name, Text) for name in ("engine", "producer", "job", "user")))

# One row for each dataset that a record touches.
runs = Table(
    "runs",
    metadata,
    _value("dataset_id"),
    _value("ended_at"),
    _value("source_id"),
    # Hash of the record, or of its run id.
    _value("key"),
    _value("started_at"),
    # NULL for a read.
    _optional("lineage_id"),
    _value("basis"),
    _value("parsed", Boolean),
    _value("vague", Boolean),
    _value("job"),
    _optional("job_run"),
    _optional("engine_run"),
    _optional("actor_id"),
    _optional("partitions", LargeBinary),
    _optional("raw_block"),
    _optional("raw_index"),
    Index("runs_by_dataset", "dataset_id", "ended_at"),
    Index("runs_by_time", "ended_at"),
)

# Lineage that holds for a stretch of time without running: SQL in a repository, a view's definition.
declarations = Table(
    "declarations",
    metadata,
    _serial(),
    _value("source_id"),
    _value("unit", Text),
    _value("dataset_id"),
    _value("lineage_id"),
    _value("valid_from"),
    _optional("retired_at"),
    _value("place", Text),
    _value("revision", Text),
    _value("text", Text),
    Index("declarations_by_dataset", "dataset_id"),
    Index("declarations_by_unit", "source_id", "unit"),
)

# A repository's files, with how many statements each has now.
units = Table("units", metadata, _key("source_id"), _key("unit", Text), _count("records"), _count("failures"))

listings = Table(
    "listings",
    metadata,
    _key("dataset_id"),
    _key("source_id"),
    # The id of its name without the catalog.
    _optional("short_id"),
    _value("digest"),
    _value("body", LargeBinary),
    # Compressed, and read only to tell what changed.
    _value("partitions", LargeBinary),
    _optional("gone_at"),
    _sparse_index("listings_by_short_name", "short_id"),
)

# The schemas that an inventory lists, and up to when it is known to be complete.
listed_schemas = Table("listed_schemas", metadata, _key("source_id"), _key("schema", Text), _value("as_of"))

# Each account of a table's columns. The highest rank, then the latest, is believed.
table_columns = Table(
    "table_columns",
    metadata,
    _key("dataset_id"),
    _key("account"),
    _optional("short_id"),
    _value("rank"),
    _value("at"),
    _value("names", LargeBinary),
    _sparse_index("table_columns_by_short_name", "short_id"),
)

locations = Table("locations", metadata, _key("path_id"), _key("dataset_id"), _value("at"), sqlite_with_rowid=False)

acceptances = Table(
    "acceptances",
    metadata,
    _key("dataset_id"),
    _key("kind", Text),
    _key("method", Text),
    _value("reason", Text),
    _value("until"),
)

# Results: all of these can be worked out again from the facts, but for when a gap was first seen.

results = Table(
    "results",
    metadata,
    _key("dataset_id"),
    _value("name", Text),
    _value("judged_at"),
    _optional("verdict", Text),
    # Worst first. NULL for what lists leave out: paths, patterns, and tables with no verdict.
    _optional("severity"),
    _optional("family", Text),
    # Whether `tally` is part of the totals. Of a family, only the newest table's is.
    _value("counted", Boolean),
    _value("tally", LargeBinary),
    # The table whose facts include this alias's.
    _optional("same_as"),
    # Set while an inventory that covers its schema has yet to show whether it exists.
    _optional("awaits_listing", Boolean),
    # NULL for a plain table, of which others need know nothing.
    _optional("link", LargeBinary),
    _value("report", LargeBinary),
    Index("results_by_severity", "severity", "name"),
    _sparse_index("results_by_family", "family"),
    _sparse_index("results_by_alias", "same_as"),
    _sparse_index("results_awaiting_listing", "awaits_listing"),
)

# How one dataset's result relates to another dataset; see `monitor.store.datasets.Tie`.
ties = Table(
    "ties",
    metadata,
    _key("dataset_id"),
    _key("kind"),
    _key("other_id"),
    Index("ties_by_other", "other_id", "kind"),
    sqlite_with_rowid=False,
)

gaps = Table(
    "gaps",
    metadata,
    _key("dataset_id"),
    _key("kind", Text),
    _key("method", Text),
    _value("accepted", Boolean),
    _value("first_seen_at"),
    _value("body", LargeBinary),
)

# Writes that a source was expected to report, and has not.
misses = Table(
    "misses",
    metadata,
    _key("dataset_id"),
    _key("source_id"),
    _key("at"),
    _value("producer", Text),
    _value("witness_id"),
    Index("misses_by_source", "source_id", "at"),
    sqlite_with_rowid=False,
)

totals = Table("totals", metadata, _key("schema", Text), _key("figure", Text), _count("count"))
