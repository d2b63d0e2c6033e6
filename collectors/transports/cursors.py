"""How far each file has been read, and which file a stored cursor belongs to now.

Names and inodes only suggest: a file continues a cursor if it still begins with the bytes that were read.
"""

from __future__ import annotations

import posixpath
from collections import defaultdict
from collections.abc import Mapping
from zlib import crc32

from msgspec import Struct, field
from msgspec.structs import replace

from collectors.transports.compression import UnreadableError
from collectors.transports.content import Content
from collectors.transports.cutting import Place
from collectors.transports.listing import File, Listing, Stamp
from collectors.transports.rotation import is_rotated, live_name, oldest_first, unpacked

EDGE_SIZE = 4096
_BLOCK = 1024 * 1024


class Cursor(Struct, omit_defaults=True):
    stream: str
    # The file when it was last opened, and whether it was then read to its end.
    stamp: Stamp
    at_end: bool = False
    offset: int = 0
    place: Place = field(default_factory=Place)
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


def resume(content: Content, file: File, cursor: Cursor) -> bytes | None:
    """Moves to the cursor's offset and gives the last bytes before it, or None if they are not those read."""
    if not _begins_alike(content.head, cursor):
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


def _begins_alike(head: bytes, cursor: Cursor) -> bool:
    return crc32(head[: min(cursor.offset, EDGE_SIZE)]) == cursor.first


class Matching:
    """Gives each file the cursor that it continues, if any."""

    def __init__(self, listing: Listing, stored: Mapping[str, Cursor], encoding: str) -> None:
        self._listing = listing
        self._encoding = encoding
        self._stored = stored
        self._loose = dict(stored)
        self._heads: dict[str, bytes | None] = {}
        self.files = {file.name: file for file in listing.files}
        self.cursors: dict[str, Cursor] = {}
        self.listed = set(self.files)
        self._match()

    def _match(self) -> None:
        self._keep_unchanged()
        self._add_rotated_siblings()
        self._keep_unchanged()
        if self._loose:
            self._follow_inodes()
            self._follow_contents()
        self._follow_copies()
        self._drop_old_siblings()

    def _unmatched(self) -> list[File]:
        return [file for name, file in self.files.items() if name not in self.cursors]

    def _give(self, file: File, owner: str) -> None:
        cursor = self._stored[owner]
        self._loose.pop(owner, None)
        strayed = file.name not in self.listed
        self.cursors[file.name] = cursor if cursor.strayed == strayed else replace(cursor, strayed=strayed)

    def _keep_unchanged(self) -> None:
        for name, cursor in list(self._loose.items()):
            file = self.files.get(name)
            if file and file.stamp == cursor.stamp:
                self._give(file, name)
            elif file is None and self._listing.may_hide(name):
                self.cursors[name] = self._loose.pop(name)

    def _add_rotated_siblings(self) -> None:
        """A `path` such as hive.log or *.log does not name hive.log.1, which holds the last lines."""
        logs = {live_name(name) for name in self._loose}
        for folder in {posixpath.dirname(name) for name in logs}:
            for file in self._listing.files_in(folder):
                if live_name(file.name) in logs:
                    self.files.setdefault(file.name, file)

    def _follow_inodes(self) -> None:
        owners = {cursor.stamp.inode or name: name for name, cursor in self._loose.items()}
        for file in self._unmatched():
            owner = owners.get(file.stamp.inode or file.name, "")
            if owner not in self._loose:
                continue
            cursor = self._loose[owner]
            # A file that cannot be opened now keeps its cursor for when it can.
            is_shut = owner == file.name and self._head(file) is None
            is_same = owner == file.name or cursor.offset > 0
            if file.stamp == cursor.stamp or is_shut or (is_same and self._continues(file, cursor)):
                self._give(file, owner)

    def _follow_contents(self) -> None:
        for file in oldest_first(self._unmatched()):
            if not self._loose or (head := self._head(file)) is None:
                continue
            owners = [name for name, cursor in self._loose.items() if cursor.offset and _begins_alike(head, cursor)]
            owners.sort(key=lambda name: (name != file.name, -self._loose[name].offset))
            if owner := next((name for name in owners if self._continues(file, self._loose[name])), None):
                self._give(file, owner)

    def _follow_copies(self) -> None:
        """While a log is copied or compressed, the original is still there."""
        originals = defaultdict(list)
        for name, cursor in self._stored.items():
            if cursor.offset:
                originals[unpacked(name)].append(name)
        for file in self._unmatched():
            if not is_rotated(file.name) or file.name in self._stored:
                continue
            for owner in originals[unpacked(file.name)] + originals[live_name(file.name)]:
                if self._continues(file, self._stored[owner]):
                    self._give(file, owner)
                    break

    def _drop_old_siblings(self) -> None:
        """Of the files outside `path`, keep those that were written and rotated since the last pass."""
        rotated_after = {
            live_name(name): cursor.stamp.modified_ns
            for name, cursor in self._stored.items()
            if not cursor.strayed and (not cursor.offset or self.cursors.get(name) is not cursor)
        }
        for file in self._unmatched():
            since = rotated_after.get(live_name(file.name))
            if file.name not in self.listed and (since is None or file.stamp.modified_ns <= since):
                del self.files[file.name]

    def _head(self, file: File) -> bytes | None:
        if file.name not in self._heads:
            try:
                with self._listing.open(file.name) as raw:
                    self._heads[file.name] = Content(raw, self._encoding).head[:EDGE_SIZE]
            except UnreadableError:
                self._heads[file.name] = b""
            except OSError:
                self._heads[file.name] = None
        return self._heads[file.name]

    def _continues(self, file: File, cursor: Cursor) -> bool:
        try:
            with self._listing.open(file.name) as raw:
                return resume(Content(raw, self._encoding), file, cursor) is not None
        except (OSError, UnreadableError):
            return False
