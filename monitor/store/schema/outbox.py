"""Tables of what is to be delivered. A route is known here by its name, never by its URL."""

from sqlalchemy import Index, LargeBinary, Table

from monitor.store.schema.column_types import count, key, metadata, optional, serial, value
from monitor.store.schema.texts import ShortText, Text

# A row is deleted once its receiver has taken it.
outbox = Table(
    "outbox",
    metadata,
    serial(),
    value("route", ShortText),
    # Rows of one route and thread are delivered in order.
    value("thread", ShortText),
    value("body", LargeBinary),
    value("queued_at"),
    value("due_at"),
    count("attempts"),
    optional("error", Text),
    Index("outbox_by_route", "route", "thread", "id"),
    sqlite_autoincrement=True,
)

# The last word to each route about each open incident.
announced = Table(
    "announced", metadata, key("incident_id"), key("route", ShortText), value("body", LargeBinary), value("at")
)

deliveries = Table(
    "deliveries", metadata, key("route", ShortText), count("sent"), count("failed"), optional("last_sent_at")
)
