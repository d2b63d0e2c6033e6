import subprocess
import sys

PROGRAM = """
import atexit, sys
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
from linemon.cli import main
main(sys.argv[1:])
"""
UNNEEDED = {
    *("sqlglot", "alembic", "textual", "requests", "sqlalchemy.dialects.postgresql"),
    *("collectors.interpret", "monitor.reconcile.judge", "monitor.store.histories", "linemon.cli.export"),
}


def test_status_loads_neither_the_parser_nor_the_judge_nor_other_commands(tmp_path):
    (tmp_path / "linemon.toml").write_text('[[source]]\nname = "hook"\ntype = "openlineage"\nhttp = true\n')

    def modules_of(command):
        arguments = [sys.executable, "-c", PROGRAM, "--now", "2026-03-02T00:00Z", command]
        return set(subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True).stderr.split())

    assert "monitor.reconcile.judge" in modules_of("collect")
    assert not UNNEEDED & modules_of("status")
