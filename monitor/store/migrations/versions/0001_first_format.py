"""The first format."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Number = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "acceptances",
        sa.Column("dataset_id", Number, autoincrement=False),
        sa.Column("kind", Text, autoincrement=False),
        sa.Column("method", Text, autoincrement=False),
        sa.Column("reason", Text, nullable=False),
        sa.Column("until", Number, nullable=False),
        sa.PrimaryKeyConstraint("dataset_id", "kind", "method"),
    )
    op.create_table(
        "activity",
        sa.Column("source_id", Number, autoincrement=False),
        sa.Column("hour", Number, autoincrement=False),
        sa.Column("records", Number, server_default="0", nullable=False),
        sa.Column("failures", Number, server_default="0", nullable=False),
        sa.Column("passes", Number, server_default="0", nullable=False),
        sa.Column("good_passes", Number, server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("source_id", "hour"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "actors",
        sa.Column("id", Number, autoincrement=False),
        sa.Column("engine", Text, nullable=False),
        sa.Column("producer", Text, nullable=False),
        sa.Column("job", Text, nullable=False),
        sa.Column("user", Text, nullable=False),
        sa.Column("met_at", Number, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "announced",
        sa.Column("incident_id", Number, autoincrement=False),
        sa.Column("route", Text, autoincrement=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("at", Number, nullable=False),
        sa.PrimaryKeyConstraint("incident_id", "route"),
    )
    op.create_table(
        "blind_stretches",
        sa.Column("started_at", Number, autoincrement=False),
        sa.Column("ended_at", Number, nullable=False),
        sa.PrimaryKeyConstraint("started_at"),
    )
    op.create_table(
        "cursors",
        sa.Column("source_id", Number, autoincrement=False),
        sa.Column("key", Text, autoincrement=False),
        sa.Column("json", Text, nullable=False),
        sa.PrimaryKeyConstraint("source_id", "key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "datasets",
        sa.Column("id", Number, autoincrement=False),
        sa.Column("name", Text, nullable=False),
        sa.Column("shape", Text, nullable=False),
        sa.Column("was_read", sa.Boolean(), nullable=False),
        sa.Column("changes", Number, server_default="0", nullable=False),
        sa.Column("due_at", Number, nullable=True),
        sa.Column("changed_from", Number, nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "datasets_by_due_time",
        "datasets",
        ["due_at"],
        unique=False,
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index("datasets_by_name", "datasets", ["shape", "name"], unique=False)
    op.create_table(
        "declarations",
        sa.Column("id", Number, autoincrement=True, nullable=False),
        sa.Column("source_id", Number, nullable=False),
        sa.Column("unit", Text, nullable=False),
        sa.Column("dataset_id", Number, nullable=False),
        sa.Column("lineage_id", Number, nullable=False),
        sa.Column("valid_from", Number, nullable=False),
        sa.Column("retired_at", Number, nullable=True),
        sa.Column("place", Text, nullable=False),
        sa.Column("revision", Text, nullable=False),
        sa.Column("text", Text, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("declarations_by_dataset", "declarations", ["dataset_id"], unique=False)
    op.create_index("declarations_by_unit", "declarations", ["source_id", "unit"], unique=False)
    op.create_table(
        "deliveries",
        sa.Column("route", Text, autoincrement=False),
        sa.Column("sent", Number, server_default="0", nullable=False),
        sa.Column("failed", Number, server_default="0", nullable=False),
        sa.Column("last_sent_at", Number, nullable=True),
        sa.PrimaryKeyConstraint("route"),
    )
    op.create_table(
        "failures",
        sa.Column("id", Number, autoincrement=False),
        sa.Column("source_id", Number, nullable=False),
        sa.Column("cause", Number, nullable=False),
        sa.Column("error", Text, nullable=False),
        sa.Column("message", Text, nullable=False),
        sa.Column("at", Number, nullable=False),
        sa.Column("place", Text, nullable=False),
        sa.Column("unit", Text, nullable=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("failures_by_cause", "failures", ["cause", "at"], unique=False)
    op.create_index("failures_by_unit", "failures", ["source_id", "unit"], unique=False)
    op.create_table(
        "gaps",
        sa.Column("dataset_id", Number, autoincrement=False),
        sa.Column("kind", Text, autoincrement=False),
        sa.Column("method", Text, autoincrement=False),
        sa.Column("accepted", sa.Boolean(), nullable=False),
        sa.Column("first_seen_at", Number, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("dataset_id", "kind", "method"),
    )
    op.create_table(
        "hourly_figures",
        sa.Column("hour", Number, autoincrement=False),
        sa.Column("covered", Number, nullable=False),
        sa.Column("total", Number, nullable=False),
        sa.Column("open_gaps", Number, nullable=False),
        sa.PrimaryKeyConstraint("hour"),
    )
    op.create_table(
        "ignored_causes",
        sa.Column("cause", Number, autoincrement=False),
        sa.Column("reason", Text, nullable=False),
        sa.Column("at", Number, nullable=False),
        sa.PrimaryKeyConstraint("cause"),
    )
    op.create_table(
        "inbox",
        sa.Column("id", Number, autoincrement=True, nullable=False),
        sa.Column("source_id", Number, nullable=False),
        sa.Column("received_at", Number, nullable=False),
        sa.Column("size", Number, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("inbox_by_source", "inbox", ["source_id", "id"], unique=False)
    op.create_table(
        "incidents",
        sa.Column("id", Number, autoincrement=True, nullable=False),
        sa.Column("kind", Text, nullable=False),
        sa.Column("source", Text, nullable=False),
        sa.Column("producer", Text, nullable=False),
        sa.Column("state", Text, nullable=False),
        sa.Column("since", Number, nullable=False),
        sa.Column("opened_at", Number, nullable=False),
        sa.Column("resolved_at", Number, nullable=True),
        sa.Column("evidence", Text, nullable=False),
        sa.Column("tables", sa.LargeBinary(), nullable=False),
        sa.Column("table_count", Number, server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("incidents_by_end", "incidents", ["resolved_at"], unique=False)
    op.create_table(
        "issued_reports",
        sa.Column("week", Text, autoincrement=False),
        sa.Column("at", Number, nullable=False),
        sa.PrimaryKeyConstraint("week"),
    )
    op.create_table(
        "latencies",
        sa.Column("source_id", Number, autoincrement=False),
        sa.Column("hour", Number, autoincrement=False),
        sa.Column("bucket", Number, autoincrement=False),
        sa.Column("count", Number, server_default="0", nullable=False),
        sa.Column("millis", Number, server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("source_id", "hour", "bucket"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "lineages",
        sa.Column("id", Number, autoincrement=False),
        sa.Column("script_id", Number, nullable=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "lineages_by_script",
        "lineages",
        ["script_id"],
        unique=False,
        sqlite_where=sa.text("script_id IS NOT NULL"),
        postgresql_where=sa.text("script_id IS NOT NULL"),
    )
    op.create_table(
        "listed_schemas",
        sa.Column("source_id", Number, autoincrement=False),
        sa.Column("schema", Text, autoincrement=False),
        sa.Column("as_of", Number, nullable=False),
        sa.PrimaryKeyConstraint("source_id", "schema"),
    )
    op.create_table(
        "listings",
        sa.Column("dataset_id", Number, autoincrement=False),
        sa.Column("source_id", Number, autoincrement=False),
        sa.Column("short_id", Number, nullable=True),
        sa.Column("digest", Number, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("partitions", sa.LargeBinary(), nullable=False),
        sa.Column("gone_at", Number, nullable=True),
        sa.PrimaryKeyConstraint("dataset_id", "source_id"),
    )
    op.create_index(
        "listings_by_short_name",
        "listings",
        ["short_id"],
        unique=False,
        sqlite_where=sa.text("short_id IS NOT NULL"),
        postgresql_where=sa.text("short_id IS NOT NULL"),
    )
    op.create_table(
        "locations",
        sa.Column("path_id", Number, autoincrement=False),
        sa.Column("dataset_id", Number, autoincrement=False),
        sa.Column("at", Number, nullable=False),
        sa.PrimaryKeyConstraint("path_id", "dataset_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "marks",
        sa.Column("name", Text, autoincrement=False),
        sa.Column("value", Number, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "misses",
        sa.Column("dataset_id", Number, autoincrement=False),
        sa.Column("source_id", Number, autoincrement=False),
        sa.Column("at", Number, autoincrement=False),
        sa.Column("producer", Text, nullable=False),
        sa.Column("witness_id", Number, nullable=False),
        sa.PrimaryKeyConstraint("dataset_id", "source_id", "at"),
        sqlite_with_rowid=False,
    )
    op.create_index("misses_by_source", "misses", ["source_id", "at"], unique=False)
    op.create_table(
        "outbox",
        sa.Column("id", Number, autoincrement=True, nullable=False),
        sa.Column("route", Text, nullable=False),
        sa.Column("thread", Text, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("queued_at", Number, nullable=False),
        sa.Column("due_at", Number, nullable=False),
        sa.Column("attempts", Number, server_default="0", nullable=False),
        sa.Column("error", Text, nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("outbox_by_route", "outbox", ["route", "thread", "id"], unique=False)
    op.create_table(
        "partial_runs",
        sa.Column("id", Number, autoincrement=True, nullable=False),
        sa.Column("source_id", Number, nullable=False),
        sa.Column("key", Number, nullable=False),
        sa.Column("updated_at", Number, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("partial_runs_by_key", "partial_runs", ["source_id", "key"], unique=True)
    op.create_index("partial_runs_by_time", "partial_runs", ["updated_at"], unique=False)
    op.create_table(
        "pulses",
        sa.Column("source_id", Number, autoincrement=False),
        sa.Column("hour", Number, autoincrement=False),
        sa.Column("producer", Text, autoincrement=False),
        sa.Column("revision", Number, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("source_id", "hour", "producer"),
        sqlite_with_rowid=False,
    )
    op.create_index("pulses_by_revision", "pulses", ["source_id", "revision"], unique=False)
    op.create_table(
        "raw_blocks",
        sa.Column("id", Number, autoincrement=True, nullable=False),
        sa.Column("stored_at", Number, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("raw_blocks_by_time", "raw_blocks", ["stored_at"], unique=False)
    op.create_table(
        "reach",
        sa.Column("source_id", Number, autoincrement=False),
        sa.Column("engine", Text, autoincrement=False),
        sa.Column("schema", Text, autoincrement=False),
        sa.Column("is_new", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("source_id", "engine", "schema"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "requests",
        sa.Column("id", Number, autoincrement=True, nullable=False),
        sa.Column("source_id", Number, nullable=False),
        sa.Column("reread", sa.Boolean(), nullable=False),
        sa.Column("outcome", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "results",
        sa.Column("dataset_id", Number, autoincrement=False),
        sa.Column("name", Text, nullable=False),
        sa.Column("judged_at", Number, nullable=False),
        sa.Column("verdict", Text, nullable=True),
        sa.Column("severity", Number, nullable=True),
        sa.Column("family", Text, nullable=True),
        sa.Column("counted", sa.Boolean(), nullable=False),
        sa.Column("tally", sa.LargeBinary(), nullable=False),
        sa.Column("same_as", Number, nullable=True),
        sa.Column("awaits_listing", sa.Boolean(), nullable=True),
        sa.Column("link", sa.LargeBinary(), nullable=True),
        sa.Column("report", sa.LargeBinary(), nullable=False),
        sa.Column("window", Number, nullable=True),
        sa.Column("routine_until", Number, nullable=True),
        sa.Column("routine", sa.LargeBinary(), nullable=True),
        sa.PrimaryKeyConstraint("dataset_id"),
    )
    op.create_index(
        "results_awaiting_listing",
        "results",
        ["awaits_listing"],
        unique=False,
        sqlite_where=sa.text("awaits_listing IS NOT NULL"),
        postgresql_where=sa.text("awaits_listing IS NOT NULL"),
    )
    op.create_index(
        "results_by_alias",
        "results",
        ["same_as"],
        unique=False,
        sqlite_where=sa.text("same_as IS NOT NULL"),
        postgresql_where=sa.text("same_as IS NOT NULL"),
    )
    op.create_index(
        "results_by_family",
        "results",
        ["family"],
        unique=False,
        sqlite_where=sa.text("family IS NOT NULL"),
        postgresql_where=sa.text("family IS NOT NULL"),
    )
    op.create_index("results_by_severity", "results", ["severity", "name"], unique=False)
    op.create_table(
        "runs",
        sa.Column("dataset_id", Number, nullable=False),
        sa.Column("ended_at", Number, nullable=False),
        sa.Column("source_id", Number, nullable=False),
        sa.Column("key", Number, nullable=False),
        sa.Column("started_at", Number, nullable=False),
        sa.Column("lineage_id", Number, nullable=True),
        sa.Column("basis", Number, nullable=False),
        sa.Column("parsed", sa.Boolean(), nullable=False),
        sa.Column("vague", sa.Boolean(), nullable=False),
        sa.Column("job", Number, nullable=False),
        sa.Column("job_run", Number, nullable=True),
        sa.Column("engine_run", Number, nullable=True),
        sa.Column("actor_id", Number, nullable=True),
        sa.Column("partitions", sa.LargeBinary(), nullable=True),
        sa.Column("raw_block", Number, nullable=True),
        sa.Column("raw_index", Number, nullable=True),
    )
    op.create_index("runs_by_dataset", "runs", ["dataset_id", "ended_at"], unique=False)
    op.create_index("runs_by_time", "runs", ["ended_at"], unique=False)
    op.create_table(
        "script_needs",
        sa.Column("dataset_id", Number, autoincrement=False),
        sa.Column("script_id", Number, autoincrement=False),
        sa.PrimaryKeyConstraint("dataset_id", "script_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "scripts",
        sa.Column("id", Number, autoincrement=False),
        sa.Column("source_id", Number, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("stale", sa.Boolean(), nullable=True),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "scripts_that_are_stale",
        "scripts",
        ["stale"],
        unique=False,
        sqlite_where=sa.text("stale IS NOT NULL"),
        postgresql_where=sa.text("stale IS NOT NULL"),
    )
    op.create_table(
        "seen",
        sa.Column("at", Number, autoincrement=False),
        sa.Column("source_id", Number, autoincrement=False),
        sa.Column("key", Number, autoincrement=False),
        sa.Column("size", Number, nullable=False),
        sa.PrimaryKeyConstraint("at", "source_id", "key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "silences",
        sa.Column("source", Text, autoincrement=False),
        sa.Column("kind", Text, autoincrement=False),
        sa.Column("until", Number, nullable=False),
        sa.Column("reason", Text, nullable=False),
        sa.PrimaryKeyConstraint("source", "kind"),
    )
    op.create_table(
        "skips",
        sa.Column("source_id", Number, autoincrement=False),
        sa.Column("reason", Text, autoincrement=False),
        sa.Column("count", Number, server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("source_id", "reason"),
    )
    op.create_table(
        "sources",
        sa.Column("id", Number, autoincrement=True, nullable=False),
        sa.Column("name", Text, nullable=False),
        sa.Column("settings", Number, nullable=False),
        sa.Column("first_seen_at", Number, nullable=False),
        sa.Column("first_event_at", Number, nullable=True),
        sa.Column("last_event_at", Number, nullable=True),
        sa.Column("last_pass_at", Number, nullable=True),
        sa.Column("last_success_at", Number, nullable=True),
        sa.Column("caught_up_at", Number, nullable=True),
        sa.Column("expired_until", Number, nullable=True),
        sa.Column("error", Text, nullable=True),
        sa.Column("records", Number, server_default="0", nullable=False),
        sa.Column("failures", Number, server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
    )
    op.create_table(
        "states",
        sa.Column("source_id", Number, autoincrement=False),
        sa.Column("stream", Text, autoincrement=False),
        sa.Column("decoder", Text, nullable=False),
        sa.Column("sql", Text, nullable=False),
        sa.PrimaryKeyConstraint("source_id", "stream"),
    )
    op.create_table(
        "table_columns",
        sa.Column("dataset_id", Number, autoincrement=False),
        sa.Column("account", Number, autoincrement=False),
        sa.Column("short_id", Number, nullable=True),
        sa.Column("rank", Number, nullable=False),
        sa.Column("at", Number, nullable=False),
        sa.Column("names", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("dataset_id", "account"),
    )
    op.create_index(
        "table_columns_by_short_name",
        "table_columns",
        ["short_id"],
        unique=False,
        sqlite_where=sa.text("short_id IS NOT NULL"),
        postgresql_where=sa.text("short_id IS NOT NULL"),
    )
    op.create_table(
        "ties",
        sa.Column("dataset_id", Number, autoincrement=False),
        sa.Column("kind", Number, autoincrement=False),
        sa.Column("other_id", Number, autoincrement=False),
        sa.PrimaryKeyConstraint("dataset_id", "kind", "other_id"),
        sqlite_with_rowid=False,
    )
    op.create_index("ties_by_other", "ties", ["other_id", "kind"], unique=False)
    op.create_table(
        "totals",
        sa.Column("schema", Text, autoincrement=False),
        sa.Column("figure", Text, autoincrement=False),
        sa.Column("count", Number, server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("schema", "figure"),
    )
    op.create_table(
        "transitions",
        sa.Column("id", Number, autoincrement=True, nullable=False),
        sa.Column("incident_id", Number, nullable=False),
        sa.Column("at", Number, nullable=False),
        sa.Column("state", Text, nullable=False),
        sa.Column("kind", Text, nullable=False),
        sa.Column("note", Text, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("transitions_by_incident", "transitions", ["incident_id"], unique=False)
    op.create_table(
        "units",
        sa.Column("source_id", Number, autoincrement=False),
        sa.Column("unit", Text, autoincrement=False),
        sa.Column("records", Number, server_default="0", nullable=False),
        sa.Column("failures", Number, server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("source_id", "unit"),
    )
    op.create_table(
        "versions",
        sa.Column("dataset_id", Number, autoincrement=False),
        sa.Column("source_id", Number, autoincrement=False),
        sa.Column("job", Number, autoincrement=False),
        sa.Column("first_at", Number, autoincrement=False),
        sa.Column("lineage_id", Number, autoincrement=False),
        sa.Column("last_at", Number, nullable=False),
        sa.Column("runs", Number, nullable=False),
        sa.Column("basis", Number, nullable=False),
        sa.Column("parsed", sa.Boolean(), nullable=False),
        sa.Column("is_named", sa.Boolean(), nullable=False),
        sa.Column("actor_id", Number, nullable=True),
        sa.PrimaryKeyConstraint("dataset_id", "source_id", "job", "first_at", "lineage_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "week_reports",
        sa.Column("week", Text, autoincrement=False),
        sa.Column("runs", Number, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("week"),
    )
    op.create_table(
        "week_standings",
        sa.Column("week", Text, autoincrement=False),
        sa.Column("runs", Number, nullable=False),
        sa.Column("covered", Number, nullable=False),
        sa.Column("total", Number, nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("week"),
    )
