"""Follows files of records as they grow, rotate and vanish."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import IO, Any

import msgspec
from msgspec.structs import replace

from collectors.framing.compression import UnreadableError
from collectors.framing.content import Content, has_zeros_between_letters, is_binary
from collectors.framing.encoding import misfit_message
from collectors.model.digest import digest
from collectors.model.facts import Method
from collectors.model.format import AnyFormat
from collectors.model.records import Chunk, SourceError
from collectors.transports.files.cursors import EDGE_SIZE, Cursor, resume
from collectors.transports.files.heads import Heads
from collectors.transports.files.listing import File, FileListing, MovedError, matches
from collectors.transports.files.matching import Matching
from collectors.transports.files.reading import Batch, FileReader
from collectors.transports.files.rotation import IN_PROGRESS, earlier_names, live_name, natural, oldest_first, unpacked
from collectors.transports.files.stores import cause_of

# How long a file must rest before its unfinished last record is taken as it is.
QUIET_SECONDS = 5 * 60
# An idle Spark application leaves half an event in its file for as long as it idles.
QUIET_SECONDS_IN_PROGRESS = 24 * 3600
# How often a pass lists the files again because they were rotated while it looked at them.
_LISTINGS = 8
# So many bytes tell how a file is compressed.
_MAGIC_SIZE = 10
# The key of the digests of the names that were reported as passed over. No file's name begins with a slash.
_PASSED_OVER = "//passed over"


class TailingTransport:
    def __init__(self, path: str, format: AnyFormat, storage_options: Mapping[str, Any] | None = None) -> None:
        self._storage_options = storage_options
        self._path, self._format = path, format

    def read(self, cursors: Mapping[str, Any]) -> Iterator[Chunk]:
        resumes = _resumes(self._format)
        stored = _load(cursors) if resumes else {}
        listing = self._list()
        heads = Heads(listing, self._format)
        for _ in range(_LISTINGS):
            matching = Matching(listing, stored, self._format, heads)
            if matching.still_holds(self._list):
                break
            listing = self._list()
        else:
            raise SourceError(f"the files at {listing.path} are rotated faster than they can be listed")
        names = {digest(name): name for name in matching.passed_over()}
        reported = set(cursors.get(_PASSED_OVER, ()))
        if reported != names.keys():
            yield Chunk(
                stream="",
                passed_over=[name for key, name in names.items() if key not in reported],
                cursors={_PASSED_OVER: list(names) or None} if resumes else {},
                caught_up=False,
            )
        yield from _Pass(matching, heads, self._format, stored).chunks()

    def _list(self) -> FileListing:
        return FileListing(self._path, self._is_wanted, storage_options=self._storage_options)

    def _is_wanted(self, name: str) -> bool:
        return any(matches(form, self._format.file_patterns) for form in (name, *earlier_names(name)))


class _Pass:
    def __init__(self, matching: Matching, heads: Heads, format: AnyFormat, stored: Mapping[str, Cursor]) -> None:
        self._heads, self._format, self._stored = heads, format, stored
        self._resumes = _resumes(format)
        self._listing, self._cursors = matching.listing, matching.cursors
        self._files = [file for file in matching.files_to_read() if not _is_barely_begun(file)]
        self._live_names = {unpacked(file.name) for file in self._files if file.stamp.size}
        self._done = 0
        self._total = 0

    def chunks(self) -> Iterator[Chunk]:
        streams = self._due_streams()
        if self._listing.missing and not streams:
            raise SourceError(self._listing.missing)
        self._total = sum(self._size_left(file) for files in streams for file in files)
        for folder, problem in self._listing.unreadable.items():
            yield Chunk(stream=folder, problem=problem, caught_up=False)
        if self._resumes:
            yield from self._bookkeeping()
        for files in streams:
            yield from self._read_stream(files)

    def _bookkeeping(self) -> Iterator[Chunk]:
        """Cursors change names in one transaction: hive.log.1's must not be lost to hive.log's."""
        changes: dict[str, Cursor | None] = {name: None for name in self._stored if name not in self._cursors}
        changes |= {name: cursor for name, cursor in self._cursors.items() if cursor != self._stored.get(name)}
        if not changes:
            return
        streams = {cursor.stream for cursor in self._cursors.values()}
        gone = defaultdict(list)
        for name, cursor in self._stored.items():
            if cursor.stream not in streams:
                gone[cursor.stream].append(name)
        for stream, names in gone.items():
            yield Chunk(stream=stream, gone=True, cursors=dict.fromkeys(names))
        forgotten = {name for names in gone.values() for name in names}
        changes = {name: cursor for name, cursor in changes.items() if cursor or name not in forgotten}
        if changes:
            name, first = next(iter(changes.items()))
            stream = (first or self._stored[name]).stream
            yield Chunk(stream=stream, cursors=msgspec.to_builtins(changes), caught_up=False)

    def _due_streams(self) -> list[list[File]]:
        streams = defaultdict(list)
        for file in self._files:
            cursor = self._cursors[file.name]
            if not cursor.at_end or cursor.stamp != file.stamp or (cursor.held and self._is_finished(file)):
                streams[cursor.stream].append(file)
        ordered = [oldest_first(files, lambda file: self._cursors[file.name].origin) for files in streams.values()]
        return sorted(ordered, key=lambda files: (files[0].stamp.modified_ns // 10**9, natural(files[0].name)))

    def _is_finished(self, file: File) -> bool:
        if not self._resumes or _rests(file):
            return True
        # A writer may go on with its rotated file until it begins the new one. A compressor takes longer, and a file
        # with no whole record may be a copy that has just begun.
        log = live_name(self._cursors[file.name].origin)
        is_rotated = file.name == unpacked(file.name) != log and log in self._live_names
        return is_rotated and self._heads.is_distinctive(self._heads.of(file))

    def _size_left(self, file: File) -> int:
        return max(file.stamp.size - self._cursors[file.name].offset, 0)

    def _read_stream(self, files: list[File]) -> Iterator[Chunk]:
        for file in files:
            try:
                yield from self._read_file(file, is_last=file is files[-1])
            except MovedError:
                return  # the next pass finds the file, and the stream's order is kept
            except (OSError, UnreadableError) as error:
                yield Chunk(
                    stream=self._cursors[file.name].stream,
                    problem=f"{self._listing.shown(file.name)} cannot be read: {cause_of(error)}",
                    caught_up=file is files[-1],
                )
            self._done += self._size_left(file)

    def _read_file(self, file: File, is_last: bool) -> Iterator[Chunk]:
        cursor = self._cursors[file.name]
        with self._listing.open_listed(file) as raw:
            start = self._start_of(raw)
            content = Content(raw, self._format.settings.encoding)
            # A file that was truncated and written anew keeps its inode.
            if self._resumes and not self._heads.identifies(cursor, content.head) and self._listing.has_changed(file):
                raise MovedError
            if cursor.offset == 0:
                self._check(content)
            edge = resume(content, file, cursor)
            if edge is None:
                raise MovedError
            reader = FileReader(content, file.name, self._format.framing, replace(cursor, stamp=file.stamp), edge)
            for batch in reader.batches(self._is_finished(file)):
                # If the file was truncated and written anew meanwhile, the batch may join pieces of both.
                if not self._start_of(raw).startswith(start):
                    raise MovedError
                read = min(max(raw.tell() - cursor.offset, 0), self._size_left(file))
                has_ended = batch.cursor.at_end or bool(batch.problem and batch.problem == content.damage)
                yield self._chunk(file, batch, is_last and has_ended, self._done + read)

    def _start_of(self, raw: IO[bytes]) -> bytes:
        return os.pread(raw.fileno(), EDGE_SIZE, 0) if self._listing.is_local else b""

    def _check(self, content: Content) -> None:
        if has_zeros_between_letters(content.head):
            raise UnreadableError(misfit_message(content.encoding))
        if is_binary(content.head):
            raise UnreadableError("it is a binary file, or compressed in an unknown way")
        if content.head.strip() and (reason := self._format.reject(content.head_text)):
            raise UnreadableError(reason if content.head_fits else f"{reason}; {misfit_message(content.encoding)}")

    def _chunk(self, file: File, batch: Batch, caught_up: bool, done: int) -> Chunk:
        return Chunk(
            stream=batch.cursor.stream,
            records=batch.records,
            cursors={file.name: msgspec.to_builtins(batch.cursor)} if self._resumes else {},
            caught_up=caught_up,
            problem=batch.problem and f"{self._listing.shown(file.name)}: {batch.problem}",
            done=done,
            total=self._total,
        )


def _resumes(format: AnyFormat) -> bool:
    """An inventory is a full account each time, so it is read from its start."""
    return format.method is not Method.INVENTORY


def _is_barely_begun(file: File) -> bool:
    is_packed = unpacked(file.name) != file.name.removesuffix(IN_PROGRESS)
    return is_packed and file.stamp.size < _MAGIC_SIZE and not _rests(file)


def _rests(file: File) -> bool:
    quiet = QUIET_SECONDS_IN_PROGRESS if file.name.endswith(IN_PROGRESS) else QUIET_SECONDS
    return time.time() - file.stamp.modified_ns / 1e9 >= quiet


def _load(cursors: Mapping[str, Any]) -> dict[str, Cursor]:
    """A cursor that another transport left, before the source was edited, is as good as none."""
    loaded = {}
    for name, value in cursors.items():
        try:
            loaded[name] = msgspec.convert(value, Cursor)
        except msgspec.ValidationError:
            continue
    return loaded
