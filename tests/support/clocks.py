"""Moves the clock of real programs with libfaketime, so that days of their work take seconds."""

import tempfile
import time
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def movable_clock(unavailable):
    """Gives the environment for a program, and the file from which it reads its offset, such as "-3d"."""
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if library is None:
        unavailable("needs Debian's faketime")
    with tempfile.NamedTemporaryFile(prefix="linemon-clock-") as file:
        offset = Path(file.name)
        offset.chmod(0o644)
        offset.write_text("+0")
        settings = {"FAKETIME_TIMESTAMP_FILE": file.name, "FAKETIME_CACHE_DURATION": "1", "DONT_FAKE_MONOTONIC": "1"}
        yield settings | {"LD_PRELOAD": str(library), "NO_FAKE_STAT": "1"}, offset


def move(offset, seconds):
    offset.write_text(f"{seconds:+}")
    # Programs that run read the file once a second.
    time.sleep(2)
