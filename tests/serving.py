"""A real `linemon run` on loopback."""

import contextlib
import re
import subprocess
import sys
import time

ANY_PORT = {"listen": "127.0.0.1:0"}


def eventually(look, seconds=60):
    """The first true answer of `look`."""
    deadline = time.monotonic() + seconds
    while not (answer := look()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)
    return answer


@contextlib.contextmanager
def running(site, name="run"):
    """Yields the process, with its `url` and the path of its `log`."""
    log = site.folder / f"{name}.log"
    with log.open("w") as errors:
        process = subprocess.Popen([sys.executable, "-m", "linemon", "--config", site.config, "run"], stderr=errors)

    def address():
        assert process.poll() is None, log.read_text()
        return re.search(r"listening on (\S+)", log.read_text())

    try:
        process.url, process.log = eventually(address)[1], log
        yield process
    finally:
        process.kill()
        process.wait()
