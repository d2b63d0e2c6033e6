"""The tables that alerts and capture rest on."""

from sqlalchemy import Boolean, LargeBinary, Table

from monitor.store.schema.column_types import count, key, metadata, optional, sparse_index, value
from monitor.store.schema.texts import ShortText, Text

# Judging a dataset stores these. `body` is a `monitor.model.streams.Stream`.
streams = Table(
    "streams",
    metadata,
    key("dataset_id"),
    key("source_id"),
    key("id"),
    value("producer", ShortText),
    value("engine", ShortText),
    value("reported_at"),
    value("idle_at"),
    optional("is_troubled", Boolean),
    value("body", LargeBinary),
    sparse_index("streams_in_trouble", "is_troubled"),
    sqlite_with_rowid=False,
)

# A person has said that the source's streams of this dataset ended at this time.
retirements = Table("retirements", metadata, key("dataset_id"), key("source_id"), value("at"))

# These runs have begun and not ended. There is a row for each output that they name.
open_runs = Table(
    "open_runs", metadata, key("dataset_id"), key("source_id"), key("key"), value("started_at"), sqlite_with_rowid=False
)

# These runs of a scheduler's tasks succeeded, whatever they reported.
task_runs = Table(
    "task_runs",
    metadata,
    key("ended_at"),
    key("source_id"),
    key("key"),
    value("started_at"),
    value("job", Text),
    sqlite_with_rowid=False,
)

reported_writes = Table(
    "reported_writes",
    metadata,
    key("hour"),
    key("source_id"),
    key("producer", ShortText),
    count("count"),
    sqlite_with_rowid=False,
)

# An inventory no longer shows these tables, or a repository these files, and too many went at once to be believed.
held_losses = Table("held_losses", metadata, key("source_id"), key("name", ShortText), value("at"))
