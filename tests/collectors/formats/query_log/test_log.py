from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa

from collectors.formats.query_log.log import Options, QueryLog, State
from collectors.model.facts import Status
from collectors.model.format import NoState, Settings
from collectors.model.records import Record, SourceError
from collectors.model.times import parse_time
from collectors.transports.database import DatabaseTransport
from collectors.transports.files.transport import file_transport
from tests.support.following import Follower


def decode(row, **options):
    log = QueryLog(Settings(timezone=ZoneInfo("Europe/Berlin")), Options(**options))
    [fact] = log.decode(Record("raw", "x:1", row), State())
    return fact


def test_trinos_csv_and_json_exports_agree(captures):
    log = QueryLog(Settings(), Options())
    csv, lines = (
        {
            fact.run_id: (fact.sql.text, fact.status, fact.started_at, fact.ended_at)
            for fact in Follower(file_transport(str(path), log)).facts(log)
        }
        for path in sorted(captures.glob("trino-434/log/runtime_queries.*"))
    )
    first = "20261225_052509_00000_vi4t8"
    assert csv[first] == lines[first]
    assert csv[first][1:3] == (Status.SUCCEEDED, parse_time("2026-12-25T05:25:10.304Z"))


@pytest.mark.parametrize(
    ("row", "options"),
    [
        ({"QUERY_ID": "7", "Query Text": "q", "EXECUTION_STATUS": "FAILED_WITH_ERROR"}, {}),
        ({"query": 7, "querytxt": "q", "aborted": 1}, {}),
        ({"statement_id": "7", "statement_text": "q", "execution_status": "CANCELED"}, {}),
        (
            {"n": "7", "body": "q", "sql": "no", "state": "error"},
            {"columns": {"query_id": "N", "sql": "body"}},
        ),
    ],
)
def test_columns_are_found_by_their_usual_names_or_a_mapping(row, options):
    fact = decode(row, **options)
    assert (fact.run_id, fact.engine_run_id, fact.sql.text, fact.status) == ("7", "7", "q", Status.FAILED)


@pytest.mark.parametrize(
    "time",
    [
        *("2026-12-25 14:00:00", "2026-12-25 05:00:00.000 -0800", "2026-12-25 13:00:00 Europe/London"),
        *(1798203600, "1798203600000", "25.12.2026 14:00", "12/25/2026 2:00 PM", "Dec 25, 2026 14:00:00"),
    ],
)
def test_times_are_read_in_their_usual_forms(time):
    assert decode({"sql": "q", "end": time}).ended_at == parse_time("2026-12-25T13:00Z")


@pytest.mark.parametrize(
    "time",
    ["02.11.2026 14:00", "2.11.2026, 14:00:00", "2. 11. 2026 14:00", "02.11.26 14:00", "Mon 02.11.2026 13:00 UTC"],
)
def test_a_date_with_dots_has_the_day_first(time):
    assert decode({"sql": "q", "end": time}).ended_at == parse_time("2026-11-02T13:00Z")


@pytest.mark.parametrize("time", ["2026.11.02 14:00", "2026. 11. 02. 14:00", "2 Nov. 2026 14:00"])
def test_other_dates_may_have_dots_too(time):
    assert decode({"sql": "q", "end": time}).ended_at == parse_time("2026-11-02T13:00Z")


def test_an_ambiguous_date_needs_a_time_format():
    row = {"sql": "q", "end": "01/02/2026 01:00"}
    assert "time_format" in decode(row).message
    assert decode(row, time_format="%d/%m/%Y %H:%M").ended_at == parse_time("2026-02-01T00:00Z")


def test_an_unknown_status_is_a_failure_that_names_it():
    assert '"MAYBE"' in decode({"sql": "q", "status": "MAYBE"}).message


def test_a_file_without_sql_is_refused_with_its_columns():
    assert "it has name, age" in QueryLog(Settings(), Options()).reject("name,age\na,1\n")


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else f"sqlite:///{tmp_path}/q.db"


@pytest.mark.parametrize("options", [{"table": "log"}, {"query": "SELECT * FROM log WHERE sql NOT LIKE '%:x';"}])
def test_a_database_is_read_from_a_little_before_its_newest_row(url, options):
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    log = QueryLog(Settings(), Options(**options))
    source = Follower(DatabaseTransport(url, log))

    def insert_and_read(**times):
        with engine.begin() as connection:
            connection.exec_driver_sql("CREATE TABLE IF NOT EXISTS log (id text, start_time timestamp, sql text)")
            for name, time in times.items():
                connection.exec_driver_sql(f"INSERT INTO log VALUES ('{name}', '2020-01-05 {time}', 'q')")
        return [fact.run_id for fact in source.facts(log)]

    assert insert_and_read(old="01:00", new="12:00") == ["old", "new"]
    assert insert_and_read(late="11:30") == ["late", "new"]


def error_of(url, **options):
    with pytest.raises(SourceError) as raised:
        list(DatabaseTransport(url, QueryLog(Settings(), Options(**options))).read({}))
    return str(raised.value)


def test_a_missing_sqlite_file_is_not_created(tmp_path):
    assert "does not exist" in error_of(f"sqlite:///{tmp_path}/no.db", table="log")
    assert not list(tmp_path.iterdir())


def test_a_refused_login_or_missing_table_is_one_line_without_the_password(postgres_url):
    wrong = sa.make_url(postgres_url).set(password="Hunter2x").render_as_string(hide_password=False)
    for url, cause in ((wrong, "authentication failed"), (postgres_url, '"log" does not exist')):
        message = error_of(url, table="log")
        assert cause in message
        assert "\n" not in message
        assert sa.make_url(url).password not in message


def test_a_spreadsheets_serial_number_is_a_local_time():
    assert decode({"sql": "q", "end": "46381.0923611111"}).ended_at == parse_time("2026-12-25T02:13:00+01:00")


@pytest.mark.parametrize("time", ["2026-12-25" + " " * 200 + "x", "2026-12-25 10:00 " + "Europe/" * 2000 + "Rome"])
def test_a_long_text_is_no_time(time):
    assert decode({"sql": "q", "end": time}).error == "invalid_time"


def test_a_row_of_bad_json_is_told_what_is_wrong():
    [fact] = QueryLog(Settings(), Options()).decode(Record('{"sql": "q",}', "x:1"), NoState())
    assert fact.message == "the record is not valid JSON: trailing comma in object"
