"""Airflow 3 loads a PostgreSQL warehouse and runs dbt on it, first with its hook and then without.

LINEMON_KEEP_CAPTURE names a folder in which to keep what the platform wrote, as tests/data has it.
"""

import json
import os
import shutil
import subprocess
import time
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support import airflow_platform, clocks
from tests.support.environments import dbt_programs, programs_of
from tests.support.postgres import LOGGING, execute, psql, running_postgres

pytestmark = pytest.mark.engines

PLATFORM = Path(__file__).with_name("airflow")
PACKAGES = ("apache-airflow>=3,<4", "apache-airflow-providers-openlineage", "apache-airflow-providers-postgres")


def run_platform(folder, home, server, data, airflow, dbt, clock):
    """Leaves in `folder` all that the platform wrote, and in its `days/` an export of the inventory after each day."""
    shutil.copytree(PLATFORM, folder, ignore=shutil.ignore_patterns("setup.sql", "__pycache__"))
    execute(f"{server}/postgres", "CREATE DATABASE wh")
    psql(f"{server}/wh", "-v", "ON_ERROR_STOP=1", "-f", PLATFORM / "setup.sql")
    port = urlsplit(server).port

    def transport(name):
        (folder / "events").mkdir(exist_ok=True)
        return json.dumps({"type": "file", "log_file_path": str(folder / "events" / name), "append": True})

    settings, offset = clock
    environment = os.environ | {
        **settings,
        "PATH": f"{dbt}{os.pathsep}{os.environ['PATH']}",
        "DO_NOT_TRACK": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "AIRFLOW_HOME": str(home),
        "AIRFLOW_CONN_WH": f"postgres://etl:etl@127.0.0.1:{port}/wh",
        "AIRFLOW__CORE__DAGS_FOLDER": str(folder / "dags"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__OPENLINEAGE__TRANSPORT": transport("airflow.jsonl"),
        "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "120",
        "DBT_TRANSPORT": transport("dbt.jsonl"),
        "DBT_PROJECT": str(folder / "dbt"),
        "DBT_LOG_PATH": str(home / "dbt-logs"),
        "WAREHOUSE_PORT": str(port),
    }
    subprocess.run([airflow / "airflow", "db", "migrate"], env=environment, check=True)
    ends = []
    for day in range(1, airflow_platform.DAYS + 1):
        shift = (day - airflow_platform.DAYS) * 86400
        clocks.move(offset, shift)
        hook = {"AIRFLOW__OPENLINEAGE__DISABLED": str(day > airflow_platform.DAYS_WITH_HOOK)}
        command = [airflow / "python", folder / "dags/warehouse.py", f"2026-01-0{day}"]
        subprocess.run(command, env=environment | hook, check=True)
        (export := folder / "days" / str(day)).mkdir(parents=True)
        psql(f"{server}/wh", "-f", files("collectors.formats.information_schema") / "postgres.sql", folder=export)
        ends.append(time.time() + shift)
    (folder / "days/ends.json").write_text(json.dumps(ends))
    shutil.copytree(data / "log", folder / "log")


def test_init_needs_only_the_url_and_a_hook_that_is_turned_off_pages_once(unavailable, tmp_path_factory, tmp_path):
    airflow, dbt = programs_of("LINEMON_AIRFLOW_VENV", PACKAGES, tmp_path_factory), dbt_programs(tmp_path_factory)
    capture = Path(os.environ.get("LINEMON_KEEP_CAPTURE") or tmp_path / "capture")
    with clocks.movable_clock(unavailable) as clock:
        clocks.move(clock[1], -airflow_platform.DAYS * 86400)
        with running_postgres(unavailable, *LOGGING, environment=os.environ | clock[0]) as (server, data):
            run_platform(capture, tmp_path / "home", server, data, airflow, dbt, clock)
            airflow_platform.check_live(capture, tmp_path / "live", f"{server}/wh")
    airflow_platform.check_day_by_day(capture, tmp_path / "daily")
