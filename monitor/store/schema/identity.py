"""The tables that say which names are one dataset."""

from sqlalchemy import Boolean, Index, Table

from monitor.store.schema.column_types import key, metadata, optional, value
from monitor.store.schema.texts import ShortText

# A path, a fuller name or a partition's own name that a record gave for a table.
locations = Table(
    "locations",
    metadata,
    key("path_id"),
    key("dataset_id"),
    value("at"),
    optional("address", ShortText),
    optional("is_partition", Boolean),
    Index("locations_by_dataset", "dataset_id"),
    sqlite_with_rowid=False,
)

# The addresses under which each table was named.
sightings = Table(
    "sightings",
    metadata,
    key("dataset_id"),
    key("address", ShortText),
    value("is_written", Boolean),
    # This is a hash of where its files lie.
    optional("location"),
    sqlite_with_rowid=False,
)

addresses = Table(
    "addresses",
    metadata,
    key("address", ShortText),
    optional("first_write_at"),
    # An address gets its label when one of its names is first seen under another, and keeps it.
    optional("label", ShortText),
    # This is the label of its system. Of namesakes, the one whose system has the lowest rank has no prefix.
    optional("system", ShortText),
    optional("rank"),
)

# The system that a source without addresses reports on.
source_systems = Table("source_systems", metadata, key("source_id"), value("system", ShortText))

# One source spells these catalogs, and another was seen to leave them out.
implied_catalogs = Table("implied_catalogs", metadata, key("name", ShortText))
