from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from collectors.model.times import format_time, parse_time, to_datetime, to_millis
from monitor.config import load_config
from monitor.model.cron import next_time
from tests.support.site import linemon

SOURCE = '[[source]]\nname = "etl"\ntype = "sql"\npath = "sql"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no [[source]] is configured"),
        ("```toml\n" + SOURCE + "```", "line 1, column 1); remove the fence of the code block"),
        ('window =\xa0"7d"\n' + SOURCE, "a no-break or other special space"),
        ("window = \u201c7d\u201d\n" + SOURCE, "curly quotes"),
        ("window = 7d\n" + SOURCE, "text and durations need quotes"),
        (SOURCE.replace('path = "', 'path = "C:\\Users\\'), "in single quotes"),
        ("window = " + "[" * 5000, "nested too deeply"),
        ('window = "99999999999d"\n' + SOURCE, "is longer than 50 years"),
        (SOURCE + 'dialect = "\\u0000"', "dialect: holds a NUL character"),
        ("window = ", "not valid TOML"),
        ('windw = "7d"\n' + SOURCE, 'unknown key "windw"; did you mean "window"?'),
        ('window = "soon"\n' + SOURCE, 'window: "soon" is not a duration'),
        ("window = 7\n" + SOURCE, 'window: "7" is not a duration'),
        ("roots = [1]\n" + SOURCE, "roots: must be a list of strings"),
        (SOURCE.replace("[[source]]", "[source]"), "write [[source]]"),
        (SOURCE + 'dialet = "hive"', 'source "etl": unknown key "dialet"; did you mean "dialect"?'),
        (SOURCE + 'dialect = "hvie"', 'dialect: "hvie" is unknown; did you mean "hive"?'),
        (SOURCE.replace('"sql"\npath', '"open-lineage"\npath'), 'did you mean "openlineage"?'),
        (SOURCE.replace('name = "etl"\n', ""), "source 1: name: is required"),
        (SOURCE + 'url = "sqlite:///x"', "needs exactly one of path, but has path and url"),
        (SOURCE + 'timezone = "Mars/Base"', 'timezone: "Mars/Base" is unknown'),
        (SOURCE + "sample_rate = 10", "sample_rate: must be above 0 and at most 1"),
        (SOURCE + 'cron = "0 0 * *"', "it needs five fields"),
        (SOURCE + SOURCE, '2 sources have the name "etl"'),
        (SOURCE + '[server]\nlisten = "0.0.0.0:9750"', "token: is required to listen on 0.0.0.0"),
        (SOURCE + '[server]\ntoken = "${LINEMON_UNSET}"', "the environment variable LINEMON_UNSET is not set"),
    ],
)
def test_a_wrong_config_gets_one_message_with_the_file_and_the_cause(tmp_path, text, message):
    config = tmp_path / "linemon.toml"
    config.write_text(text)
    ran = linemon("status", "--config", config)
    assert (ran.status, ran.out) == (2, "")
    assert ran.err.startswith(f"linemon: {config}: ")
    assert message in ran.err
    assert ran.err.count("\n") == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_paths_start_at_the_file_and_variables_come_from_the_environment(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("DAY", "monday")
    (tmp_path / "linemon.toml").write_text(SOURCE + 'vars = { day = "${DAY}", a.b = 1, c = "$${kept}" }', encoding)
    config = load_config(tmp_path / "linemon.toml")
    assert config.store_url == f"sqlite:///{tmp_path}/linemon.db"
    assert config.sources[0].endpoint.address == str(tmp_path / "sql")
    assert config.sources[0].format.settings.variables == {"day": "monday", "a.b": "1", "c": "${kept}"}


@pytest.mark.parametrize(
    ("expression", "day"),
    [("0 9 * * 1", 9), ("0 9 * * 0", 8), ("0 9 * * 6-7", 7), ("0 9 20 * fri", 6), ("@monthly", 1)],
)
def test_cron_counts_weekdays_from_sunday(expression, day):
    tuesday = datetime(2026, 3, 3, tzinfo=UTC)
    assert to_datetime(next_time(expression, UTC, to_millis(tuesday))).day == day


def test_a_time_in_the_hour_that_comes_twice_is_due_once():
    berlin = ZoneInfo("Europe/Berlin")
    first = next_time("30 2 * * *", berlin, parse_time("2026-10-25T00:00Z"))
    assert format_time(next_time("30 2 * * *", berlin, first + 1)) == "2026-10-26T01:30:00Z"


def test_any_line_ending_is_read_and_an_unknown_home_is_a_folders_name(tmp_path):
    path = tmp_path / "linemon.toml"
    path.write_bytes(SOURCE.replace('path = "', 'path = "~no-such-user/').replace("\n", "\r").encode())
    assert load_config(path).sources[0].endpoint.address == str(tmp_path / "~no-such-user/sql")
