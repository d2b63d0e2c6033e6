"""A file's text as a stream of bytes in which a newline is one byte, however the file is stored."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO

from collectors.transports.compression import CutShortError, UnreadableError, codec_for, decompress

HEAD_SIZE = 64 * 1024

_CONTROL_BYTES = bytes(set(range(32)) - set(b"\t\n\r\f\x1b\x01\x1e"))
_LONE_HIGH_BYTE = re.compile(rb"(?<![\x80-\xff])[\x80-\xff](?![\x80-\xff])")
_FIRST_LINE_ENDS_IN_CR = re.compile(rb"[^\r\n]++\r++[^\n]")
_ASCII = bytes(range(128))


class Content:
    """Offsets count the bytes that `read` gives, so they hold when a file is compressed later."""

    def __init__(self, raw: IO[bytes], encoding: str = "utf-8") -> None:
        """Raises UnreadableError."""
        self.encoding = encoding
        self._raw = raw
        self.codec = codec_for(raw.read(16))
        raw.seek(0)
        # Set once reading has reached the fault.
        self.cut_short = False
        self.damage = ""
        self._pieces = self._decompressed() if self.codec else self._plain()
        self._pending = b""
        self._origin = 0
        self.can_seek = not self.codec
        self._find_text()
        self.head = self._peek()

    @property
    def head_text(self) -> str:
        return to_text(self.head)

    def read(self, size: int) -> bytes:
        """Fewer than `size` bytes only at the end."""
        pieces, length = [self._pending], len(self._pending)
        while length < size and (piece := next(self._pieces, None)) is not None:
            pieces.append(piece)
            length += len(piece)
        data = b"".join(filter(None, pieces))
        self._pending = data[size:]
        return data[:size]

    def seek(self, offset: int) -> None:
        """Only where `can_seek`."""
        self._raw.seek(self._origin + offset)
        self._pieces, self._pending = self._plain(), b""

    def _peek(self) -> bytes:
        head = self.read(HEAD_SIZE)
        self._pending = head + self._pending
        return head

    def _plain(self) -> Iterator[bytes]:
        return iter(partial(self._raw.read, HEAD_SIZE), b"")

    def _decompressed(self) -> Iterator[bytes]:
        try:
            for piece in decompress(self._raw, self.codec):
                # A piece can be 64 MB, and `read` copies what it leaves of one.
                yield from (piece[at : at + HEAD_SIZE] for at in range(0, len(piece), HEAD_SIZE))
        except CutShortError:
            self.cut_short = True
        except UnreadableError as error:
            self.damage = str(error)

    def _find_text(self) -> None:
        head = self._peek()
        # A log that was truncated under its writer begins with a hole.
        while head.startswith(b"\0\0\0\0") or (self._origin and head.startswith(b"\0")):
            self._drop(len(head) - len(head.lstrip(b"\0")))
            head = self._peek()
        if head.startswith(codecs.BOM_UTF8):
            self._drop(len(codecs.BOM_UTF8))
        elif encoding := _wide_encoding(head):
            self._replace(_as_utf8(self._rest(), encoding))
        head = self._peek()
        if _FIRST_LINE_ENDS_IN_CR.match(head):
            self._replace(piece.replace(b"\r", b"\n") for piece in self._rest())

    def _drop(self, size: int) -> None:
        self._origin += len(self.read(size))

    def _rest(self) -> Iterator[bytes]:
        return chain([self._pending], self._pieces)

    def _replace(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._pending, self.can_seek = pieces, b"", False


def is_binary(head: bytes) -> bool:
    """A few stray control bytes do not make a text binary."""
    controls = len(head) - len(head.translate(None, _CONTROL_BYTES))
    if controls * 20 <= len(head):
        return False
    # One run of zeros in a text is what a crash leaves.
    text = re.sub(rb"\0{16,}", b"", head, count=1)
    return b"\n" not in text or (len(text) - len(text.translate(None, _CONTROL_BYTES))) * 20 > len(text)


def to_text(data: bytes) -> str:
    """UTF-8, or else the likeliest of damaged UTF-8, GB18030 and Windows-1252. Never fails."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        pass
    high = len(data.translate(None, _ASCII))
    valid = len(data.decode(errors="ignore").encode().translate(None, _ASCII))
    # Western accents stand alone among ASCII letters, where Chinese comes in pairs of high bytes.
    if len(_LONE_HIGH_BYTE.findall(data)) * 3 < high and not _is_utf8_cut_short(data):
        try:
            return data.decode("gb18030")
        except UnicodeDecodeError:
            pass
    return data.decode("utf-8" if valid else "cp1252", "replace")


def _is_utf8_cut_short(data: bytes) -> bool:
    try:
        return not codecs.utf_8_decode(data, "strict", False)[0].isascii()
    except UnicodeDecodeError:
        return False


def _wide_encoding(head: bytes) -> str:
    if head.startswith(codecs.BOM_UTF32_LE):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = head[0:64:2], head[1:64:2]
    for encoding, letters, zeros in (("utf-16-le", even, odd), ("utf-16-be", odd, even)):
        if len(zeros) > 1 and zeros.count(0) * 2 > len(zeros) and 0 not in letters:
            return encoding
    return ""


def _as_utf8(pieces: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    return (decoder.decode(piece).encode() for piece in pieces)
