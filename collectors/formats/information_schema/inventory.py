"""The tables, views and columns in a warehouse's `information_schema`: live, or from exported files."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from collectors.formats.common.rows import row_of
from collectors.formats.information_schema.queries import catalog_rows, dialect_of
from collectors.formats.information_schema.snapshot import Snapshot
from collectors.formats.information_schema.warehouse_files import (
    DataFile,
    files_in_folders,
    files_in_listing,
    is_listing,
)
from collectors.framing.framer import records_in
from collectors.model.facts import Fact, Failure, Method, Observation, Skip
from collectors.model.format import Format, Framing, Settings
from collectors.model.records import EVIDENCE_LENGTH, BadRecord, Page, Record, SourceError
from collectors.secrets import excerpt

if TYPE_CHECKING:
    from collectors.transports.database import Database

_TABLES_A_PAGE = 500


class Options(Struct, frozen=True):
    # With `url`, these are the Trino or Snowflake catalogs to read, if not just the one that the URL names.
    catalogs: list[str] = []
    # Warehouse folders, whose files show each table's partitions and when they were written.
    folders: list[str] = []


class Exports(Struct):
    """The files of this pass, by path. Empty between passes."""

    texts: dict[str, str] = {}
    in_folders: list[DataFile] = []


class InformationSchema(Format[Options, Exports]):
    method = Method.INVENTORY
    default_dialect = "trino"
    options_type = Options
    state_type = Exports
    transports = ("path", "url")
    framing = Framing.WHOLE
    together = True
    file_patterns = tuple(
        f"*.{kind}{packing}" for kind in ("csv", "tsv", "json", "jsonl", "ndjson", "txt") for packing in ("", ".gz")
    )

    def __init__(self, settings: Settings, options: Options) -> None:
        super().__init__(settings, options)
        for folder in options.folders:
            if not (posixpath.isabs(folder) or "://" in folder):
                raise ValueError(f'folders takes absolute paths or URLs, and "{folder}" is neither')

    def fetch(self, database: Database, cursor: Any) -> Iterator[Page]:
        snapshot = Snapshot(self.settings, dialect_of(database) or self.settings.dialect)
        failures = []
        for row in catalog_rows(database, self.options.catalogs):
            if isinstance(row, Failure):
                failures.append(row)
            else:
                snapshot.add_row(row)
        if snapshot.is_empty:
            advice = failures[0].message if failures else "check the database's name and the grants"
            raise SourceError(f"it shows no tables to this account; {advice}")
        snapshot.add_files(files_in_folders(self.options.folders))
        records = [Record(table.name, f"{database.name}:{table.name}", {"fact": table}) for table in snapshot.tables()]
        others: list[Observation | Failure] = [*snapshot.routines(), *failures]
        records += [Record("", fact.where, {"fact": fact}) for fact in others]
        for start in range(0, len(records), _TABLES_A_PAGE):
            yield Page(records[start : start + _TABLES_A_PAGE])

    def fetch_beside(self) -> Iterable[Record]:
        return [Record("", "folders", {"files": list(files_in_folders(self.options.folders))})]

    def decode(self, record: Record, state: Exports) -> Iterable[Fact]:
        if not record.row:
            state.texts[record.where] = record.text
        elif "files" in record.row:
            state.in_folders = record.row["files"]
        else:
            return [record.row["fact"]]
        return ()

    def pause(self, state: Exports) -> Iterator[Fact]:
        texts, in_folders = state.texts, state.in_folders
        state.texts, state.in_folders = {}, []
        if not texts:
            return
        snapshot = Snapshot(self.settings, self.settings.dialect)
        listings = {path for path, text in texts.items() if is_listing(text)}
        for path in sorted(texts.keys() - listings):
            yield from _add_export(snapshot, path, texts[path])
        for path in sorted(listings):
            snapshot.add_files(files_in_listing(texts[path], self.settings.timezone))
        snapshot.add_files(in_folders)
        if snapshot.is_empty:
            where = min(texts)
            message = "no file lists any table; export information_schema.tables or columns with their headers"
            yield Failure(raw=excerpt(texts[where], EVIDENCE_LENGTH), where=where, error="no_tables", message=message)
        if snapshot.has_system_tables:
            yield Skip("system schemas")
        yield from snapshot.tables()
        yield from snapshot.routines()


def _add_export(snapshot: Snapshot, path: str, text: str) -> Iterator[Failure]:
    reported = set()
    for record in records_in(text.encode(errors="replace"), Framing.ROWS, path):
        try:
            snapshot.add_row(row_of(record))
        except BadRecord as bad:
            error = bad.error
            # A file of something else is one failure, not one a row.
            if error != "unknown_export" or error not in reported:
                yield bad.failure(record)
            reported.add(error)
