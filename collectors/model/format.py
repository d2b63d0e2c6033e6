"""The contract of a format, and the registry of formats."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from enum import StrEnum
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from msgspec import Struct

from collectors.model.facts import WRITE_KINDS, Fact, Inventory, Kind, Method
from collectors.model.records import Caller, Page, Record
from collectors.model.times import HOUR, MINUTE

if TYPE_CHECKING:
    from collectors.transports.database import Database
    from collectors.transports.http import HttpClient


@dataclass(frozen=True)
class Capability:
    """What a format can report. Its sources are blamed only for runs of this sort."""

    # This is empty if the format serves any engine.
    engine: str = ""
    kinds: frozenset[Kind] = WRITE_KINDS
    columns: bool = True
    partition_values: bool = False
    failed_runs: bool = False
    join_only_inputs: bool = True
    # How long after a statement's end its record may still arrive.
    settle: int = 15 * MINUTE


@dataclass(frozen=True)
class Advice:
    """What a fix or a page can tell a person about a hook or log. Each is a phrase, to go into a sentence."""

    # This names what makes a job report.
    switch: str = ""
    # This names the writes that it cannot report even when it is on.
    blind_to: str = ""
    # This is said of a source that has been read, and has never shown a write.
    if_silent: str = ""

    @staticmethod
    def among(by_engine: Mapping[str, Advice], engines: Iterable[str]) -> Advice:
        return next((by_engine[name] for name in (*filter(None, engines), "") if name in by_engine), Advice())


class Framing(StrEnum):
    """How a transport cuts bytes into records."""

    LINES = "lines"  # one line each, without its ending
    JSON = "json"  # one JSON value each: JSON Lines, pretty-printed values, or the items of an array
    ROWS = "rows"  # CSV under its header, or JSON as above; `Record.row` holds the fields
    WHOLE = "whole"  # one file each, sent again whenever it changes; replaces what the file said before


@dataclass(frozen=True)
class Settings:
    """The keys that every source takes, as far as a decoder needs them."""

    # The configured dialect, or else the format's default.
    dialect: str = ""
    default_catalog: str = ""
    default_schema: str = "default"
    timezone: tzinfo = UTC
    variables: Mapping[str, str] = field(default_factory=dict)
    encoding: str = "utf-8"


class NoOptions(Struct, frozen=True):
    pass


class NoState(Struct):
    pass


OptionsT = TypeVar("OptionsT", bound=Struct)
StateT = TypeVar("StateT", bound=Struct)


class Format(ABC, Generic[OptionsT, StateT]):
    """Declares what to fetch and decodes it. Decoding does no I/O and reads no clock."""

    method: ClassVar[Method]
    capability: ClassVar[Capability] = Capability()
    # This is by engine, and under "" for any other.
    advice: ClassVar[Mapping[str, Advice]] = {}
    default_dialect: ClassVar[str] = "hive"
    # The format's own config keys.
    options_type: ClassVar[type[Struct]] = NoOptions
    # What the decoder remembers about one stream. Every field has a default, and it is stored as JSON
    # with the cursor, so it must stay small.
    state_type: ClassVar[type[Struct]] = NoState
    # The config keys, of "path", "http" and "url", that it can be read through.
    transports: ClassVar[tuple[str, ...]] = ("path", "http")
    framing: ClassVar[Framing] = Framing.LINES
    # The file names to read when `path` is a folder.
    file_patterns: ClassVar[tuple[str, ...]] = ("*",)
    # With `Framing.WHOLE`: whether the files only make sense together, and so come as one stream.
    together: ClassVar[bool] = False
    # Whether one run comes as several observations, to be merged by `run_id`.
    merges_runs: ClassVar[bool] = False

    def __init__(self, settings: Settings, options: OptionsT) -> None:
        """Raise ValueError for options that make no sense; the message reaches the user."""
        self.settings = settings
        self.options = options

    @abstractmethod
    def decode(self, record: Record, state: StateT) -> Iterable[Fact]:
        """The facts that this record completes. An exception keeps the record as a failure."""

    def pause(self, state: StateT) -> Iterable[Fact]:
        """Called when a stream has no more records for now. More may follow in a later pass."""
        return ()

    def reject(self, head: str) -> str | None:
        """Why a file that begins with `head` is not in this format, or None if it may be.

        `head` is up to 64 KB and may end mid-record. A bad record among good ones is no reason.
        """
        return None

    def wants(self, name: str) -> bool:
        """With `Framing.WHOLE`: whether to read a file that fits `file_patterns`."""
        return True

    def unused_options(self, names: Collection[str]) -> Iterable[str]:
        """With `Framing.WHOLE`: says which options fit none of these files."""
        return ()

    def callers_in(self, record: Record) -> Iterable[Caller]:
        """With `Framing.WHOLE`: how this file runs others, whose records then have these as `callers`."""
        return ()

    def stream_of(self, path: str) -> str | None:
        """A key shared by files that continue one another, if they are not named like a rotated log."""
        return None

    def fetch(self, database: Database, cursor: Any) -> Iterator[Page]:
        """Gives the rows after `cursor`, which is None at first. The `url` transport calls it."""
        raise NotImplementedError

    def fetch_beside(self) -> Iterable[Record]:
        """Gives records from outside `path`, to be decoded with the files of a format that is read `together`.

        Raises SourceError.
        """
        return ()


AnyFormat = Format[Any, Any]


class ServiceOptions(Struct, frozen=True):
    token: str = ""


ServiceOptionsT = TypeVar("ServiceOptionsT", bound=ServiceOptions)


class ServiceFormat(Format[ServiceOptionsT, NoState]):
    """A format whose `url` is an HTTP service, and not a database."""

    transports = ("url",)
    # What every route begins with. The `url` may end in it or not.
    api: ClassVar[str] = ""

    def __init__(self, settings: Settings, options: ServiceOptionsT) -> None:
        if not all("!" <= character <= "~" for character in options.token):
            raise ValueError('token may hold no spaces, line breaks or other than ASCII; leave out "Bearer "')
        super().__init__(settings, options)

    @abstractmethod
    def ask(self, service: HttpClient) -> Iterator[Sequence[Record]]:
        """Gives all that the service holds, a page at a time. An empty page shows that the pass is alive."""


# Settling leaves time for a merged change to be deployed.
STATIC_CAPABILITY = Capability(kinds=WRITE_KINDS - {Kind.DATAFRAME} | {Kind.VIEW}, settle=HOUR)


class Folder(Protocol):
    """The files under a `path` or at a table's location. Names are relative to `root`."""

    root: str

    def location_of(self, name: str) -> str:
        """Gives a name as an engine spells it: an absolute path, or a URL."""

    def names_in(self, folder: str) -> tuple[dict[str, int], list[str]]:
        """Gives a folder's files with the times that they were written, and its folders. Raises OSError."""

    def read(self, name: str) -> bytes:
        """Raises OSError."""


class TableState(NamedTuple):
    """One table as its own log shows it, and the cursor from which its next reading goes on."""

    table: Inventory
    cursor: Any
    # This says why some commits could not be read.
    problem: str = ""


class TableLogFormat(Format[OptionsT, NoState]):
    """An inventory of tables that each keep a log of their commits."""

    method = Method.INVENTORY
    transports: ClassVar[tuple[str, ...]] = ("path",)
    file_patterns = ()
    # A table's folder has this one inside it.
    log_folder: ClassVar[str]
    log_file: ClassVar[re.Pattern[str]]

    def is_log_file(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        return folder.rpartition("/")[2] == self.log_folder and bool(self.log_file.fullmatch(name))

    @abstractmethod
    def read_table(self, files: Folder, folder: str, cursor: Any, metadata: str = "") -> TableState | None:
        """Gives None if the folder is no table. A catalog names the `metadata`. Raises OSError and ValueError."""

    def in_catalog(self, url: str) -> Iterator[tuple[str, str]]:
        """Gives each table's name and the location of its current metadata, for the `url` transport."""
        raise NotImplementedError

    def decode(self, record: Record, state: NoState) -> Iterable[Fact]:
        assert record.row
        return [record.row["table"]]
