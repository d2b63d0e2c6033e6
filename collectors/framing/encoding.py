"""Turns bytes into text, in the encoding that a source names. Nothing is guessed.

A byte that does not fit becomes a mark: a private-use character that stands for that byte alone. Unlike Python's
surrogate escapes, marks can be stored. So the record's neighbours are read, its secrets are masked, and a retry gets
its bytes back once `encoding` is right. No fact that holds a mark is stored as lineage.
"""

import codecs
import re
from collections.abc import Iterable, Iterator

from collectors.model.facts import Failure

UTF8 = "utf-8"
WRONG_ENCODING = "wrong_encoding"

_HANDLER = "linemon.mark"
_FIRST_MARK = 0x10FE00
_MARKS = re.compile("([\U0010fe00-\U0010feff]+)")


def marks_for(data: bytes) -> str:
    return "".join(chr(_FIRST_MARK + byte) for byte in data)


def _mark(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return marks_for(error.object[error.start : error.end]), error.end


codecs.register_error(_HANDLER, _mark)


def encoding_named(name: str) -> str:
    """Python's own name for a text encoding. Raises ValueError with a message for the user."""
    try:
        b"text".decode(name, _HANDLER)
    except (LookupError, ValueError):
        raise ValueError(f'"{name}" is unknown; use a name like "utf-16", "gb18030" or "cp1252"') from None
    return codecs.lookup(name).name.removesuffix("-sig")


def decode(data: bytes, encoding: str = UTF8) -> str:
    return data.decode(encoding, _HANDLER)


def as_utf8(pieces: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """A character may span two pieces. Raises UnicodeError for UTF-16 or UTF-32 without a byte order mark."""
    return (text.encode() for text in codecs.iterdecode(pieces, encoding, _HANDLER))


def first_mark(text: str) -> int | None:
    found = None if text.isascii() else _MARKS.search(text)
    return found.start() if found else None


def show_marks(text: str) -> str:
    """Writes each mark as the escape of its byte, for people to read."""
    return _MARKS.sub(lambda marks: "".join(f"\\x{byte:02x}" for byte in _bytes_of(marks[0])), text)


def _bytes_of(marks: str) -> bytes:
    return bytes(ord(mark) - _FIRST_MARK for mark in marks)


def decode_again(text: str, was: str, encoding: str) -> str:
    """Reads in `encoding` the bytes that gave `text` when they were read in `was`. Raises UnicodeError."""
    parts = (_bytes_of(part) if number % 2 else part.encode(was) for number, part in enumerate(_MARKS.split(text)))
    return decode(b"".join(parts), encoding).removeprefix("\ufeff")


def misfit_message(encoding: str) -> str:
    return f'it is not {encoding} text; set `encoding` to what it is saved in, such as "cp1252", "gb18030" or "utf-16"'


def misfit(raw: str, where: str, encoding: str) -> Failure:
    return Failure(raw=raw, where=where, error=WRONG_ENCODING, message=misfit_message(encoding), encoding=encoding)


def misfit_in_file(text: str, name: str, encoding: str) -> Failure | None:
    """Gives the failure of a file that is read whole.

    None of its text is kept, as it is read again when `encoding` changes.
    """
    at = first_mark(text)
    line = text.count("\n", 0, at or 0) + 1
    return None if at is None else misfit(name, f"{name}:{line}", encoding)
