"""The `url` transport for databases: read-only, through SQLAlchemy."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError, NoSuchTableError, SQLAlchemyError

from collectors.framing.encoding import decode
from collectors.model.format import AnyFormat
from collectors.model.records import Chunk, Page, QueryError, SourceError
from collectors.secrets import MASK, mask

STREAM = "database"

_CONNECT_TIMEOUT_SECONDS = 10
_ROWS_AT_ONCE = 2000
_LONGEST_CAUSE = 300
# The driver that each extra installs, for URLs that name none.
_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
    "redshift": "redshift+redshift_connector",
}
# The extra that makes each kind of URL work.
_EXTRAS = {
    "postgresql+psycopg": "postgres",
    "mysql+pymysql": "mysql",
    "mariadb+pymysql": "mysql",
    "trino": "trino",
    "bigquery": "bigquery",
    "snowflake": "snowflake",
    "redshift+redshift_connector": "redshift",
}
_READ_ONLY = {
    "postgresql": "SET TRANSACTION READ ONLY",
    "mysql": "SET SESSION TRANSACTION READ ONLY",
    "mariadb": "SET SESSION TRANSACTION READ ONLY",
}


class Database:
    """What `Format.fetch` reads through."""

    def __init__(self, connection: sa.Connection, name: str) -> None:
        self._connection = connection
        # For `Record.where`: the database's own name, without host or login.
        self.name = name
        # SQLAlchemy's name for it: "sqlite", "postgresql", "mysql".
        self.dialect = connection.dialect.name

    def rows(self, query: str | sa.Executable, parameters: Mapping[str, Any] | None = None) -> Iterator[dict[str, Any]]:
        """Streams a query's rows. In a string, `:name` is a parameter. Finish one before the next."""
        statement = sa.text(query) if isinstance(query, str) else query
        options = {"yield_per": _ROWS_AT_ONCE}
        with self._connection.execute(statement, parameters, execution_options=options) as result:
            names = list(result.keys())
            for some in result.partitions():
                yield from [dict(zip(names, row, strict=True)) for row in some]

    def attempt(self, query: str, parameters: Mapping[str, Any]) -> list[dict[str, Any]]:
        """Gives all of a query's rows. Raises QueryError, after which other queries can still be made."""
        try:
            return list(self.rows(query, parameters))
        except DBAPIError as error:
            if error.connection_invalidated:
                raise
            # Engines without transactions, such as Trino, refuse this.
            with suppress(SQLAlchemyError):
                self._connection.rollback()
            _only_read(self._connection)
            raise QueryError(_cause(error, self._connection.engine.url)) from None

    def columns(self, table: str) -> list[str]:
        """The columns of a table in the default schema; none if there is no such table."""
        try:
            return [column["name"] for column in sa.inspect(self._connection).get_columns(table)]
        except NoSuchTableError:
            return []


class DatabaseTransport:
    def __init__(self, url: str, format: AnyFormat) -> None:
        self._url, self._format = url, format

    def read(self, cursors: Mapping[str, Any]) -> Iterator[Chunk]:
        with _connected(self._url, self._format.settings.encoding) as database:
            # One page is read ahead, as only the last is caught up.
            previous: Page | None = None
            done = 0
            for page in self._format.fetch(database, cursors.get(STREAM)):
                if previous is not None:
                    yield _chunk(previous, done, caught_up=False)
                previous = page
                done += len(page.records)
            yield _chunk(previous or Page(()), done, caught_up=True)


def _chunk(page: Page, done: int, caught_up: bool) -> Chunk:
    cursors = {} if page.cursor is None else {STREAM: page.cursor}
    return Chunk(stream=STREAM, records=page.records, cursors=cursors, caught_up=caught_up, done=done)


@contextmanager
def _connected(text: str, encoding: str) -> Iterator[Database]:
    url = _parse(text)
    shown = mask(url.render_as_string(hide_password=True))
    engine = _engine(url, shown, encoding)
    failure = "cannot connect to"
    try:
        with engine.connect() as connection:
            failure = "cannot read"
            _only_read(connection)
            yield Database(connection, Path(url.database or url.get_backend_name()).name)
    except SQLAlchemyError as error:
        # Not chained: a driver's error may hold the password.
        raise SourceError(f"{failure} {shown}: {_cause(error, url)}") from None
    except SourceError as error:
        raise SourceError(f"{shown}: {error}") from None
    finally:
        engine.dispose()


def _only_read(connection: sa.Connection) -> None:
    if statement := _READ_ONLY.get(connection.dialect.name):
        connection.exec_driver_sql(statement)


def _parse(text: str) -> sa.URL:
    try:
        url = sa.make_url(text)
    except (ArgumentError, ValueError):
        # The text is not shown, as there is no telling which part of it is the password.
        example = 'leave out "jdbc:"' if text.startswith("jdbc:") else "write postgresql://user@host/database"
        raise SourceError(f"the url is not a database URL; {example}") from None
    if "@" in (url.host or "") or (url.password and "@" in (url.database or "")):
        raise SourceError('the url has more than one "@"; in a password, write it as %40')
    return url


def _engine(url: sa.URL, shown: str, encoding: str) -> sa.Engine:
    url = url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))
    backend = url.get_backend_name()
    if backend == "sqlite":
        return _sqlite_engine(url, encoding)
    sets_timeout = backend in _READ_ONLY and "connect_timeout" not in url.query
    arguments = {"connect_timeout": _CONNECT_TIMEOUT_SECONDS} if sets_timeout else {}
    try:
        return sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments)
    except (NoSuchModuleError, ImportError) as error:
        raise SourceError(f"{shown} needs {_missing(url, error)}") from None
    except (ArgumentError, ValueError, TypeError) as error:
        raise SourceError(f"{shown} is not a valid URL: {_cause(error, url)}") from None
    except Exception as error:  # BigQuery's dialect loads its credentials here, and has errors of its own
        raise SourceError(f"cannot connect to {shown}: {_cause(error, url)}") from None


def _missing(url: sa.URL, error: Exception) -> str:
    if extra := _EXTRAS.get(url.drivername):
        return f"a driver: install linemon[{extra}]"
    if isinstance(error, ImportError):
        return f"a driver: install {error.name or url.drivername.rpartition('+')[2]} into linemon's environment"
    return f"a SQLAlchemy dialect for {url.drivername}; install one"


def _sqlite_engine(url: sa.URL, encoding: str) -> sa.Engine:
    path = Path((url.database or "").removeprefix("file:")).absolute()
    if not path.is_file():
        raise SourceError(f"the SQLite database {path} does not exist")

    def connect() -> sqlite3.Connection:
        uri = f"{path.as_uri()}?mode=ro"
        connection = sqlite3.connect(uri, uri=True, timeout=_CONNECT_TIMEOUT_SECONDS, check_same_thread=False)
        connection.text_factory = lambda data: decode(data, encoding)
        return connection

    return sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)


def _cause(error: Exception, url: sa.URL) -> str:
    cause = error.orig if isinstance(error, DBAPIError) and error.orig else error
    line = mask(str(cause).strip().partition("\n")[0]) or type(cause).__name__
    return (line.replace(url.password, MASK) if url.password else line)[:_LONGEST_CAUSE]
