import os
import shlex
import subprocess
import sys

import pytest

from linemon.cli import command_line
from linemon.cli.help import COMMANDS
from tests.support.site import linemon

EXAMPLES = [example for commands in COMMANDS.values() for examples in commands.values() for example in examples]


def start(*arguments, folder, **variables):
    command = [sys.executable, "-m", "linemon", *arguments]
    return subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)


def test_help_lists_every_command_under_a_heading():
    assert sorted(name for names in COMMANDS.values() for name in names) == sorted(command_line().commands)
    assert "On call:\n  tui" in linemon("--help").out
    assert "linemon table dw.orders" in linemon("table", "--help").out


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_names_only_commands_and_options_that_exist(example):
    ran = linemon(*shlex.split(example), "--help")
    assert (ran.status, ran.err) == (0, "")


def test_a_shell_can_complete_a_command(tmp_path):
    ran = start(folder=tmp_path, _LINEMON_COMPLETE="complete_bash", COMP_WORDS="linemon ta", COMP_CWORD="1")
    assert ran.stdout.split() == ["tables", "table"]


def test_a_users_own_modules_do_not_hide_linemons(tmp_path):
    (tmp_path / "collectors").mkdir()
    for name in ("monitor.py", "tui.py", "collectors/__init__.py"):
        (tmp_path / name).write_text("raise SystemExit('a job was run')")
    (tmp_path / "load.sql").write_text("INSERT INTO dw.t SELECT a FROM ods.a")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    ran = start("parse", "load.sql", folder=tmp_path, PYTHONPATH=path)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert "ods.a  ->  dw.t" in ran.stdout


def test_verbose_shows_the_traceback_of_a_failed_pass_without_its_password(tmp_path):
    source = '[[source]]\nname = "log"\ntype = "query-log"\npath = "nope://user:s3cret@host/x"'
    (tmp_path / "linemon.toml").write_text(source)
    assert "Traceback" not in start("collect", folder=tmp_path).stderr
    shown = start("collect", "--verbose", folder=tmp_path).stderr
    assert "Traceback" in shown
    assert "s3cret" not in shown
