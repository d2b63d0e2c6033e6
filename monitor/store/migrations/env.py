"""Alembic runs this file, on the connection and in the transaction that it is given."""

from alembic import context

from monitor.store import alert_tables, history_tables, outbox_tables  # noqa: F401  (they add their tables)
from monitor.store.schema import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
