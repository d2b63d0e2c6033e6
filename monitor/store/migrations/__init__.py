"""Brings a store to the format that this version writes."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, MetaData, inspect, text

from monitor.model.errors import StoreError

if TYPE_CHECKING:
    from alembic.config import Config

    from monitor.store.database import Store

# The newest revision in versions/. Named here so that opening a current store need not import Alembic.
CURRENT = "0002"
# Stands alone in the target of `linemon db copy` until the transaction that brings all the other tables.
UNFINISHED_COPY = "linemon_unfinished_copy"
# Other programs have an alembic_version too. Every format must keep these tables, by which a store is known.
_SIGNATURE = {"alembic_version", "marks", "sources"}
_OWN_SCHEMA = "name an empty database, or an empty schema with ?options=-csearch_path%3DNAME"


def ensure_current(store: Store) -> None:
    with store.read() as connection:
        if format_of(store, connection) == CURRENT:
            return
    with store.write() as connection:
        found = format_of(store, connection)
        if found is None:
            create(connection)
        elif found != CURRENT:
            store.allow_pauses(connection)
            upgrade(connection)


def format_of(store: Store, connection: Connection) -> str | None:
    """Gives the store's format, or None if there are no tables yet.

    Raises StoreError for all that this version must not write to.
    """
    tables = table_names(store, connection)
    if not tables:
        return None
    if UNFINISHED_COPY in tables:
        raise StoreError(
            f"the store {store.place} is a copy that is under way, or was cut off; repeat `linemon db copy`"
        )
    versions = connection.scalars(text("SELECT * FROM alembic_version")).all() if tables >= _SIGNATURE else []
    if len(versions) != 1 or not re.fullmatch("[0-9]{4}", found := str(versions[0])):
        some = ", ".join(sorted(tables)[:3]) + (", ..." if len(tables) > 3 else "")
        advice = "name another file" if store.file else _OWN_SCHEMA
        raise StoreError(f"{store.place} is not a linemon store, and has other tables ({some}); {advice}")
    if found > CURRENT:
        raise StoreError(
            f"the store {store.place} has format {found}, and this linemon knows up to {CURRENT}; upgrade linemon"
        )
    if found == CURRENT and (lost := whole_metadata().tables.keys() - tables):
        raise StoreError(f"the store {store.place} has lost its table {min(lost)}; restore a backup")
    return found


def table_names(store: Store, connection: Connection) -> set[str]:
    """Raises StoreError for a PostgreSQL database that cannot hold a store."""
    if store.file:
        return set(inspect(connection).get_table_names())
    settings = "SELECT current_setting('server_encoding'), current_schema(), current_setting('search_path')"
    encoding, schema, path = connection.exec_driver_sql(settings).one()
    if encoding != "UTF8":
        raise StoreError(f"the store {store.place} has the encoding {encoding}; create it with ENCODING 'UTF8'")
    if schema is None:
        raise StoreError(
            f"the store {store.place}: no schema in the search path ({path}) exists and is open to its user"
        )
    # The rest of the search path is left out, as other schemas may hold other programs' tables or another store.
    own = text("SELECT tablename FROM pg_catalog.pg_tables WHERE schemaname = :schema")
    return set(connection.scalars(own, {"schema": schema}))


def upgrade(connection: Connection) -> None:
    from alembic import command

    command.upgrade(alembic_config(connection), "head")


def create(connection: Connection) -> None:
    """A new store needs no history. A test holds this to what the migrations give."""
    whole_metadata().create_all(connection, checkfirst=False)
    connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"))
    connection.execute(text("INSERT INTO alembic_version VALUES (:version)"), {"version": CURRENT})


def whole_metadata() -> MetaData:
    # Each of these adds its tables when it is imported.
    from monitor.store.schema import alerts, column_types, history, identity, outbox, streams  # noqa: F401

    return column_types.metadata


def alembic_config(connection: Connection) -> Config:
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config
