"""Alembic runs this file, on the connection and in the transaction that it is given."""

from alembic import context

from monitor.store.migrations import whole_metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=whole_metadata())
context.run_migrations()
