"""Takes the tests' PostgreSQL server away for a while."""

import contextlib
import subprocess
from pathlib import Path


def data_folder(server):
    import psycopg

    with psycopg.connect(f"{server}/postgres") as connection:
        return Path(connection.execute("SHOW data_directory").fetchone()[0])


@contextlib.contextmanager
def crashed(server):
    data = data_folder(server)
    program = Path((data / "postmaster.opts").read_text().split()[0]).with_name("pg_ctl")

    def control(*arguments):
        command = [program, "-D", data, "-w", "-l", data.parent / "log", *arguments]
        subprocess.run(command, user=data.owner(), cwd=data.parent, check=True, capture_output=True)

    control("-m", "immediate", "stop")
    try:
        yield
    finally:
        # Unlike `start`, it takes the options of the last time.
        control("restart")
