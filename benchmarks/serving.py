"""A `linemon run` for a benchmark to strain."""

from __future__ import annotations

import re
import subprocess
import sys
import time
from collections.abc import Callable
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
    def __init__(self, config: Path, name: str = "run") -> None:
        self._command = [sys.executable, "-m", "linemon", "--config", str(config), "run"]
        self._log = config.with_name(f"{name}.log")
        self.start()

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

    def leads(self) -> bool:
        return "this process leads" in self._log.read_text()

    def _port(self) -> str | None:
        log = self._log.read_text()
        if self.process.poll() is not None:
            raise RuntimeError(log)
        found = re.search(r"listening on \S+:(\d+)\n", log)
        return found[1] if found else None
