"""A server for a benchmark to strain."""

from __future__ import annotations

import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def wait_for(look: Callable[[], T | None], seconds: float = 120) -> T:
    deadline = time.monotonic() + seconds
    while not (answer := look()):
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.05)
    return answer


class Served:
    """A Python module that says on standard error where it listens."""

    def __init__(self, log: Path, *arguments: object) -> None:
        self._command = [sys.executable, "-m", *map(str, arguments)]
        self._log = log
        self.start()

    @classmethod
    def linemon(cls, config: Path, *options: str, name: str = "run") -> Served:
        return cls(config.with_name(f"{name}.log"), "linemon", "--config", config, *options, "run")

    def __enter__(self) -> Served:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        self.port = 0
        with self._log.open("w") as log:
            self.process = subprocess.Popen(self._command, stderr=log)
        try:
            self.port = int(wait_for(self._port))
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def peak_mb(self) -> str:
        """Resident memory: each process's own peak. Needs Linux."""
        own, *workers = _peaks(self.process.pid)
        return f"{own:.0f} MB, and {sum(workers):.0f} MB in workers"

    def leads(self) -> bool:
        log = self._log.read_text()
        return log.rfind("this process leads") > log.rfind("this process stops leading")

    def _port(self) -> str | None:
        log = self._log.read_text()
        if self.process.poll() is not None:
            raise RuntimeError(log)
        found = re.search(r"listening on \S+:(\d+)\n", log)
        return found[1] if found else None


def _peaks(pid: int | str) -> Iterator[float]:
    yield from (int(kb) / 1024 for kb in re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()))
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(FileNotFoundError, ProcessLookupError):  # a thread or a worker has just ended
            for child in children.read_text().split():
                yield from _peaks(child)
