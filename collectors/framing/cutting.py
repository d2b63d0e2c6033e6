"""What the cutters share. A cutter takes the whole records from the front of a buffer."""

from enum import IntEnum

from msgspec import Struct

from collectors.framing.encoding import decode
from collectors.model.records import Record


class End(IntEnum):
    """What follows a buffer."""

    MORE = 0  # more bytes, at once
    FOR_NOW = 1  # nothing, but the writer may go on
    LIKELY = 2  # nothing, and the file looks like an export: a last record that seems whole is taken
    FINAL = 3  # nothing: all that is left becomes records


class StreamPosition(Struct, omit_defaults=True):
    """What a cutter knows at an offset. It is stored with the cursor."""

    line: int = 1
    is_json: bool = False
    # The last JSON value had a line to itself.
    by_line: bool = False
    delimiter: str = ""
    header: tuple[str, ...] = ()


def lines_of(data: bytes, place: StreamPosition, name: str) -> list[Record]:
    """`data` is whole lines, without the last newline."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").removesuffix(b"\r")
    lines = decode(data).split("\n")
    first = place.line
    place.line += len(lines)
    return [Record(line, f"{name}:{number}") for number, line in enumerate(lines, first)]
