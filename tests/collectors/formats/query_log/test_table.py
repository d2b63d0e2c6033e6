"""A query log in a database loses no row, and is not read whole on each pass."""

from datetime import UTC, datetime, timedelta, timezone

import pytest
import sqlalchemy as sa

from collectors.formats.query_log.log import Options, QueryLog
from collectors.model.facts import Status
from collectors.model.format import Settings
from collectors.transports.database import DatabaseTransport
from tests.support.following import Follower

NEWEST = datetime(2020, 3, 1, 12, tzinfo=UTC)
SPELLINGS = {
    "timestamp": lambda at: f"{at:%Y-%m-%d %H:%M:%S}",
    "timestamptz": datetime.isoformat,
    "text": lambda at: at.astimezone(timezone(timedelta(hours=-8))).isoformat(),
    "bigint": lambda at: int(at.timestamp() * 1000),
}


class Log:
    def __init__(self, url, time_type):
        self._engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
        self._spell = SPELLINGS[time_type]
        self._format = QueryLog(Settings(), Options(table="log"))
        self.source = Follower(DatabaseTransport(url, self._format))
        self.run(f"CREATE TABLE log (id text, start_time {time_type}, status text, sql text)")

    def run(self, sql):
        with self._engine.begin() as connection:
            connection.exec_driver_sql(sql)

    def add(self, status="finished", **hours_ago):
        for name, hours in hours_ago.items():
            at = self._spell(NEWEST - timedelta(hours=hours))
            self.run(f"INSERT INTO log VALUES ('{name}', '{at}', '{status}', 'q')")

    def finished(self):
        return {fact.run_id for fact in self.source.facts(self._format) if fact.status is Status.SUCCEEDED}


@pytest.fixture(
    params=[("sqlite", "text"), ("sqlite", "bigint"), ("postgres", "timestamp"), ("postgres", "timestamptz")]
)
def log(request, tmp_path):
    database, time_type = request.param
    url = request.getfixturevalue("postgres_url") if database == "postgres" else f"sqlite:///{tmp_path}/q.db"
    log = Log(url, time_type)
    log.add(oldest=900, old=100, new=0)
    assert log.finished() == {"oldest", "old", "new"}
    return log


def test_a_row_is_read_however_late_it_comes(log):
    for hours in (0.5, 1.5, 3, 30, 500):
        log.add(**{f"late {hours}": hours})
        assert f"late {hours}" in log.finished()
        assert not {"old", "oldest"} & log.finished()


def test_a_long_statement_with_no_end_time_is_read_when_it_ends(log):
    log.add("running", long=9)
    assert "long" not in log.finished()
    log.run("UPDATE log SET status = 'finished'")
    assert "long" in log.finished()


def test_a_purge_neither_hides_a_late_row_nor_has_all_read_again(log):
    log.run("DELETE FROM log WHERE id = 'oldest'")
    log.add(late=5)
    assert log.finished() - {"new"} == {"late"}
