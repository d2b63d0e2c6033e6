"""What transports hand to decoders."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

from msgspec import Struct

from collectors.model.facts import Failure

# How much of a whole file is kept with its failure.
EVIDENCE_LENGTH = 2000


class SourceError(Exception):
    """A source cannot be read. The message names the cause and the place, and is shown as it is."""


class QueryError(Exception):
    """One query failed, and the database still answers others."""


class Caller(Struct, frozen=True, omit_defaults=True):
    """How a program runs a SQL file."""

    # This is the file as the program spells it.
    file: str
    dialect: str = ""
    default_catalog: str = ""
    default_schema: str = ""
    variables: tuple[tuple[str, str], ...] = ()
    # The file's query fills this table.
    target: str = ""


class Record(Struct, gc=False):
    text: str
    # For people: "logs/hive.log:120".
    where: str
    # The fields, for `Framing.ROWS` and database rows. None there means that the record is malformed.
    row: Mapping[str, Any] | None = None
    # When it was first stored, if that was before this pass.
    received_at: int | None = None
    # These run the file, and are in other files of its repository.
    callers: tuple[Caller, ...] = ()


class BadRecord(Exception):
    """Raised inside a decoder, which turns it into a failure of the class `error`."""

    def __init__(self, error: str, message: str) -> None:
        super().__init__(message)
        self.error = error

    def failure(self, record: Record) -> Failure:
        return Failure(raw=record.text, where=record.where, error=self.error, message=str(self))


class Page(Struct):
    """Rows that a format fetched, and the JSON value from which its next fetch goes on."""

    records: Sequence[Record]
    cursor: Any = None


class Chunk(Struct, kw_only=True):
    """Records that are stored in one transaction, together with the cursors after them."""

    # Records of one stream share a decoder's state. With `Framing.WHOLE` it is the file's relative path.
    stream: str
    records: Sequence[Record] = ()
    # JSON values to store, by a key of the transport's choice. None deletes the key.
    cursors: Mapping[str, Any] = {}
    # The stream has no more records for now.
    caught_up: bool = True
    # The stream is gone: its state is dropped, and with `Framing.WHOLE` what it declared is retired.
    gone: bool = False
    # A part of the source that could not be read. The pass goes on, and ends as failed.
    problem: str = ""
    # Files in the source's folder that are not read, and that no earlier pass has reported.
    passed_over: Sequence[str] = ()
    # With `Framing.WHOLE`, this is the last commit that touched the file.
    revision: str = ""
    # These tell a progress bar how much of the pass is done, and its size if that is known, in any one unit.
    done: int = 0
    total: int | None = None


class Transport(Protocol):
    def read(self, cursors: Mapping[str, Any]) -> Iterator[Chunk]:
        """One pass over what is new since `cursors`. Raises SourceError.

        Other than from files, the next chunk is asked for only once the last one is durably stored.
        """


def file_and_line(where: str) -> tuple[str, int]:
    """A place without a line is at the first."""
    file, _, line = where.rpartition(":")
    return (file, int(line)) if line.isdecimal() else (where, 1)
