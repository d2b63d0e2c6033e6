"""Reads a request's body and unpacks it, within bounds on its size, on time and on the memory of all requests."""

from __future__ import annotations

import asyncio
import io
import zlib
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from collectors.framing.compression import CutShortError, UnreadableError, codec_for, decompress
from collectors.framing.content import Content, has_zeros_between_letters
from collectors.framing.cutting import End, StreamPosition
from collectors.framing.encoding import UTF8, misfit_message
from collectors.framing.framer import cut
from collectors.framing.json_values import is_json
from collectors.model.format import AnyFormat, Framing
from monitor.server.receiver import Overloaded

_MB = 2**20
# This limit holds after decompression too.
MOST_BODY_BYTES = 64 * _MB
MOST_RECORDS = 100_000
# This limit holds for all requests together, from their first byte to their answer. Large bodies leave the last part to
# small ones.
MOST_HELD_BYTES = 96 * _MB
_KEPT_FOR_SMALL = 16 * _MB
# A body up to this size is handled in the event loop; larger ones queue for one thread.
_SMALL = _MB // 4
_QUEUE_SECONDS = 5.0
STALL_SECONDS = 10.0
_READ_SECONDS = 120.0

_check_json = msgspec.json.Decoder(msgspec.Raw).decode


class Body(NamedTuple):
    # Unpacked, and in UTF-8, in which secrets can be found.
    data: bytes
    # Why it holds no JSON at all, where it should. A bad record among good ones is left to the decoder.
    problem: str
    is_object: bool = False


class MemoryReservation:
    """One request's part of the memory."""

    def __init__(self, bodies: Bodies) -> None:
        self._bodies = bodies
        self._size = 0

    def __enter__(self) -> MemoryReservation:
        return self

    def __exit__(self, *_: object) -> None:
        self._bodies.held -= self._size

    def grow_to(self, size: int) -> None:
        if size > self._size:
            if size > MOST_BODY_BYTES:
                raise _too_large()
            held = self._bodies.held + size - self._size
            if held > MOST_HELD_BYTES - (_KEPT_FOR_SMALL if size > _SMALL else 0):
                raise Overloaded
            self._bodies.held, self._size = held, size


class Bodies:
    """Reads request bodies within a limit on memory. Only the event loop's thread may use it."""

    def __init__(self) -> None:
        self.held = 0
        self._thread = asyncio.Lock()

    async def read(self, request: Request, format: AnyFormat, claim: MemoryReservation) -> Body:
        """Raises HTTPException or Overloaded."""
        encoding = request.headers.get("content-encoding", "identity").lower()
        if encoding not in ("identity", "gzip", "x-gzip"):
            raise HTTPException(415, f"Content-Encoding {encoding} is not supported; send gzip or none")
        data = await _sent(request, claim)
        if data.startswith(b"\x1f\x8b"):
            data = _gunzipped_if_small(data)
        elif data and encoding != "identity":
            raise HTTPException(400, "the body is not gzip, as its Content-Encoding says")
        if len(data) <= _SMALL and _is_plain(data) and format.settings.encoding == UTF8:
            body = _examined(data, format.framing)
        else:
            try:
                async with asyncio.timeout(_QUEUE_SECONDS):
                    await self._thread.acquire()
            except TimeoutError:
                raise Overloaded from None
            try:
                outcome = await asyncio.to_thread(_unpacked_and_examined, data, format)
            finally:
                self._thread.release()
            if not isinstance(outcome, Body):
                raise HTTPException(*outcome)
            body = outcome
        claim.grow_to(len(body.data))
        return body


async def _sent(request: Request, claim: MemoryReservation) -> bytes:
    if (declared := request.headers.get("content-length", "")).isdecimal():
        claim.grow_to(int(declared))
    now = asyncio.get_running_loop().time
    data, deadline = io.BytesIO(), now() + _READ_SECONDS
    try:
        while True:
            async with asyncio.timeout_at(min(now() + STALL_SECONDS, deadline)):
                message = await request.receive()
            if message["type"] != "http.request":
                raise ClientDisconnect
            data.write(message.get("body", b""))
            claim.grow_to(data.tell())
            if not message.get("more_body"):
                return data.getvalue()
    except TimeoutError:
        problem = f"the body stalled for {STALL_SECONDS:g} seconds, or took more than {_READ_SECONDS:g}"
        raise HTTPException(408, problem, {"Connection": "close"}) from None


def _is_plain(data: bytes) -> bool:
    return data.startswith((b"{", b"[")) and b"\0" not in data[:64]


def _gunzipped_if_small(data: bytes) -> bytes:
    """The usual case, quickly. Any other body is given back as it is."""
    member = zlib.decompressobj(zlib.MAX_WBITS | 16)
    try:
        plain = member.decompress(data[:_SMALL], _SMALL)
    except zlib.error:
        return data
    return plain if member.eof and not member.unused_data and len(data) <= _SMALL and _is_plain(plain) else data


def _unpacked_and_examined(data: bytes, format: AnyFormat) -> Body | tuple[int, str]:
    """A refusal is returned: raised through a future, it would keep its frames' buffers until the next collection."""
    try:
        return _examined(_unpacked(data, format.settings.encoding), format.framing)
    except HTTPException as refusal:
        return refusal.status_code, refusal.detail


def _unpacked(data: bytes, encoding: str) -> bytes:
    if codec := _codec_of(data):
        try:
            data = _joined(decompress(io.BytesIO(data), codec))
        except CutShortError:
            raise HTTPException(400, f"the {codec} body is cut off") from None
        except UnreadableError as error:
            raise HTTPException(400, f"the body cannot be read: {error}") from None
    if not ((_is_plain(data) and encoding == UTF8) or _codec_of(data)):
        content = Content(io.BytesIO(data), encoding)
        # Secrets could not be found in such a body, so it is refused and not kept.
        if content.damage or has_zeros_between_letters(content.head):
            raise HTTPException(415, f"the body: {misfit_message(encoding)}")
        data = _joined(iter(partial(content.read, _MB), b""))
    if _codec_of(data):
        raise HTTPException(415, "the body is compressed twice")
    return data


def _codec_of(data: bytes) -> str:
    try:
        return codec_for(data[:16])
    except UnreadableError as error:
        raise HTTPException(415, f"the body: {error}") from None


def _joined(pieces: Iterable[bytes]) -> bytes:
    whole = io.BytesIO()
    for piece in pieces:
        if whole.tell() + len(piece) > MOST_BODY_BYTES:
            raise _too_large()
        whole.write(piece)
    return whole.getvalue()


def _examined(data: bytes, framing: Framing) -> Body:
    if not data or data.isspace():
        raise HTTPException(400, "the body is empty")
    problem = _json_problem(data) if framing is Framing.JSON else ""
    is_object = framing is Framing.JSON and not problem and data.startswith(b"{")
    if is_object or framing is Framing.WHOLE or (not problem and len(data) <= _SMALL):
        return Body(data, "", is_object)
    count = 0
    for texts in _records_by_window(data, framing):
        count += len(texts)
        if count > MOST_RECORDS:
            raise HTTPException(413, f"the body holds more than {MOST_RECORDS:,} records")
        if problem and any(is_json(text.encode()) for text in texts):
            problem = ""
    if problem and not count:
        raise HTTPException(400, problem)
    return Body(data, problem)


def _records_by_window(data: bytes, framing: Framing) -> Iterable[list[str]]:
    """A little at a time, as a record takes far more memory than its text."""
    place, at, size = StreamPosition(), 0, _SMALL
    while at + size < len(data):
        records, taken = cut(data[at : at + size], framing, place, "", End.MORE)
        yield [record.text for record in records]
        at, size = at + taken, _SMALL if records else 2 * size
    yield [record.text for record in cut(data[at:], framing, place, "", End.FINAL)[0]]


def _json_problem(data: bytes) -> str:
    try:
        _check_json(data)
    except RecursionError:
        return "the JSON is nested too deeply"
    except ValueError as error:
        return str(error)
    return ""


def _too_large() -> HTTPException:
    return HTTPException(413, f"the body is larger than {MOST_BODY_BYTES // _MB} MB")
