"""The store's tables. A change here needs a migration.

Most ids are content hashes (`collectors.digest`), so that writers need no look-up to agree on them. Times are
milliseconds since the epoch, and blobs are MessagePack unless said otherwise.
"""

from sqlalchemy import (
    Boolean,
    Column,
    Index,
    LargeBinary,
    Table,
)

from monitor.store.schema.column_types import count, key, metadata, optional, serial, sparse_index, value
from monitor.store.schema.texts import ShortText, Text

# Collection

marks = Table("marks", metadata, key("name", ShortText), value("value"))

sources = Table(
    "sources",
    metadata,
    serial(),
    Column("name", ShortText, nullable=False, unique=True),
    # Hash of the config that shapes what it reads. A repository is read again when it changes.
    value("settings"),
    value("first_seen_at"),
    optional("first_event_at"),
    optional("last_event_at"),
    optional("last_pass_at"),
    optional("last_success_at"),
    # When a pass first read to the end. Records before that are a backfill.
    optional("caught_up_at"),
    # Its runs before this are rolled up, and its records no longer known as duplicates.
    optional("expired_until"),
    optional("error", Text),
    count("records"),
    count("failures"),
)

cursors = Table(
    "cursors", metadata, key("source_id"), key("key", ShortText), value("json", Text), sqlite_with_rowid=False
)

# What a decoder, and the SQL it met, remember of a stream.
states = Table(
    "states", metadata, key("source_id"), key("stream", ShortText), value("decoder", Text), value("sql", Text)
)

# Bodies that came by HTTP, compressed: acknowledged, and not yet decoded.
inbox = Table(
    "inbox",
    metadata,
    serial(),
    value("source_id"),
    value("received_at"),
    # The size is in bytes, before compression.
    value("size"),
    value("body", LargeBinary),
    Index("inbox_by_source", "source_id", "id"),
    sqlite_autoincrement=True,
)

# What a user asked of the running service, and its answer.
requests = Table(
    "requests",
    metadata,
    serial(),
    value("source_id"),
    value("reread", Boolean),
    optional("outcome", LargeBinary),
    sqlite_autoincrement=True,
)

# Every record met so far, to tell duplicates. Led by time, so that inserts stay at one end of the tree.
seen = Table("seen", metadata, key("at"), key("source_id"), key("key"), value("size"), sqlite_with_rowid=False)

# The merged records of each run of a format that sends several, compressed.
partial_runs = Table(
    "partial_runs",
    metadata,
    serial(),
    value("source_id"),
    value("key"),
    value("updated_at"),
    value("body", LargeBinary),
    Index("partial_runs_by_key", "source_id", "key", unique=True),
    Index("partial_runs_by_time", "updated_at"),
)

raw_blocks = Table(
    "raw_blocks",
    metadata,
    serial(),
    value("stored_at"),
    value("body", LargeBinary),
    Index("raw_blocks_by_time", "stored_at"),
    sqlite_autoincrement=True,
)

failures = Table(
    "failures",
    metadata,
    key("id"),
    value("source_id"),
    # Hash of the source, error and message: one cause.
    value("cause"),
    value("error", Text),
    value("message", Text),
    value("at"),
    value("place", Text),
    # The file, for a repository's failures, which last only while the file has them.
    optional("unit", ShortText),
    value("body", LargeBinary),
    # This is the first of the tables that the record seems to write.
    optional("dataset_id"),
    sparse_index("failures_by_dataset", "dataset_id"),
    Index("failures_by_cause", "cause", "at"),
    Index("failures_by_unit", "source_id", "unit"),
)

ignored_causes = Table("ignored_causes", metadata, key("cause"), value("reason", Text), value("at"))

skips = Table("skips", metadata, key("source_id"), key("reason", ShortText), count("count"))

activity = Table(
    "activity",
    metadata,
    key("source_id"),
    key("hour"),
    *map(count, ("records", "failures", "passes", "good_passes")),
    sqlite_with_rowid=False,
)

latencies = Table(
    "latencies",
    metadata,
    key("source_id"),
    key("hour"),
    key("bucket"),
    count("count"),
    count("millis"),
    sqlite_with_rowid=False,
)

# The engines and schemas that a source has reported on. `is_new` is set until the schema's tables are made due.
reach = Table(
    "reach",
    metadata,
    key("source_id"),
    key("engine", ShortText),
    key("schema", ShortText),
    value("is_new", Boolean),
    sqlite_with_rowid=False,
)

# Facts

datasets = Table(
    "datasets",
    metadata,
    key("id"),
    value("name", ShortText),
    value("shape", ShortText),
    # Whether a run read it.
    value("was_read", Boolean),
    # Counts the changes to its facts, so that a result from older ones does not clear `due_at`.
    count("changes"),
    # The dataset's result runs out at this time. It is 0 if it already has, and NULL if it never will.
    optional("due_at"),
    # The earliest start of a run that came or went since it was judged.
    optional("changed_from"),
    # The id of its name without the catalog.
    optional("short_id"),
    sparse_index("datasets_by_due_time", "due_at"),
    sparse_index("datasets_by_short_name", "short_id"),
    Index("datasets_by_name", "shape", "name"),
)

# SQL as it must be given to the engine again when a schema that it asked for changes.
scripts = Table(
    "scripts",
    metadata,
    key("id"),
    value("source_id"),
    value("body", LargeBinary),
    optional("stale", Boolean),
    sparse_index("scripts_that_are_stale", "stale"),
)

script_needs = Table("script_needs", metadata, key("dataset_id"), key("script_id"), sqlite_with_rowid=False)

# This holds each distinct lineage, compressed.
lineages = Table(
    "lineages",
    metadata,
    key("id"),
    optional("script_id"),
    value("body", LargeBinary),
    sparse_index("lineages_by_script", "script_id"),
)

actors = Table(
    "actors",
    metadata,
    key("id"),
    value("engine", ShortText),
    value("producer", ShortText),
    value("job", Text),
    value("user", Text),
    # When it was last met, to the week, so that most of its runs leave the row as it is.
    value("met_at"),
)

# This has one row for each dataset that a record touches.
runs = Table(
    "runs",
    metadata,
    value("dataset_id"),
    value("ended_at"),
    value("source_id"),
    # Hash of the record, or of its run id.
    value("key"),
    value("started_at"),
    # NULL for a read.
    optional("lineage_id"),
    value("basis"),
    value("parsed", Boolean),
    value("vague", Boolean),
    value("job"),
    optional("job_run"),
    optional("engine_run"),
    optional("actor_id"),
    optional("partitions", LargeBinary),
    optional("raw_block"),
    optional("raw_index"),
    Index("runs_by_dataset", "dataset_id", "ended_at"),
    Index("runs_by_time", "ended_at"),
)

# What is left of expired runs: a stretch in which one job's runs had the same lineages, with a row for each of those.
versions = Table(
    "versions",
    metadata,
    key("dataset_id"),
    key("source_id"),
    key("job"),
    key("first_at"),
    key("lineage_id"),
    value("last_at"),
    value("runs"),
    value("basis"),
    value("parsed", Boolean),
    value("is_named", Boolean),
    optional("actor_id"),
    sqlite_with_rowid=False,
)

# Lineage that holds for a stretch of time without running: SQL in a repository, a view's definition.
declarations = Table(
    "declarations",
    metadata,
    serial(),
    value("source_id"),
    value("unit", ShortText),
    value("dataset_id"),
    value("lineage_id"),
    value("valid_from"),
    optional("retired_at"),
    value("place", Text),
    value("revision", Text),
    value("text", Text),
    # This is a `monitor.reconcile.facts.Remarks`.
    optional("remarks", LargeBinary),
    Index("declarations_by_dataset", "dataset_id"),
    Index("declarations_by_unit", "source_id", "unit"),
)

# These are the routines, triggers and materialized views that each source has shown. `unit` is a repository's file.
definitions = Table(
    "definitions",
    metadata,
    key("source_id"),
    key("unit", ShortText),
    key("id"),
    value("body", LargeBinary),
    sqlite_with_rowid=False,
)

# A repository's files, with how many statements each has now.
units = Table("units", metadata, key("source_id"), key("unit", ShortText), count("records"), count("failures"))

# These are the places in a repository's files whose lineage cannot be read from them.
blind_spots = Table(
    "blind_spots", metadata, key("source_id"), key("unit", ShortText), key("place", ShortText), value("kind", Text)
)

listings = Table(
    "listings",
    metadata,
    key("dataset_id"),
    key("source_id"),
    # The id of its name without the catalog.
    optional("short_id"),
    value("digest"),
    value("body", LargeBinary),
    # Compressed, and read only to tell what changed.
    value("partitions", LargeBinary),
    optional("gone_at"),
    sparse_index("listings_by_short_name", "short_id"),
)

# The schemas that an inventory lists, and up to when it is known to be complete.
listed_schemas = Table("listed_schemas", metadata, key("source_id"), key("schema", ShortText), value("as_of"))

# This holds each account of a table's columns. The one of the highest rank, and then the latest, is believed.
table_columns = Table(
    "table_columns",
    metadata,
    key("dataset_id"),
    key("account"),
    optional("short_id"),
    value("rank"),
    value("at"),
    value("names", LargeBinary),
    sparse_index("table_columns_by_short_name", "short_id"),
)


acceptances = Table(
    "acceptances",
    metadata,
    key("dataset_id"),
    key("kind", ShortText),
    key("method", ShortText),
    value("reason", Text),
    value("until"),
)

# Results: all of these can be worked out again from the facts, but for when a gap was first seen.

results = Table(
    "results",
    metadata,
    key("dataset_id"),
    value("name", ShortText),
    value("judged_at"),
    optional("verdict", Text),
    # Worst first. NULL for what lists leave out: paths, patterns, and tables with no verdict.
    optional("severity"),
    optional("family", ShortText),
    # Whether `tally` is part of the totals. Of a family, only the newest table's is.
    value("counted", Boolean),
    value("tally", LargeBinary),
    # The table whose facts include this alias's.
    optional("same_as"),
    # Set while an inventory that covers its schema has yet to show whether it exists.
    optional("awaits_listing", Boolean),
    # NULL for a plain table, of which others need know nothing.
    optional("link", LargeBinary),
    value("report", LargeBinary),
    # How far back its runs count.
    optional("window"),
    # `routine` holds the dataset's runs before this time, as a compressed `CompactedHistory`.
    optional("routine_until"),
    optional("routine", LargeBinary),
    optional("owner", ShortText),
    sparse_index("results_by_owner", "owner"),
    Index("results_by_severity", "severity", "name"),
    sparse_index("results_by_family", "family"),
    sparse_index("results_by_alias", "same_as"),
    sparse_index("results_awaiting_listing", "awaits_listing"),
)

# How one dataset's result relates to another dataset; see `monitor.store.datasets.Dependency`.
dependencies = Table(
    "ties",
    metadata,
    key("dataset_id"),
    key("kind"),
    key("other_id"),
    Index("ties_by_other", "other_id", "kind"),
    sqlite_with_rowid=False,
)

gaps = Table(
    "gaps",
    metadata,
    key("dataset_id"),
    key("kind", ShortText),
    key("method", ShortText),
    value("accepted", Boolean),
    value("first_seen_at"),
    value("body", LargeBinary),
    # These repeat two fields of the body, so that gaps can be grouped without it.
    optional("source", Text),
    optional("shares", Text),
)

# Writes that a source was expected to report, and has not.
misses = Table(
    "misses",
    metadata,
    key("dataset_id"),
    key("source_id"),
    key("at"),
    value("producer", ShortText),
    value("witness_id"),
    Index("misses_by_source", "source_id", "at"),
    sqlite_with_rowid=False,
)

totals = Table("totals", metadata, key("schema", ShortText), key("figure", ShortText), count("count"))
