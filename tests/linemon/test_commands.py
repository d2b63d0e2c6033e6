import os
import subprocess
import sys

import pytest

from linemon.cli import command_line
from tests.support.site import Site, linemon


@pytest.mark.parametrize(
    ("command", "all_clear"),
    [("gaps", "No open gaps."), ("failures", "No failures."), ("alerts", "No open incidents.")],
)
def test_an_empty_list_is_good_news_only_after_a_pass(tmp_path, command, all_clear):
    (tmp_path / "job.sql").write_text("INSERT INTO dw.t SELECT id FROM ods.a")
    site = Site(tmp_path, {"name": "etl", "type": "sql", "path": "job.sql"})
    assert site.run(command).out == "Nothing has been collected yet; run `linemon collect`.\n"
    assert site.collect().run(command).out == f"{all_clear}\n"


def test_an_ascii_locale_gets_escapes(tmp_path):
    site = Site(tmp_path, {"name": "café", "type": "openlineage", "http": True})
    command = [sys.executable, "-m", "linemon", "--config", site.config, "status"]
    ran = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True, check=True)
    assert rb"caf\xe9" in ran.stdout


def test_help_cuts_no_commands_summary_short(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    groups = [[name] for name, command in command_line().commands.items() if hasattr(command, "commands")]
    summaries = "".join(linemon(*group, "--help").out.partition("Commands:")[2] for group in ([], *groups))
    assert "accept" in summaries
    assert [line for line in summaries.splitlines() if line.endswith("...")] == []
