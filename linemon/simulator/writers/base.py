"""What all writers share."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import tzinfo
from pathlib import Path
from typing import ClassVar

from collectors.model.times import to_datetime
from linemon.simulator.conditions import Message, Phase, SourceSettings
from linemon.simulator.model import Run
from linemon.simulator.scenario import Scenario

_MOST_HELD_RECORDS = 2000


class Writer(ABC):
    """Owns the folder that is named after its source."""

    source: ClassVar[str]

    def __init__(self, folder: Path, scenario: Scenario) -> None:
        self.path = folder / self.source
        self.scenario = scenario

    @abstractmethod
    def settings(self) -> SourceSettings:
        """The source's type, place and other keys in linemon.toml."""

    @abstractmethod
    def create(self) -> None:
        """Write what is there before anything has run."""

    def moments(self, run: Run) -> Iterable[tuple[Phase, int]]:
        """When this source has something to say about the run."""
        return ()

    def write(self, message: Message) -> None:
        raise NotImplementedError

    def flush(self) -> None:
        """Leave everything on disk, and no file open."""
        return

    def erase(self) -> None:
        self.flush()
        if self.path.exists():
            shutil.rmtree(self.path)


class AppendingWriter(Writer):
    """Appends whole records to one file."""

    file_name: ClassVar[str]

    def __init__(self, folder: Path, scenario: Scenario) -> None:
        super().__init__(folder, scenario)
        self.file = self.path / self.file_name
        self._held: list[bytes] = []

    @abstractmethod
    def render(self, message: Message) -> bytes:
        """The message's lines, without the last line ending."""

    def create(self) -> None:
        self.path.mkdir()
        self.file.touch()

    def write(self, message: Message) -> None:
        self._held.append(self.render(message))
        if len(self._held) >= _MOST_HELD_RECORDS:
            self.flush()

    def flush(self) -> None:
        if self._held:
            self.path.mkdir(exist_ok=True)
            with self.file.open("ab") as file:
                file.write(b"\n".join(self._held) + b"\n")
            self._held.clear()


def utc_time(millis: int) -> str:
    return to_datetime(millis).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def log4j_time(millis: int, zone: tzinfo) -> str:
    """Local and without a zone, as `%d{ISO8601}` prints it."""
    return f"{to_datetime(millis).astimezone(zone).isoformat()[:19]},{millis % 1000:03}"
