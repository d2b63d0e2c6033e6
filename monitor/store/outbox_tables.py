"""Tables of what is to be delivered. A route is known here by its name, never by its URL."""

from sqlalchemy import Index, LargeBinary, Table, Text

from monitor.store.table_parts import count, key, metadata, optional, serial, value

# A row is deleted once its receiver has taken it.
outbox = Table(
    "outbox",
    metadata,
    serial(),
    value("route", Text),
    # Rows of one route and thread are delivered in order.
    value("thread", Text),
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
    "announced", metadata, key("incident_id"), key("route", Text), value("body", LargeBinary), value("at")
)

deliveries = Table("deliveries", metadata, key("route", Text), count("sent"), count("failed"), optional("last_sent_at"))
