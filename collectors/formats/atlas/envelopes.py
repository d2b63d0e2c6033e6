"""Opens the envelopes of Atlas's hook topic, in which a large message is compressed and may be split."""

import base64
import binascii
import re
import zlib
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from collectors.model.facts import Failure
from collectors.model.records import BadRecord
from collectors.secrets import MASK, excerpt

MOST_MESSAGE_BYTES = 64 * 2**20
MOST_WAITING_BYTES = 32 * 2**20
_MOST_WAITING = 100
_FINISHED_KEPT = 200
_PACKED = re.compile(r'("message"\s*:\s*")[\w+/=\\]+')


class _Version(Struct):
    version: str = "1"


class Envelope(Struct, rename="camel"):
    message: Raw
    version: _Version | None = None
    msg_compression_kind: str = "NONE"
    msg_split_idx: int = 1
    msg_split_count: int = 1
    msg_id: str | None = None
    msg_creation_time: Any = None

    @property
    def is_packed(self) -> bool:
        """Whether its message is base64: another envelope, or a part of one."""
        return memoryview(self.message)[0] == ord('"')


_decode_envelope = msgspec.json.Decoder(Envelope, strict=False).decode


def read_envelope(text: str) -> Envelope:
    envelope = _decode_envelope(text)
    version = envelope.version.version if envelope.version else "1"
    if version.partition(".")[0] != "1":
        raise BadRecord(
            "unknown_version", f'Atlas message version "{excerpt(version, 20)}" is unknown; only 1.x is read'
        )
    if envelope.msg_compression_kind not in ("NONE", "GZIP"):
        raise BadRecord("unknown_version", f'the compression "{excerpt(envelope.msg_compression_kind, 20)}" is unknown')
    return envelope


def without_packed(text: str) -> str:
    """No secret can be found in base64, so a message that could not be unpacked is masked whole."""
    return _PACKED.sub(rf"\1{MASK}", text)


def unpack(packed: str, compression: str) -> str:
    try:
        data = base64.b64decode(packed)
        if compression == "GZIP":
            unzipper = zlib.decompressobj(zlib.MAX_WBITS | 16)
            data = unzipper.decompress(data, MOST_MESSAGE_BYTES + 1)
            if len(data) > MOST_MESSAGE_BYTES:
                raise BadRecord("too_large", f"the message expands to more than {MOST_MESSAGE_BYTES >> 20} MB")
            if not unzipper.eof:
                raise BadRecord("invalid_message", "the compressed message is cut off")
        return data.decode()
    except (binascii.Error, ValueError, zlib.error):
        raise BadRecord("invalid_message", "the packed message is cut off or damaged") from None


class _Split(Struct, omit_defaults=True):
    count: int
    where: str
    parts: dict[int, str] = {}
    is_reported: bool = False

    def report(self, message_id: str) -> Iterator[Failure]:
        if not self.is_reported:
            self.is_reported = True
            found = {"msgId": message_id, "msgSplitCount": self.count, "arrived": sorted(self.parts)}
            raw, message = msgspec.json.encode(found).decode(), "parts of a split message have not arrived"
            yield Failure(raw=raw, where=self.where, error="incomplete_message", message=message)


class Splits(Struct, omit_defaults=True):
    """The messages of which only some parts have come, oldest first."""

    waiting: dict[str, _Split] = {}
    # Finished messages are remembered, so that a part that is delivered twice does not wait for the others again.
    finished: list[str] = []

    def add(self, envelope: Envelope, part: str, where: str) -> str | None:
        """The whole base64 text, once this part completes it."""
        message_id, count = envelope.msg_id, envelope.msg_split_count
        if not message_id or not 0 <= envelope.msg_split_idx < count:
            raise BadRecord("invalid_message", "a part has no msgId, or its msgSplitIdx is out of range")
        split = self.waiting.setdefault(message_id, _Split(count, where))
        if split.count != count:
            raise BadRecord("invalid_message", "the parts of one message differ in their msgSplitCount")
        split.parts[envelope.msg_split_idx] = part
        if len(split.parts) < count:
            return None
        del self.waiting[message_id]
        self.finished = [*self.finished[1 - _FINISHED_KEPT :], message_id]
        return "".join(split.parts[index] for index in range(count))

    def make_room(self) -> Iterator[Failure]:
        while len(self.waiting) > _MOST_WAITING or self._size() > MOST_WAITING_BYTES:
            oldest = next(iter(self.waiting))
            yield from self.waiting.pop(oldest).report(oldest)

    def report(self) -> Iterator[Failure]:
        for message_id, split in self.waiting.items():
            yield from split.report(message_id)

    def forget_reported(self) -> None:
        self.waiting = {id: split for id, split in self.waiting.items() if not split.is_reported}

    def _size(self) -> int:
        return sum(len(part) for split in self.waiting.values() for part in split.parts.values())
