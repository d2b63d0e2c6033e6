"""A real MariaDB, which listens only on a socket in a private folder."""

import getpass
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest


@pytest.fixture
def mariadb_url(unavailable):
    """Gives the URL of an empty database."""
    server = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin") or unavailable("needs mariadbd")
    try:
        import pymysql
    except ImportError:
        unavailable("needs the mysql extra")
    with tempfile.TemporaryDirectory(prefix="linemon-mariadb-") as folder:
        socket = Path(folder, "socket")
        places = (f"--datadir={folder}", f"--socket={socket}", f"--user={getpass.getuser()}")
        command = [server, "--no-defaults", *places, "--skip-networking", "--skip-grant-tables"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                while not socket.exists():
                    assert process.poll() is None, "mariadbd did not start"
                    time.sleep(0.1)
                with pymysql.connect(unix_socket=str(socket), user="linemon") as connection:
                    connection.query("CREATE DATABASE hive CHARACTER SET utf8mb4")
                yield f"mysql://linemon@/hive?unix_socket={socket}"
            finally:
                process.kill()
