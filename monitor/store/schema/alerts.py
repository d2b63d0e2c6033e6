"""Tables of incidents, and of the signs of life that they are judged by."""

from sqlalchemy import Index, LargeBinary, Table

from monitor.store.schema.column_types import count, key, metadata, optional, serial, value
from monitor.store.schema.texts import ShortText, Text

incidents = Table(
    "incidents",
    metadata,
    serial(),
    value("kind", Text),
    # By name, as an incident outlives its source's place in the config.
    value("source", Text),
    value("producer", ShortText),
    value("state", Text),
    value("since"),
    value("opened_at"),
    optional("resolved_at"),
    value("evidence", Text),
    value("tables", LargeBinary),
    count("table_count"),
    # Without one, it has the severity of its kind.
    optional("severity", Text),
    # This is a `monitor.model.incidents.Extent`.
    optional("extent", LargeBinary),
    # This is a `monitor.model.incidents.Impact`.
    optional("impact", LargeBinary),
    Index("incidents_by_end", "resolved_at"),
    sqlite_autoincrement=True,
)

# These are all the tables that an incident has hit, with the first time. Some may have recovered since.
incident_tables = Table(
    "incident_tables", metadata, key("incident_id"), key("dataset_id"), value("hit_at"), sqlite_with_rowid=False
)

transitions = Table(
    "transitions",
    metadata,
    serial(),
    value("incident_id"),
    value("at"),
    value("state", Text),
    value("kind", Text),
    value("note", Text),
    optional("severity", Text),
    optional("person", Text),
    Index("transitions_by_incident", "incident_id"),
)

# An empty source or kind stands for all.
silences = Table(
    "silences", metadata, key("source", ShortText), key("kind", ShortText), value("until"), value("reason", Text)
)

# Stretches in which a service that had been running was not.
blind_stretches = Table("blind_stretches", metadata, key("started_at"), value("ended_at"))

# Signs of life; see `monitor.model.activity`. `revision` counts up through a source's changes.
pulses = Table(
    "pulses",
    metadata,
    key("source_id"),
    key("hour"),
    key("producer", ShortText),
    value("revision"),
    value("body", LargeBinary),
    Index("pulses_by_revision", "source_id", "revision"),
    sqlite_with_rowid=False,
)
