"""A day's load, which runs with `python warehouse.py DAY`."""

import sys
from datetime import datetime, timedelta
from unittest import mock

from airflow.providers.common.compat.lineage.hook import get_hook_lineage_collector
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, chain, task
from airflow.sdk.definitions.dag import _run_task


def as_in_a_new_process(**arguments):
    """`dag.test()` runs all tasks in one process, where each would report the last one's statements again."""
    get_hook_lineage_collector().__init__()
    return _run_task(**arguments)


@task
def score():
    database = PostgresHook("wh")
    totals = database.get_records("SELECT customer_id, sum(amount) FROM stg.orders GROUP BY 1")
    database.insert_rows("mart.scores", [(id, total + 987654321) for id, total in totals])


@task
def give_up():
    connection = PostgresHook("wh").get_conn()
    connection.cursor().execute("INSERT INTO mart.never SELECT id FROM stg.customers")
    connection.rollback()
    connection.close()


defaults = {"conn_id": "wh", "retry_delay": timedelta(0)}
with DAG("warehouse", default_args=defaults) as dag:
    chain(
        SQLExecuteQueryOperator(task_id="stage_orders", sql="sql/stage_orders.sql", params={"schema": "raw"}),
        SQLExecuteQueryOperator(
            task_id="stage_customers",
            sql="SET search_path = stg; TRUNCATE customers; INSERT INTO customers SELECT * FROM raw.customers",
        ),
        score(),
        SQLExecuteQueryOperator(task_id="revenue", sql="CALL mart.load_revenue('{{ ds }}')"),
        SQLExecuteQueryOperator(task_id="refresh", sql="REFRESH MATERIALIZED VIEW mart.top_days"),
        SQLExecuteQueryOperator(
            task_id="swap",
            sql="""CREATE TABLE mart.countries_new AS
                  SELECT country, count(*) AS customers FROM stg.customers GROUP BY 1;
                ALTER TABLE mart.countries RENAME TO countries_old;
                ALTER TABLE mart.countries_new RENAME TO countries;
                DROP TABLE mart.countries_old""",
        ),
        SQLExecuteQueryOperator(
            task_id="retry",
            sql="INSERT INTO mart.retried SELECT id / ({{ ti.try_number }} - 1) FROM stg.customers",
            retries=1,
        ),
        give_up(),
        BashOperator(
            task_id="dbt", bash_command='cd "$DBT_PROJECT" && OPENLINEAGE__TRANSPORT=$DBT_TRANSPORT dbt-ol build'
        ),
    )

if __name__ == "__main__":
    with mock.patch("airflow.sdk.definitions.dag._run_task", as_in_a_new_process):
        sys.exit(dag.test(logical_date=datetime.fromisoformat(f"{sys.argv[1]}T00:00Z")).state != "success")
