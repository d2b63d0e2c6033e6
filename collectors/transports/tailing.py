"""Follows files of records as they grow, rotate and vanish."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from collectors.encoding import misfit_message
from collectors.facts import Method
from collectors.formats import AnyFormat
from collectors.records import Chunk, SourceError
from collectors.transports.compression import UnreadableError
from collectors.transports.content import Content, has_zeros_between_letters, is_binary
from collectors.transports.cursors import Cursor, Matching, resume
from collectors.transports.listing import File, Listing, cause_of, matches
from collectors.transports.reading import Batch, Reader
from collectors.transports.rotation import IN_PROGRESS, is_rotated, live_name, natural, oldest_first, unpacked

# How long a file must rest before its unfinished last record is taken as it is.
QUIET_SECONDS = 5 * 60
# An idle Spark application leaves half an event in its file for as long as it idles.
QUIET_SECONDS_IN_PROGRESS = 24 * 3600


class _MovedError(Exception):
    """A file was rotated between being listed and being read. The next pass finds it."""


class TailingTransport:
    def __init__(self, path: str, format: AnyFormat) -> None:
        self._path, self._format = path, format

    def read(self, cursors: Mapping[str, Any]) -> Iterator[Chunk]:
        listing = Listing(self._path, self._is_wanted)
        yield from _Pass(listing, self._format, cursors).chunks()

    def _is_wanted(self, name: str) -> bool:
        return any(matches(form, self._format.file_patterns) for form in (name, unpacked(name), live_name(name)))


class _Pass:
    def __init__(self, listing: Listing, format: AnyFormat, cursors: Mapping[str, Any]) -> None:
        self._listing, self._format = listing, format
        # An inventory is a full account each time, so it is never resumed.
        self._resumes = format.method is not Method.INVENTORY
        self._stored = _load(cursors) if self._resumes else {}
        matching = Matching(listing, self._stored, format.settings.encoding)
        self._files, self._cursors = matching.files, matching.cursors
        for name, file in self._files.items():
            if name not in self._cursors:
                stream = format.stream_of(listing.full_path(name)) or live_name(name)
                self._cursors[name] = Cursor(stream, file.stamp, strayed=name not in matching.listed)
        self._live_names = {unpacked(name) for name in self._files}
        self._done = 0
        self._total = 0

    def chunks(self) -> Iterator[Chunk]:
        streams = self._due_streams()
        if self._listing.missing and not streams:
            raise SourceError(self._listing.missing)
        self._total = sum(self._size_left(file) for files in streams for file in files)
        for folder, problem in self._listing.unreadable.items():
            yield Chunk(stream=folder, problem=problem, caught_up=False)
        yield from self._bookkeeping()
        for files in streams:
            yield from self._read_stream(files)

    def _bookkeeping(self) -> Iterator[Chunk]:
        """Cursors change names in one transaction: hive.log.1's must not be lost to hive.log's."""
        changes: dict[str, Cursor | None] = {name: None for name in self._stored if name not in self._cursors}
        for name, cursor in self._cursors.items():
            is_new = name not in self._stored and not (cursor.offset or cursor.at_end or cursor.strayed)
            if not is_new and cursor is not self._stored.get(name):
                changes[name] = cursor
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
        for name, file in self._files.items():
            cursor = self._cursors[name]
            if not cursor.at_end or cursor.stamp != file.stamp or (cursor.held and self._is_finished(file)):
                streams[cursor.stream].append(file)
        ordered = [oldest_first(files) for files in streams.values()]
        return sorted(ordered, key=lambda files: (files[0].stamp.modified_ns // 10**9, natural(files[0].name)))

    def _is_finished(self, file: File) -> bool:
        if not self._resumes or (is_rotated(file.name) and live_name(file.name) in self._live_names):
            return True
        quiet = QUIET_SECONDS_IN_PROGRESS if file.name.endswith(IN_PROGRESS) else QUIET_SECONDS
        return time.time() - file.stamp.modified_ns / 1e9 >= quiet

    def _size_left(self, file: File) -> int:
        return max(file.stamp.size - self._cursors[file.name].offset, 0)

    def _read_stream(self, files: list[File]) -> Iterator[Chunk]:
        for file in files:
            try:
                yield from self._read_file(file, is_last=file is files[-1])
            except (_MovedError, FileNotFoundError):
                return
            except (OSError, UnreadableError) as error:
                yield Chunk(
                    stream=self._cursors[file.name].stream,
                    problem=f"{self._listing.shown(file.name)} cannot be read: {cause_of(error)}",
                    caught_up=file is files[-1],
                )
            self._done += self._size_left(file)

    def _read_file(self, file: File, is_last: bool) -> Iterator[Chunk]:
        cursor = self._cursors[file.name]
        with self._listing.open(file.name) as raw:
            content = Content(raw, self._format.settings.encoding)
            if cursor.offset == 0:
                self._check(content)
            edge = resume(content, file, cursor)
            if edge is None:
                raise _MovedError
            reader = Reader(content, file.name, self._format.framing, replace(cursor, stamp=file.stamp), edge)
            for batch in reader.batches(self._is_finished(file)):
                read = min(max(raw.tell() - cursor.offset, 0), self._size_left(file))
                has_ended = batch.cursor.at_end or bool(batch.problem and batch.problem == content.damage)
                yield self._chunk(file, batch, is_last and has_ended, self._done + read)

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


def _load(cursors: Mapping[str, Any]) -> dict[str, Cursor]:
    """A cursor that another transport left, before the source was edited, is as good as none."""
    loaded = {}
    for name, value in cursors.items():
        try:
            loaded[name] = msgspec.convert(value, Cursor)
        except msgspec.ValidationError:
            continue
    return loaded
