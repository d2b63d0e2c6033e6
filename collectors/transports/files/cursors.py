"""How far each file has been read, and the checksums by which it is known under any name."""

from zlib import crc32

from msgspec import Struct, field

from collectors.framing.content import Content
from collectors.framing.cutting import StreamPosition
from collectors.transports.files.listing import File
from collectors.transports.files.stores import Stamp

EDGE_SIZE = 4096
_BLOCK = 1024 * 1024


class Cursor(Struct, omit_defaults=True):
    stream: str
    # The file when it was last opened, and whether it was then read to its end.
    stamp: Stamp
    at_end: bool = False
    offset: int = 0
    place: StreamPosition = field(default_factory=StreamPosition)
    # Checksums of the bytes before `offset`: all of them, and the first and last EDGE_SIZE.
    checksum: int = 0
    first: int = 0
    last: int = 0
    # An unfinished record after `offset` waits for its writer.
    held: bool = False
    # Digests of the records that were made from that unfinished end, so that none is sent twice.
    sent: tuple[int, ...] = ()
    # The file is outside the source's `path`, and is followed because it was rotated out of it.
    strayed: bool = False
    # The name that the file had while it was written. Release 1 did not store it.
    origin: str = ""
    # The length and checksum of the file's start when it was found, which identify it before it is read.
    head_size: int = 0
    head_checksum: int = 0
    # The file is not read. It is a copy of one that is, or it only has a name like a rotated log's.
    is_copy: bool = False
    is_foreign: bool = False
    # This is when the file vanished, in seconds. Its cursor is kept a while, in case it turns up under another name.
    vanished_at: int = 0

    @property
    def is_read(self) -> bool:
        return not (self.is_copy or self.is_foreign)

    def has_head(self, head: bytes) -> bool:
        return crc32(head[: self.head_size]) == self.head_checksum

    def has_read_start_of(self, head: bytes) -> bool:
        return crc32(head[: min(self.offset, EDGE_SIZE)]) == self.first


def resume(content: Content, file: File, cursor: Cursor) -> bytes | None:
    """Moves to the cursor's offset and gives the last bytes before it, or None if they are not those read."""
    if not cursor.has_read_start_of(content.head):
        return None
    has_grown = file.stamp.inode == cursor.stamp.inode and file.stamp.size > cursor.stamp.size
    if content.can_seek and cursor.offset > _BLOCK and (has_grown or file.stamp == cursor.stamp):
        content.seek(cursor.offset - EDGE_SIZE)
        edge = content.read(EDGE_SIZE)
        return edge if crc32(edge) == cursor.last else None
    checksum, edge, left = 0, b"", cursor.offset
    while left and (block := content.read(min(left, _BLOCK))):
        checksum = crc32(block, checksum)
        edge = (edge + block[-EDGE_SIZE:])[-EDGE_SIZE:]
        left -= len(block)
    return edge if not left and checksum == cursor.checksum else None
