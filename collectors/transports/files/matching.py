"""Gives each file the cursor that it continues, whatever either is called.

A file continues a cursor if it begins with the bytes that the cursor knows. Names decide only where nothing is known:
about a file that was written and rotated between two passes.
"""

from __future__ import annotations

import posixpath
import time
from collections.abc import Callable, Mapping
from itertools import takewhile
from zlib import crc32

from msgspec.structs import replace

from collectors.model.format import AnyFormat
from collectors.transports.files.cursors import Cursor
from collectors.transports.files.heads import Heads
from collectors.transports.files.listing import File, FileListing, is_scratch
from collectors.transports.files.rotation import earlier_names, first_word, live_name, naming_scheme, stem, unpacked

# How long the cursor of a vanished log waits for its file to turn up, as from a slow upload.
_SEARCH_SECONDS = 15 * 60
# How many levels of subfolders are searched for a rotated file, as in archive/2026-12/.
_SEARCH_DEPTH = 2
# Compressors and object stores round a file's time.
_ROUNDING_NS = 2 * 10**9
# A file is compared with at most this many others that begin alike.
_MOST_COMPARED = 8


class Matching:
    def __init__(self, listing: FileListing, stored: Mapping[str, Cursor], format: AnyFormat, heads: Heads) -> None:
        self.listing, self._format, self._stored = listing, format, stored
        self.cursors: dict[str, Cursor] = {}
        self._heads = heads
        self._listed = {file.name for file in listing.files}
        self._files = {file.name: file for file in listing.files}
        # The cursors that have no file yet.
        self._loose = {name: _with_origin(name, cursor) for name, cursor in stored.items() if cursor.is_read}
        # The files that were found without a cursor, or with one that knows too little to identify them.
        self._fresh: list[File] = []
        self._depths: dict[str, int] = {}

        for name in (*self._listed, *(name for name, cursor in stored.items() if not cursor.vanished_at)):
            self._search(posixpath.dirname(name), depth=0)
        self._keep_in_place()
        self._rotated = self._rotated_logs()
        for log in self._rotated:
            self._search(posixpath.dirname(log), _SEARCH_DEPTH)
        self._follow_contents()
        self._keep_unread()
        self._follow_inodes()
        self._add_new_files()
        self._set_copies_aside()
        self._keep_searching()

    def files_to_read(self) -> list[File]:
        return [file for name, file in self._files.items() if name in self.cursors and self.cursors[name].is_read]

    def passed_over(self) -> list[str]:
        """The files with content that a folder's patterns leave out, or that are named after a log beside them."""
        logs = set(map(first_word, self._listed))
        unwanted = {file.name for file in self.listing.unwanted}

        def is_passed_over(name: str) -> bool:
            if name in self.cursors:
                return self.cursors[name].is_foreign and self.cursors[name].head_size > 0
            return name in unwanted or first_word(name) in logs

        files = self._files | {file.name: file for file in self.listing.unwanted}
        return sorted(n for n, file in files.items() if file.stamp.size and not is_scratch(n) and is_passed_over(n))

    def still_holds(self, list_again: Callable[[], FileListing]) -> bool:
        """Listing takes time, and a rotation in the middle of it hides a file or shows it under two names."""
        if any(self._files[name] in self._heads.moved for name in self._files.keys() & self._stored.keys()):
            return False
        unread = (c for name, c in self.cursors.items() if not c.is_read and c != self._stored.get(name))
        copied = (name for file in self._fresh for name in earlier_names(file.name) if name != file.name)
        logs = {*self._rotated, *(cursor.origin for cursor in unread), *self._listed.intersection(copied)}
        logs = set(map(unpacked, logs))
        if not logs:
            return True
        listing = list_again()
        files = {f.name: f for folder, depth in self._depths.items() for f in listing.files_in(folder, depth)}
        files |= {file.name: file for file in listing.files}

        def matters(name: str) -> bool:
            before, now, cursor = self._files.get(name), files.get(name), self.cursors.get(name)
            if before == now:
                return False
            if before and cursor:
                has_grown = (
                    now and before not in self._heads.moved and self._heads.identifies(cursor, self._heads.of(now))
                )
                return unpacked(cursor.origin) in logs and not has_grown
            is_sought = now and any(self._heads.identifies(each, self._heads.of(now)) for each in self._loose.values())
            return is_sought or not logs.isdisjoint(earlier_names(name))

        return not any(map(matters, files.keys() | self._files.keys()))

    def _search(self, folder: str, depth: int) -> None:
        if self._depths.get(folder, -1) < depth:
            self._depths[folder] = depth
            for file in self.listing.files_in(folder, depth):
                self._files.setdefault(file.name, file)

    def _unmatched(self) -> list[File]:
        return [file for name, file in self._files.items() if name not in self.cursors]

    def _give(self, file: File, cursor: Cursor) -> None:
        self.cursors[file.name] = replace(cursor, strayed=file.name not in self._listed, vanished_at=0)

    def _give_fresh(self, file: File, cursor: Cursor) -> None:
        head = self._heads.of(file)
        self._give(file, replace(cursor, head_size=len(head), head_checksum=crc32(head)))
        self._fresh.append(file)

    def _is_file_of(self, file: File, cursor: Cursor) -> bool:
        return self._heads.identifies(cursor, self._heads.of(file)) and self._heads.continues(file, cursor)

    def _keep_in_place(self) -> None:
        for name, cursor in list(self._loose.items()):
            file = self._files.get(name)
            if file is None:
                if self.listing.may_hide(name):
                    self.cursors[name] = self._loose.pop(name)
            elif (
                (file.stamp == cursor.stamp and cursor.at_end)
                or self._is_file_of(file, cursor)
                # A file that cannot be opened keeps its cursor for when it can.
                or (file.stamp.inode == cursor.stamp.inode and cursor.offset and self._heads.is_unreadable(file))
            ):
                self._give(file, self._loose.pop(name))

    def _rotated_logs(self) -> dict[str, Cursor]:
        """The logs that may have left files that no pass has seen, each with the cursor of its last known file."""
        cursors = [_with_origin(name, cursor) for name, cursor in self._stored.items() if cursor.is_read]
        changed = {
            cursor.origin
            for name, cursor in self._loose.items()
            if name not in self._files or self._files[name].stamp != cursor.stamp
        }
        last = {cursor.origin: cursor for cursor in sorted(cursors, key=lambda cursor: cursor.stamp.modified_ns)}
        return {
            log: self._stored.get(log, cursor)
            for log, cursor in last.items()
            if log in changed or (cursor.strayed and log not in self._stored)
        }

    def _follow_contents(self) -> None:
        files = self._unmatched()
        for name, cursor in sorted(self._loose.items(), key=lambda item: -item[1].offset):
            since = cursor.stamp.modified_ns - _ROUNDING_NS
            likely = [
                file
                for file in files
                if file.name not in self.cursors
                and (file.stamp.modified_ns >= since or file.name in self._listed or stem(cursor.origin) in file.name)
                and self._heads.identifies(cursor, self._heads.of(file))
            ]
            # The file itself goes before its copies, which may be half written.
            likely.sort(key=lambda file: (file.stamp.inode != cursor.stamp.inode, file.name != unpacked(file.name)))
            if found := next((file for file in likely if self._heads.continues(file, cursor)), None):
                self._give(found, self._loose.pop(name))

    def _keep_unread(self) -> None:
        """A copy stays one until it changes. A foreign file stays one as it grows, moves and is compressed."""
        unread = {name: cursor for name, cursor in self._stored.items() if not cursor.is_read}
        foreign = {(c.head_size, c.head_checksum): c for c in unread.values() if c.is_foreign}
        logs = {cursor.origin for cursor in (*self.cursors.values(), *self._loose.values())}
        for file in self._unmatched():
            cursor = unread.get(file.name)
            if file.name in self._listed and not (cursor and cursor.is_copy):
                continue
            if cursor and cursor.stamp == file.stamp and (cursor.origin in logs or not cursor.strayed):
                self._give(file, cursor)
            elif file.name not in self._listed and foreign and not logs.isdisjoint(earlier_names(file.name)):
                head = self._heads.of(file)
                if not (cursor and cursor.is_foreign and cursor.stamp.inode == file.stamp.inode):
                    cursor = foreign.get((len(head), crc32(head)))
                if cursor and self._heads.identifies(cursor, head):
                    self._give_fresh(file, replace(cursor, stamp=file.stamp))

    def _follow_inodes(self) -> None:
        """A file that held no whole record has only its inode, which a new file takes over once it is deleted."""
        inodes = {file.stamp.inode: file for file in self._unmatched() if file.stamp.inode}
        for name, cursor in list(self._loose.items()):
            file = inodes.get(cursor.stamp.inode) or self._files.get(name)
            if not file or file.name in self.cursors or not (file.name == name or stem(cursor.origin) in file.name):
                continue
            if cursor.has_head(self._heads.of(file)) and self._heads.continues(file, cursor):
                self._give_fresh(file, self._loose.pop(name))

    def _add_new_files(self) -> None:
        known = {name: cursor for name, cursor in self.cursors.items() if cursor.is_read}
        rotated = {unpacked(log): log for log in self._rotated}
        logs = {unpacked(name): name for name in self._listed} | rotated
        # Where one file of a log went, the others go.
        schemes = {naming_scheme(name, c.origin): c.origin for name, c in known.items() if c.strayed}
        origins = set(schemes.values()) & self._rotated.keys()
        for file in self._unmatched():
            name, is_listed = file.name, file.name in self._listed
            among = rotated if is_listed else logs
            log = next((among[each] for each in earlier_names(name) if each in among), None)
            if not (log or is_listed):
                log = next((each for each in origins if schemes.get(naming_scheme(name, each)) == each), None)
            if origin := log or (is_listed and name):
                stream = self._format.stream_of(self.listing.full_path(origin)) or live_name(origin)
                is_foreign = not is_listed and not self._was_rotated_unseen(file, origin)
                self._give_fresh(file, Cursor(stream, file.stamp, origin=origin, is_foreign=is_foreign))

    def _was_rotated_unseen(self, file: File, log: str) -> bool:
        if (last := self._rotated.get(log)) is None:
            return False
        # Each pass notes the files beside a log that have such names, so one without a cursor has come since.
        is_watched = last.origin and log in earlier_names(file.name)
        if is_watched and posixpath.dirname(file.name) == posixpath.dirname(log) and self._heads.of(file):
            return True
        return file.stamp.modified_ns > last.stamp.modified_ns

    def _set_copies_aside(self) -> None:
        """While a log is copied or compressed, the original is still there. Only the longer of the two is read."""
        fresh = set(self._fresh)
        names = {each for file in fresh for each in earlier_names(file.name)}
        firsts = {crc32(self._heads.of(file)) for file in fresh}
        files = [
            file
            for file in self.files_to_read()
            if file in self._heads or unpacked(file.name) in names or self.cursors[file.name].first in firsts
        ]
        files = sorted(
            (file for file in {*files, *fresh} if self._has_record_or_row(self._heads.of(file))),
            key=lambda file: (self._heads.of(file), file.name),
        )
        for index, one in enumerate(files, 1):
            head = self._heads.of(one)
            for other in takewhile(lambda f: self._heads.of(f).startswith(head), files[index : index + _MOST_COMPARED]):  # noqa: B023
                if (one in fresh or other in fresh) and self._may_be_copies(one, other):
                    pair = sorted(
                        (one, other),
                        key=lambda f: (
                            f in fresh,
                            self.cursors[f.name].is_foreign,
                            f.name not in self._listed,
                            len(f.name),
                            f.name,
                        ),
                    )
                    self._keep_longer(*pair)

    def _has_record_or_row(self, head: bytes) -> bool:
        """Half a row under a header could pass for a whole one."""
        return self._heads.is_distinctive(head) or (b"\n" in head and not head.endswith(b"\n"))

    def _may_be_copies(self, one: File, other: File) -> bool:
        first, second = self.cursors[one.name], self.cursors[other.name]
        if first.is_copy or second.is_copy:
            return False
        streams = {self._format.stream_of(self.listing.full_path(cursor.origin)) for cursor in (first, second)}
        is_packed = any(file.name != unpacked(file.name) for file in (one, other))
        is_kin = first.stream == second.stream or not set(earlier_names(one.name)).isdisjoint(earlier_names(other.name))
        return len(streams) == 1 and (is_packed or is_kin)

    def _keep_longer(self, preferred: File, other: File) -> None:
        if (copy := self._heads.copy_among(preferred, other)) is None:
            return
        longer, cursor = other if copy is preferred else preferred, self.cursors[copy.name]
        if self.cursors[longer.name].is_foreign:
            return
        if cursor.offset > self.cursors[longer.name].offset:
            self._give(longer, cursor)
        self._give(copy, Cursor(cursor.stream, copy.stamp, origin=cursor.origin, is_copy=True))

    def _keep_searching(self) -> None:
        """Keep the cursor of a log that was replaced, if its old file has not been found."""
        now = int(time.time())
        for name, cursor in self._loose.items():
            is_sought = now - cursor.vanished_at < _SEARCH_SECONDS if cursor.vanished_at else name == cursor.origin
            if is_sought and cursor.offset and cursor.origin in self._listed:
                self.cursors[f"/{cursor.origin}"] = replace(cursor, vanished_at=cursor.vanished_at or now)


def _with_origin(name: str, cursor: Cursor) -> Cursor:
    return cursor if cursor.origin else replace(cursor, origin=live_name(name) if cursor.strayed else name)
