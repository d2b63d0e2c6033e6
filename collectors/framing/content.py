"""A file's text as a stream of UTF-8, however the file is stored."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import IO

from collectors.framing.compression import CutShortError, UnreadableError, codec_for, decompress
from collectors.framing.encoding import UTF8, as_utf8, decode, first_mark, misfit_message

HEAD_SIZE = 64 * 1024

_CONTROL_BYTES = bytes(set(range(32)) - set(b"\t\n\r\f\x1b\x01\x1e"))
# F4 begins a mark, which here may be a half-written LF.
_FIRST_LINE_ENDS_IN_CR = re.compile(rb"[^\r\n]++\r++[^\n\xf4]")


class Content:
    """Offsets count the bytes that `read` gives, so they hold when a file is compressed later."""

    def __init__(self, raw: IO[bytes], encoding: str = UTF8) -> None:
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
        return decode(self.head)

    @property
    def head_fits(self) -> bool:
        """The last character is left out, as the head may end in the middle of it."""
        return first_mark(self.head_text[:-3]) is None and not has_zeros_between_letters(self.head)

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
        """Moves to an offset. It works only if `can_seek` is true."""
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

    def _transcoded(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        try:
            yield from as_utf8(pieces, self.encoding)
        except UnicodeError as error:
            self.damage = f"{misfit_message(self.encoding)} ({error})"

    def _find_text(self) -> None:
        if self.encoding != UTF8:
            self._replace(self._transcoded(self._rest()))
        head = self._peek()
        # A log that was truncated under its writer begins with a hole.
        while head.startswith(b"\0\0\0\0") or (self._origin and head.startswith(b"\0")):
            self._drop(len(head) - len(head.lstrip(b"\0")))
            head = self._peek()
        if head.startswith(codecs.BOM_UTF8):
            self._drop(len(codecs.BOM_UTF8))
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


def has_zeros_between_letters(head: bytes) -> bool:
    """Whether it is text in a wider encoding than it was read in. Zeros are valid UTF-8, so they get no marks."""
    return is_binary(head) and not is_binary(head.replace(b"\0", b""))
