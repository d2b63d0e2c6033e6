"""Compares listed files with cursors, and with each other, by their text."""

from collections.abc import Iterator
from contextlib import contextmanager

from collectors.framing.compression import UnreadableError
from collectors.framing.content import HEAD_SIZE, Content
from collectors.model.format import AnyFormat, Framing
from collectors.transports.files.cursors import EDGE_SIZE, Cursor, resume
from collectors.transports.files.listing import File, FileListing, MovedError


class Heads:
    """Reads the first EDGE_SIZE bytes of each file's text once, and more only where those agree."""

    def __init__(self, listing: FileListing, format: AnyFormat) -> None:
        self._listing, self._format = listing, format
        self._heads: dict[File, bytes | None] = {}
        # The files that were no longer under their listed names when they were opened.
        self.moved: set[File] = set()

    def __contains__(self, file: File) -> bool:
        return file in self._heads

    def of(self, file: File) -> bytes:
        """Gives the file's first bytes, or none if it cannot be read."""
        if file not in self._heads:
            try:
                with self._open(file) as content:
                    self._heads[file] = content.head[:EDGE_SIZE]
            except (OSError, UnreadableError):
                self._heads[file] = None
        return self._heads[file] or b""

    def is_unreadable(self, file: File) -> bool:
        return not self.of(file) and self._heads[file] is None

    def is_distinctive(self, head: bytes) -> bool:
        """Whether it holds a whole record. Any number of files begin with one CSV header, or with half a line."""
        has_header = self._format.framing is Framing.ROWS and not head.lstrip().startswith((b"{", b"["))
        return len(head) >= EDGE_SIZE or head.lstrip().count(b"\n") > has_header or head.endswith(b"}")

    def identifies(self, cursor: Cursor, head: bytes) -> bool:
        """Whether the cursor knows enough of its file's start to tell that this is it."""
        if self.is_distinctive(head[: cursor.offset]):
            return cursor.has_read_start_of(head)
        return self.is_distinctive(head[: cursor.head_size]) and cursor.has_head(head)

    def continues(self, file: File, cursor: Cursor) -> bool:
        """Whether the file holds all that the cursor has read."""
        if not cursor.offset:
            return True
        if not cursor.has_read_start_of(self.of(file)):
            return False
        if cursor.offset <= EDGE_SIZE or (file.stamp.inode and file.stamp == cursor.stamp):
            return True
        try:
            with self._open(file) as content:
                return resume(content, file, cursor) is not None
        except (OSError, UnreadableError):
            return False

    def copy_among(self, preferred: File, other: File) -> File | None:
        """The one of the two that holds nothing but the start of the other. Of equals, it is not the preferred."""
        if other.stamp.inode and other.stamp == preferred.stamp:
            return other
        try:
            with self._open(preferred) as first, self._open(other) as second:
                while True:
                    one, two = first.read(HEAD_SIZE), second.read(HEAD_SIZE)
                    if one != two or not one:
                        return other if one.startswith(two) else preferred if two.startswith(one) else None
        except (OSError, UnreadableError):
            return None

    @contextmanager
    def _open(self, file: File) -> Iterator[Content]:
        try:
            with self._listing.open_listed(file) as raw:
                yield Content(raw, self._format.settings.encoding)
        except MovedError:
            self.moved.add(file)
            raise
