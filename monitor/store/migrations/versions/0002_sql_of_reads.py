"""Stores each read's SQL beside its raw record. Format 0001 has it only somewhere inside the record's text."""

import csv
import json
import re
from collections.abc import Iterator
from contextlib import suppress

import sqlalchemy as sa
from alembic import op

from monitor.store.codec import compress, decompress

revision = "0002"
down_revision = "0001"

_QUERY = re.compile(r"(?>\s|\(|--[^\n]*\n|/\*[^*]*\*/)*+(?:select|with|from)\b", re.IGNORECASE)
_IN_LOG_LINE = re.compile(r"(?<=: )(?:select|with|from)\b.*", re.IGNORECASE | re.DOTALL)


def upgrade() -> None:
    db = op.get_bind()
    reads = "SELECT raw_block, raw_index FROM runs WHERE lineage_id IS NULL AND raw_block IS NOT NULL"
    wanted: dict[int, set[int]] = {}
    for id, index in db.execute(sa.text(reads)):
        wanted.setdefault(id, set()).add(index)
    for id, indexes in wanted.items():
        if body := db.scalar(sa.text("SELECT body FROM raw_blocks WHERE id = :id"), {"id": id}):
            block = decompress(body, list[list[str]])
            for index in indexes:
                block[index][2:] = [_query_in(block[index][1])]
            db.execute(
                sa.text("UPDATE raw_blocks SET body = :body WHERE id = :id"), {"id": id, "body": compress(block)}
            )


def _query_in(text: str) -> str:
    """Prose may begin with "From" too, so a field that also says SELECT comes first."""
    queries = [field for field in _fields(text) if _QUERY.match(field)] or _IN_LOG_LINE.findall(text)
    return max(queries, key=lambda query: ("select" in query.lower(), len(query)), default="")


def _fields(text: str) -> Iterator[str]:
    """The strings in a JSON record, or the cells of a CSV row."""
    with suppress(ValueError, RecursionError):
        pending = [json.loads(text)]
        while pending:
            value = pending.pop()
            if isinstance(value, str):
                yield value
            elif isinstance(value, dict | list):
                pending += value.values() if isinstance(value, dict) else value
        return
    for delimiter in ",\t;":
        with suppress(csv.Error):
            cells, *more = csv.reader(text.strip().splitlines(keepends=True) or [""], delimiter=delimiter)
            if len(cells) > 2 and not more:
                yield from cells
