"""Sends each file of a repository whole, whenever it changes."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec import Struct

from collectors.framing.compression import UnreadableError
from collectors.framing.content import HEAD_SIZE, Content, has_zeros_between_letters, is_binary
from collectors.framing.encoding import decode, first_mark, marks_for, misfit_message
from collectors.framing.framer import MAX_RECORD_SIZE
from collectors.model.digest import digest
from collectors.model.facts import Method
from collectors.model.format import AnyFormat
from collectors.model.records import Caller, Chunk, Record, SourceError
from collectors.transports.files.callers import callers_by_file
from collectors.transports.files.git import UNCOMMITTED, revisions
from collectors.transports.files.listing import File, FileListing, matches
from collectors.transports.files.stores import Stamp, cause_of

# The one stream of a format that takes its files together.
ALL_FILES = "."

_VENDORED = frozenset({"node_modules", "__pycache__", "site-packages", "__MACOSX", "bower_components"})
_ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})
# A file this fresh could be edited again within one tick of a coarse file clock.
_FRESH_NS = 2 * 10**9


class _Seen(Struct, omit_defaults=True):
    digest: int
    # This is None if only the content can tell whether the file has changed.
    stamp: Stamp | None = None
    revision: str = ""
    runs_others: bool = False
    # This is only a digest of how others run it, as a variable that they give may be a secret.
    callers: int = 0


class WholeFileTransport:
    def __init__(self, path: str, format: AnyFormat, storage_options: Mapping[str, Any] | None = None) -> None:
        self._storage_options = storage_options
        self._path, self._format = path, format

    def read(self, cursors: Mapping[str, Any]) -> Iterator[Chunk]:
        listing = FileListing(
            self._path,
            lambda name: matches(name, self._format.file_patterns),
            is_vendored,
            storage_options=self._storage_options,
        )
        if listing.missing:
            raise SourceError(listing.missing)
        for folder, problem in listing.unreadable.items():
            yield Chunk(stream=folder, problem=problem, caught_up=False)
        for problem in self._format.unused_options([file.name for file in listing.files]):
            yield Chunk(stream="", problem=problem, caught_up=False)
        listing.files = [file for file in listing.files if self._format.wants(file.name)]
        resumes = self._format.method is not Method.INVENTORY
        seen = {name: _load(value) for name, value in cursors.items()} if resumes else {}
        present = {file.name for file in listing.files}
        gone = [name for name in seen if name not in present and not listing.may_hide(name)]
        read = self._together if self._format.together else self._one_by_one
        for chunk in read(listing, seen, gone):
            yield chunk if resumes else msgspec.structs.replace(chunk, cursors={})

    def _one_by_one(self, listing: FileListing, seen: dict[str, _Seen], gone: list[str]) -> Iterator[Chunk]:
        if not (gone or any(_may_differ(file, seen) or _is_uncommitted(seen[file.name]) for file in listing.files)):
            return
        calls: dict[str, tuple[Caller, ...]] = {}
        for file in listing.files:
            was_caller = file.name in seen and seen[file.name].runs_others
            try:
                if was_caller or _may_differ(file, seen):
                    calls[file.name] = tuple(self._format.callers_in(self._record(listing, file)))
            except (OSError, UnreadableError) as error:
                # The files that it runs would lose their variables. Any other file is reported when its turn comes.
                if was_caller:
                    yield Chunk(stream=file.name, problem=_problem(listing, file, error), caught_up=False)
                    return
        yield from (_gone(name) for name in gone if not seen[name].runs_others)
        callers = callers_by_file(calls, [file.name for file in listing.files])
        digests = {name: digest(repr(each)) for name, each in callers.items()}

        def may_differ(file: File) -> bool:
            return _may_differ(file, seen) or seen[file.name].callers != digests.get(file.name, 0)

        # An edit that has been committed since is sent again, for its revision.
        due = [file for file in listing.files if may_differ(file) or _is_uncommitted(seen[file.name])]
        # Files that are run go before their callers, so that a pass which is cut short still sees that those changed.
        due.sort(key=lambda file: file.name not in callers and not (file.name in seen and seen[file.name].callers))
        commits = revisions(listing.root, [file.name for file in due]) if listing.is_local else {}
        restamped = {}
        for done, file in enumerate(due, 1):
            name, before, revision = file.name, seen.get(file.name), commits.get(file.name, "")
            if before and not may_differ(file) and before.revision == revision:
                continue
            try:
                record = self._record(listing, file)
            except FileNotFoundError:
                continue
            except (OSError, UnreadableError) as error:
                yield Chunk(stream=name, problem=_problem(listing, file, error), caught_up=False)
                continue
            now = _seen(file, record, revision)
            now.runs_others, now.callers = bool(calls.get(name)), digests.get(name, 0)
            record.callers = callers.get(name, ())
            cursor = {name: msgspec.to_builtins(now)}
            if before is None or (before.digest, before.revision, before.callers) != (
                now.digest,
                revision,
                now.callers,
            ):
                yield Chunk(
                    stream=name,
                    records=[record],
                    cursors=cursor,
                    revision=revision,
                    done=done,
                    total=len(due),
                )
            elif now != before:
                restamped[name] = cursor[name]
        yield from _only_cursors(restamped)
        # For the same reason, a caller that is gone comes last.
        yield from (_gone(name) for name in gone if seen[name].runs_others)

    def _together(self, listing: FileListing, seen: dict[str, _Seen], gone: list[str]) -> Iterator[Chunk]:
        if listing.unreadable or not (gone or any(_may_differ(file, seen) for file in listing.files)):
            return
        records, now = [], {}
        for file in listing.files:
            try:
                records.append(self._record(listing, file))
            except (OSError, UnreadableError) as error:
                # Sending the others would retire what this file declares.
                yield Chunk(stream=file.name, problem=_problem(listing, file, error), caught_up=False)
                return
            now[file.name] = _seen(file, records[-1])
        changed = [name for name in now if name not in seen or seen[name].digest != now[name].digest]
        cursors = {name: msgspec.to_builtins(new) for name, new in now.items() if new != seen.get(name)}
        if not (changed or gone):
            yield from _only_cursors(cursors)
            return
        newest = max(listing.files, key=lambda file: file.stamp.modified_ns, default=None)
        commits = revisions(listing.root, [newest.name]) if newest and listing.is_local else {}
        yield Chunk(
            stream=ALL_FILES,
            records=[*records, *self._format.fetch_beside()],
            cursors=cursors | dict.fromkeys(gone),
            gone=not records,
            revision=next(iter(commits.values()), ""),
        )

    def _record(self, listing: FileListing, file: File) -> Record:
        skipped = Record("", file.name, {"skipped": "binary file"})
        encoding = self._format.settings.encoding
        with listing.open(file.name) as raw:
            try:
                content = Content(raw, encoding)
            except UnreadableError:
                return skipped
            is_wide = has_zeros_between_letters(content.head)
            if is_binary(content.head) and not is_wide:
                return skipped
            data = content.read(MAX_RECORD_SIZE + 1)
        if content.damage and not content.codec:
            raise UnreadableError(content.damage)
        if content.damage or content.cut_short:
            return skipped
        if len(data) > MAX_RECORD_SIZE:
            raise UnreadableError(f"it is larger than {MAX_RECORD_SIZE >> 20} MB")
        text = marks_for(data[:HEAD_SIZE]) if is_wide else decode(data).replace("\r\n", "\n")
        if (at := first_mark(text)) is not None:
            # A file by itself becomes a kept failure. One of several must hold back the others.
            if self._format.together:
                line = text.count("\n", 0, at) + 1
                raise UnreadableError(f"at line {line}, {misfit_message(encoding)}")
        elif text.strip() and (reason := self._format.reject(text[:HEAD_SIZE])):
            raise UnreadableError(reason)
        return Record(text, file.name)


def _only_cursors(cursors: Mapping[str, Any]) -> Iterator[Chunk]:
    """Makes a chunk that only stores cursors. No file has its stream, so that nothing is replaced."""
    if cursors:
        yield Chunk(stream="", cursors=cursors, caught_up=False)


def _gone(name: str) -> Chunk:
    return Chunk(stream=name, gone=True, cursors={name: None})


def is_vendored(folder: str, inside: list[str]) -> bool:
    return folder in _VENDORED or not _ENVIRONMENT_MARKS.isdisjoint(inside)


def _may_differ(file: File, seen: Mapping[str, _Seen]) -> bool:
    return file.name not in seen or seen[file.name].stamp != file.stamp


def _is_uncommitted(seen: _Seen) -> bool:
    return seen.revision.endswith(UNCOMMITTED)


def _seen(file: File, record: Record, revision: str = "") -> _Seen:
    is_telling = 0 < file.stamp.modified_ns < time.time_ns() - _FRESH_NS
    return _Seen(digest(record.text), file.stamp if is_telling else None, revision)


def _load(value: Any) -> _Seen:
    try:
        return msgspec.convert(value, _Seen)
    except msgspec.ValidationError:
        return _Seen(0)


def _problem(listing: FileListing, file: File, error: Exception) -> str:
    return f"{listing.shown(file.name)} cannot be read: {cause_of(error)}"
