"""Brings a store to the format that this version writes."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, MetaData, inspect, text

from monitor.errors import StoreError

if TYPE_CHECKING:
    from alembic.config import Config

    from monitor.store.database import Store

# The newest revision in versions/. Named here so that opening a current store need not import Alembic.
CURRENT = "0001"


def ensure_current(store: Store) -> None:
    with store.read() as connection:
        found = _version(connection)
    if found == CURRENT:
        return
    if found is not None and found > CURRENT:
        raise StoreError(
            f"the store {store.place} has format {found}, and this linemon knows up to {CURRENT}; upgrade linemon"
        )
    with store.write() as connection:
        if _version(connection) is None:
            _create(connection)
        else:
            upgrade(connection)


def upgrade(connection: Connection) -> None:
    from alembic import command

    command.upgrade(alembic_config(connection), "head")


def _create(connection: Connection) -> None:
    """A new store needs no history. A test holds this to what the migrations give."""
    whole_metadata().create_all(connection)
    connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"))
    connection.execute(text("INSERT INTO alembic_version VALUES (:version)"), {"version": CURRENT})


def whole_metadata() -> MetaData:
    # Each of these adds its tables when it is imported.
    from monitor.store import alert_tables, history_tables, outbox_tables, schema, table_parts  # noqa: F401

    return table_parts.metadata


def alembic_config(connection: Connection) -> Config:
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def _version(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    version: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return version
