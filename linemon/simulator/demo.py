"""The demo: eight days of a retail warehouse, with faults for the user to find."""

from collections.abc import Iterator
from dataclasses import replace
from inspect import cleandoc

from collectors.model.times import DAY, HOUR, MINUTE
from linemon.simulator.conditions import ETL, HIVE_HOOK, HIVE_LOG, SPARK_HOOK
from linemon.simulator.faults import PARSE_FAILURE, Planted, QueriesFail, SourceStops
from linemon.simulator.model import Engine, Job, create_as, insert, tables_filled_by
from linemon.simulator.retail import CHANNELS, OTHER_TABLES, sound_jobs
from linemon.simulator.scenario import Scenario
from linemon.simulator.schedules import Daily, Every

_HISTORY = 8 * DAY
_HOURLY_FOR = DAY
_LIVE_FOR = 10 * MINUTE
_SILENT_FOR = 7 * HOUR
_UNHOOKED = ("campaigns", "audiences", "attribution")

_Flaw = tuple[Job, Planted]


def demo_scenario(now: int, seed: int = 1) -> Scenario:
    """Advance it to `now` for the history, then with the clock."""
    flawed = [
        _unnamed_partitions(),
        _run_time_name(),
        _unparseable_sql(),
        _hot_fix(),
        _temporary_table(),
        _unseen_job(),
    ]
    jobs = (
        *sound_jobs(now - _HOURLY_FOR, now - _LIVE_FOR),
        *(job for job, _ in flawed),
        *_marketing(now - _HOURLY_FOR),
    )
    return Scenario(
        start=now - _HISTORY,
        seed=seed,
        tables=tables_filled_by(jobs) + OTHER_TABLES,
        jobs=jobs,
        conditions=(QueriesFail(0.01), SourceStops(SPARK_HOOK, "marketing", _UNHOOKED, start=now - _SILENT_FOR)),
        flaws=tuple(planted for _, planted in flawed),
        every="5s",
    )


def _unnamed_partitions() -> _Flaw:
    statement = insert(
        "dws.channel_day",
        """SELECT count(DISTINCT i.order_id) AS order_count, sum(i.amount) AS revenue, i.channel
        FROM dwd.order_items i
        WHERE i.dt = '${dt}'
        GROUP BY i.channel""",
        by="dt",
        dynamic=CHANNELS,
    )
    sentence = "Spark writes dynamic partitions of dws.channel_day, and neither its hook nor its log names them."
    job = Job("channel_day", "finance", Daily(2, 30), (statement,), Engine.SPARK, "finance")
    return job, Planted("missing_partitions", sentence, (statement.target,))


def _run_time_name() -> _Flaw:
    statement = insert(
        "ads.partner_feed_${partner}",
        """SELECT p.product_id, p.product_name, p.list_price
        FROM dim.products p
        WHERE p.supplier_name = '${partner}'""",
    )
    sentence = "A script in git writes ads.partner_feed_${partner}, and no run shows which table that is."
    job = Job("partner_feed", "supply-chain", None, (statement,))
    return job, Planted("dynamic_sql", sentence, ("ads.partner_feed_*",), (ETL,))


def _unparseable_sql() -> _Flaw:
    meaning = insert(
        "dws.checkout_paths",
        "SELECT v.session_id, v.user_id, v.viewed_at AS started_at FROM dwd.page_views v",
        by="dt",
    )
    sql = """INSERT OVERWRITE TABLE dws.checkout_paths PARTITION (dt='${dt}')
        SELECT cart.session_id, cart.user_id, cart.viewed_at AS started_at
        FROM UNIQUEJOIN
          PRESERVE dwd.page_views cart (cart.session_id),
          dwd.page_views pay (pay.session_id)
        WHERE cart.page_type = 'cart' AND pay.page_type = 'payment'"""
    sentence = "The SQL of dws.checkout_paths uses Hive's UNIQUEJOIN, which cannot be parsed in git or in the log."
    job = Job("checkout_paths", "web-analytics", Daily(3), (replace(meaning, sql=cleandoc(sql)),))
    return job, Planted(PARSE_FAILURE, sentence, (meaning.target,), (ETL, HIVE_LOG), also=("method_missing",))


def _hot_fix() -> _Flaw:
    committed = insert(
        "ads.customer_value",
        """SELECT u.user_id, u.full_name, sum(d.revenue) AS lifetime_value
        FROM dws.user_day d
        JOIN dim.users u ON u.user_id = d.user_id
        GROUP BY u.user_id, u.full_name""",
    )
    running = insert(
        "ads.customer_value",
        """SELECT u.user_id, u.full_name, sum(d.revenue - coalesce(r.amount, 0)) AS lifetime_value
        FROM dws.user_day d
        JOIN dim.users u ON u.user_id = d.user_id
        LEFT JOIN dwd.refunds r ON r.user_id = d.user_id AND r.dt = d.dt
        GROUP BY u.user_id, u.full_name""",
    )
    sentence = "The job behind ads.customer_value also reads dwd.refunds: a hot fix that never reached git."
    job = Job("customer_value", "crm", Daily(3, 30), (replace(running, committed_sql=committed.sql),))
    return job, Planted("edge_conflict", sentence, (running.target,), (ETL,))


def _temporary_table() -> _Flaw:
    scratch = create_as(
        "tmp_product_sales",
        """SELECT i.product_id, sum(i.quantity) AS units, sum(i.amount) AS revenue
        FROM dwd.order_items i
        WHERE i.dt = '${dt}' AND i.status = 'PAID'
        GROUP BY i.product_id""",
        temporary=True,
    )
    statement = insert(
        "dws.product_day",
        """SELECT p.product_id, p.product_name, t.units, t.revenue
        FROM tmp_product_sales t
        JOIN dim.products p ON p.product_id = t.product_id""",
        by="dt",
    )
    sentence = "Hive's hook loses dwd.order_items, an upstream of dws.product_day, behind a temporary table."
    job = Job("product_day", "sales-data", Daily(2, 15), (scratch, statement))
    return job, Planted("edge_conflict", sentence, (statement.target,), (HIVE_HOOK,))


def _unseen_job() -> _Flaw:
    statement = insert(
        "ads.churn_scores",
        "SELECT d.user_id, 1 / sum(d.order_count) AS churn_score FROM dws.user_day d GROUP BY d.user_id",
        by="dt",
    )
    sentence = "ads.churn_scores gets a new partition each night from a job that no method sees."
    job = Job("churn_model", "data-science", Daily(5), (statement,), Engine.OUTSIDE, in_git=False)
    return job, Planted("no_lineage", sentence, (statement.target,), also=("missing_partitions",))


def _marketing(since: int) -> Iterator[Job]:
    """These are the jobs of the producer that has a partial outage."""
    jobs = (
        ("campaigns", "marketing", "dws.campaign_hour", "v.campaign, v.user_id", "dwd.page_views"),
        ("audiences", "crm", "dws.audience_hour", "v.user_id, v.product_id", "dwd.page_views"),
        ("attribution", "marketing", "dws.touch_hour", "v.session_id, v.campaign", "dwd.page_views"),
        ("campaign_board", "marketing", "ads.campaign_board", "v.campaign, v.user_id", "dws.campaign_hour"),
    )
    for number, (name, owner, table, columns, source) in enumerate(jobs):
        query = f"SELECT {columns}\nFROM {source} v\nWHERE v.dt = '${{dt}}' AND v.hr = '${{hr}}'"
        schedule = Every(2 * HOUR, (25 + 5 * number) * MINUTE)
        yield Job(name, owner, schedule, (insert(table, query, by="dt hr"),), Engine.SPARK, "marketing", since=since)
