"""Adds the tables of identity, streams, causes and owners, and stores each read's SQL beside its raw record."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from alembic import op

from collectors.model.digest import digest
from collectors.model.facts import WRITE_KINDS, Lineage
from collectors.model.times import HOUR
from monitor.model.naming import without_catalog
from monitor.store.codec import compress, decompress

revision = "0002"
down_revision = "0001"

Number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

_QUERY = re.compile(r"(?>\s|\(|--[^\n]*\n|/\*[^*]*\*/)*+(?:select|with|from)\b", re.IGNORECASE)
_IN_LOG_LINE = re.compile(r"(?<=: )(?:select|with|from)\b.*", re.IGNORECASE | re.DOTALL)


def upgrade() -> None:
    _add_identity()
    _fill_short_names()
    _add_streams()
    _count_reported_writes()
    _keep_sql_of_reads()
    _add_causes()
    _link_failures()
    _add_definitions_and_tasks()
    _reread_repositories()


def _add_identity() -> None:
    op.add_column("datasets", sa.Column("short_id", Number))
    present = sa.text("short_id IS NOT NULL")
    op.create_index("datasets_by_short_name", "datasets", ["short_id"], sqlite_where=present, postgresql_where=present)
    op.add_column("locations", sa.Column("address", Text))
    op.add_column("locations", sa.Column("is_partition", sa.Boolean))
    op.create_index("locations_by_dataset", "locations", ["dataset_id"])
    op.create_table(
        "sightings",
        sa.Column("dataset_id", Number, autoincrement=False),
        sa.Column("address", Text),
        sa.Column("is_written", sa.Boolean, nullable=False),
        sa.Column("location", Number),
        sa.PrimaryKeyConstraint("dataset_id", "address"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "addresses",
        sa.Column("address", Text, primary_key=True),
        sa.Column("first_write_at", Number),
        sa.Column("label", Text),
        sa.Column("system", Text),
        sa.Column("rank", Number),
    )
    op.create_table(
        "source_systems",
        sa.Column("source_id", Number, primary_key=True, autoincrement=False),
        sa.Column("system", Text, nullable=False),
    )
    op.create_table("implied_catalogs", sa.Column("name", Text, primary_key=True))


def _fill_short_names() -> None:
    db = op.get_bind()
    named = db.execute(sa.text("SELECT id, name FROM datasets WHERE shape = 'table'"))
    if values := [{"id": id, "short": digest(short)} for id, name in named if (short := without_catalog(name))]:
        db.execute(sa.text("UPDATE datasets SET short_id = :short WHERE id = :id"), values)


def _keys(*names: str) -> list[sa.Column[int]]:
    return [sa.Column(name, Number, primary_key=True, autoincrement=False) for name in names]


def _add_streams() -> None:
    op.add_column("incidents", sa.Column("severity", Text))
    op.add_column("incidents", sa.Column("extent", sa.LargeBinary))
    op.create_table(
        "streams",
        *_keys("dataset_id", "source_id", "id"),
        sa.Column("producer", Text, nullable=False),
        sa.Column("engine", Text, nullable=False),
        sa.Column("reported_at", Number, nullable=False),
        sa.Column("idle_at", Number, nullable=False),
        sa.Column("is_troubled", sa.Boolean),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    present = sa.text("is_troubled IS NOT NULL")
    op.create_index("streams_in_trouble", "streams", ["is_troubled"], sqlite_where=present, postgresql_where=present)
    op.create_table("retirements", *_keys("dataset_id", "source_id"), sa.Column("at", Number, nullable=False))
    op.create_table(
        "open_runs",
        *_keys("dataset_id", "source_id", "key"),
        sa.Column("started_at", Number, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "reported_writes",
        *_keys("hour", "source_id"),
        sa.Column("producer", Text, primary_key=True),
        sa.Column("count", Number, server_default="0", nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "held_losses",
        *_keys("source_id"),
        sa.Column("name", Text, primary_key=True),
        sa.Column("at", Number, nullable=False),
    )


def _count_reported_writes() -> None:
    db = op.get_bind()
    bodies = db.execute(sa.text("SELECT id, body FROM lineages"))
    writing = {id for id, body in bodies if decompress(body, Lineage).kind in WRITE_KINDS}
    counts: Counter[tuple[int, int, str]] = Counter()
    query = "SELECT ended_at, source_id, producer, lineage_id FROM runs JOIN actors ON actors.id = actor_id"
    for at, source_id, producer, lineage_id in db.execute(sa.text(query)):
        counts[at // HOUR, source_id, producer] += lineage_id in writing
    if values := [dict(zip("hspn", (*key, count), strict=True)) for key, count in counts.items() if count]:
        db.execute(sa.text("INSERT INTO reported_writes VALUES (:h, :s, :p, :n)"), values)


def _add_causes() -> None:
    op.add_column("declarations", sa.Column("remarks", sa.LargeBinary))
    op.add_column("failures", sa.Column("dataset_id", Number))
    op.add_column("results", sa.Column("owner", Text))
    op.add_column("incidents", sa.Column("impact", sa.LargeBinary))
    for table, column in (
        ("gaps", "source"),
        ("gaps", "shares"),
        ("transitions", "severity"),
        ("transitions", "person"),
    ):
        op.add_column(table, sa.Column(column, Text))
    for name, table, column in (
        ("failures_by_dataset", "failures", "dataset_id"),
        ("results_by_owner", "results", "owner"),
    ):
        present = sa.text(f"{column} IS NOT NULL")
        op.create_index(name, table, [column], sqlite_where=present, postgresql_where=present)
    op.create_table(
        "incident_tables",
        *_keys("incident_id", "dataset_id"),
        sa.Column("hit_at", Number, nullable=False),
        sqlite_with_rowid=False,
    )


def _link_failures() -> None:
    db = op.get_bind()
    bodies = db.execute(sa.text("SELECT id, body FROM failures"))
    named = ((id, decompress(body, dict[str, Any]).get("tables")) for id, body in bodies)
    if values := [{"id": id, "dataset": digest(tables[0])} for id, tables in named if tables]:
        db.execute(sa.text("UPDATE failures SET dataset_id = :dataset WHERE id = :id"), values)


def _add_definitions_and_tasks() -> None:
    op.create_table(
        "definitions",
        *_keys("source_id"),
        sa.Column("unit", Text, primary_key=True),
        *_keys("id"),
        sa.Column("body", sa.LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "blind_spots",
        *_keys("source_id"),
        *(sa.Column(name, Text, primary_key=True) for name in ("unit", "place")),
        sa.Column("kind", Text, nullable=False),
    )
    op.create_table(
        "task_runs",
        *_keys("ended_at", "source_id", "key"),
        sa.Column("started_at", Number, nullable=False),
        sa.Column("job", Text, nullable=False),
        sqlite_with_rowid=False,
    )


def _reread_repositories() -> None:
    """A repository whose settings seem to have changed is read again, and then gives what format 0001 left out."""
    op.execute("UPDATE sources SET settings = 0 WHERE id IN (SELECT source_id FROM units)")


def _keep_sql_of_reads() -> None:
    """Format 0001 has it only somewhere inside the record's text."""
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
