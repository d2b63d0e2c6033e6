import os
import select
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from collectors.sql.engine import SqlEngine
from collectors.sql.model import Context, Script
from tests.support.paths import ROOT

UNRULY = "tests.collectors.sql.runtime.unruly_analyser:analyse"


@pytest.fixture
def engine():
    with SqlEngine(2, deadline=1, analyser=UNRULY) as engine:
        yield engine


def answer(engine, text, schemas=lambda _: None):
    (statement,) = engine.analyse(Script(text, Context("hive")), schemas).statements
    return statement


def worker_of(statement):
    return int(statement.reads[0].name)


def test_a_runaway_parse_is_killed_and_not_tried_again(engine):
    asked = []
    assert answer(engine, "select spin where x = 1", asked.append).error.error == "timeout"
    with pytest.raises(ProcessLookupError):
        os.kill(int(asked[0].split()[1]), 0)
    repeat = answer(engine, "select spin where x = 22", asked.append)
    assert (repeat.error.error, repeat.end, len(asked)) == ("timeout", 24, 1)
    assert answer(engine, "fine").error is None


def test_a_runaway_statement_does_not_spoil_the_others(engine):
    script = Script("select 1;\n  select spin;\nselect 3", Context("hive"))
    others, late = engine.analyse(script, lambda text: (text,)).statements
    assert (late.error.error, late.error.line, late.error.column, late.start) == ("timeout", 2, 3, 12)
    assert others.reads[1].name == str(("select 1;\n" + " " * 13 + ";\nselect 3",))


def test_a_script_whose_worker_dies_is_tried_once_more(engine, tmp_path):
    assert answer(engine, f"die once {tmp_path}/mark").error is None


def test_a_script_that_kills_two_workers_is_a_crash(engine, tmp_path):
    error = answer(engine, f"die {tmp_path}/mark").error
    assert (error.error, error.message) == ("crash", "the parser's process died twice (signal 9)")


def test_a_worker_ignores_interrupts_and_is_reaped_on_close(engine):
    pid = worker_of(answer(engine, "one"))
    os.kill(pid, signal.SIGINT)
    assert worker_of(answer(engine, "two")) == pid
    engine.close()
    with pytest.raises(ChildProcessError):
        os.waitpid(pid, os.WNOHANG)


def test_each_thread_gets_its_own_schemas(engine):
    names = [f"t{number}" for number in range(60)]
    with ThreadPoolExecutor(6) as threads:
        answers = list(threads.map(lambda name: answer(engine, name, lambda table: (table,)), names))
    assert [statement.reads[1].name for statement in answers] == [str((name,)) for name in names]
    assert len(set(map(worker_of, answers))) <= 2


def test_an_error_in_the_schemas_passes_through_and_spoils_nothing(engine):
    with pytest.raises(KeyError):
        answer(engine, "one", {}.__getitem__)
    assert answer(engine, "one").error is None


def test_a_busy_worker_ends_when_its_parent_dies():
    program = f"""
import os
from collectors.sql.engine import *
from collectors.sql.model import *
SqlEngine(1, 600, analyser={UNRULY!r}).analyse(Script("spin", Context("hive")), lambda _: print(flush=True))
"""
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", program], cwd=ROOT, stdout=pipe, stderr=pipe) as parent:
        parent.stdout.readline()
        parent.kill()
        # The worker shares the parent's standard error, which so ends only when both have.
        assert select.select([parent.stderr], [], [], 30)[0]
        assert parent.stderr.read() == b""


def test_the_parent_never_loads_sqlglot():
    program = """
import sys
from collectors.sql.engine import *
from collectors.sql.model import *
with SqlEngine() as engine:
    analysis = engine.analyse(Script("INSERT INTO a SELECT x FROM b", Context("hive")), {}.get)
print(analysis.statements[0].writes[0].lineage.inputs, "sqlglot" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "('default.b',) False\n"


def test_a_verbose_log_gets_the_traceback_of_a_crash_in_a_worker(caplog):
    caplog.set_level("DEBUG", "collectors")
    with SqlEngine(1, analyser=UNRULY) as engine:
        assert answer(engine, "crash").error.error == "crash"
    assert "ZeroDivisionError: division by zero" in caplog.text
