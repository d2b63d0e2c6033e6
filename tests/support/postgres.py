"""A real PostgreSQL on loopback, started once for the tests that ask for it."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

# As on users' servers, text does not sort by its bytes. Passwords are checked with md5, as SCRAM is slow by design.
_CLUSTER = ("-U", "linemon", "-A", "md5", "-E", "UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US")
_SETTINGS = ("fsync=off", "full_page_writes=off", "wal_level=minimal", "max_wal_senders=0", "max_connections=200")
# These are the settings that the manual gives, with all three layouts side by side.
LOGGING = (
    "logging_collector = on",
    "log_destination = 'jsonlog,csvlog,stderr'",
    "log_filename = 'postgresql.log'",
    "log_statement = 'mod'",
    "log_line_prefix = '%m [%p] %q%u@%d '",
    "log_timezone = 'UTC'",
)


def _programs():
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (installed[-1] if installed else None)
    return Path(initdb).resolve().parent if initdb else None


@contextmanager
def running_postgres(unavailable, *settings, environment=None):
    """Gives the server's URL, without a database, and its data folder."""
    programs = _programs()
    if programs is None:
        unavailable("needs PostgreSQL's initdb")
    try:
        import psycopg  # noqa: F401
    except ImportError:
        unavailable("needs the postgres extra")
    # PostgreSQL refuses to run as root, and pytest's own folders are closed to other users.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="linemon-postgres-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)

        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        password = Path(folder, "password")
        password.write_text(uuid.uuid4().hex)
        password.chmod(0o644)
        run("initdb", *_CLUSTER, f"--pwfile={password}", "--no-sync")
        with Path(folder, "data/postgresql.conf").open("a") as config:
            config.writelines(f"{setting}\n" for setting in (*_SETTINGS, *settings))
        run("pg_ctl", "-w", "-l", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}", "start")
        try:
            yield f"postgresql://linemon:{password.read_text()}@127.0.0.1:{port}", Path(folder, "data")
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")


@pytest.fixture(scope="session")
def postgres_server(unavailable):
    with running_postgres(unavailable) as (url, _):
        yield url


def psql(url, *arguments, folder=None):
    command = [_programs() / "psql", "-X", "-q", *arguments, url]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def execute(url, *statements):
    import psycopg

    with psycopg.connect(url, autocommit=True, client_encoding="utf8") as connection:
        for statement in statements:
            connection.execute(statement)


def create_database(server, options=""):
    """Gives its URL."""
    name = f"test_{uuid.uuid4().hex}"
    execute(f"{server}/postgres", f"CREATE DATABASE {name} {options}")
    return f"{server}/{name}"


def drop_database(url):
    server, _, name = url.rpartition("/")
    execute(f"{server}/postgres", f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def postgres_url(postgres_server):
    """The URL of a new, empty database."""
    url = create_database(postgres_server)
    yield url
    drop_database(url)
