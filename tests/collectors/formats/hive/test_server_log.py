import json
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collectors.formats.hive.server_log import HiveServer2Log
from collectors.formats.hive.statements import MAX_OPEN, MAX_SQL_SIZE
from collectors.model.facts import Failure, Partitions, Status
from collectors.model.names import partition_name
from collectors.model.times import parse_time
from tests.support.decoding import decode, decode_with_any_cut, errors, observations, rejection

LAYOUTS = {
    "hive 1": "{day} {time},123 {level:<5} [{thread}]: ql.Driver (Driver.java:execute(1328)) - {message}",
    "hive 3": "{day}T{time},123 {level:>5} [{thread}] ql.Driver: {message}",
    "no location": "{day}T{time},123 {level:<5} [{thread}([])]: ql.Driver (:()) - {message}",
    "cloudera": "{day} {time},123 {level:<5} org.apache.hadoop.hive.ql.Driver: [{thread}]: {message}",
    "console": "26/03/01 {time} [{thread}]: {level} ql.Driver: {message}",
    "no thread": "26/03/01 {time} {level} ql.Driver: {message}",
}
SESSION = "9e36af6a-a7c1-42e6-b2f5-95b05671b604"
TASK_FAILED = "FAILED: Execution Error, return code 2 from org.apache.hadoop.hive.ql.exec.mr.MapredLocalTask"
BACKUP = "ATTEMPT: Execute BackupTask: org.apache.hadoop.hive.ql.exec.mr.MapRedTask"


def log(*entries, layout="hive 3", day="2026-03-01", time="10:00:00"):
    """Lines for (thread, message) pairs."""
    lines = []
    for thread, message in entries:
        level = "ERROR" if message.startswith(("FAILED", "ATTEMPT")) else "INFO"
        text = LAYOUTS[layout].format(day=day, time=time, level=level, thread=thread, message=message)
        lines += text.split("\n")
    return lines


def begin(query_id, sql="select 1", thread="main", worker=None):
    return [
        (thread, f"Compiling command(queryId={query_id}): {sql}"),
        (thread, f"Completed compiling command(queryId={query_id}); Time taken: 0.1 seconds"),
        (worker or thread, f"Executing command(queryId={query_id}): {sql}"),
    ]


def end(query_id, thread="main"):
    return (thread, f"Completed executing command(queryId={query_id}); Time taken: 1.0 seconds")


def read(lines, **settings):
    facts = decode_with_any_cut(HiveServer2Log, lines, **settings)
    assert errors(facts) == []
    return observations(facts)


def outcomes(lines):
    return [(each.engine_run_id, each.status) for each in read(lines)]


def loaded(sql, *messages):
    (found,) = read(log(*begin("q", sql), *(("main", message) for message in messages), end("q")))
    (write,) = found.writes
    return write.partitions


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_statement_is_read_in_each_layout(layout):
    sql = "insert into d.t partition (dt)\n\nselect * from d.a -- why"
    worker = "HiveServer2-Background-Pool: Thread-41"
    entries = [
        *begin("q", sql, "HiveServer2-Handler-Pool: Thread-7", worker),
        (worker, "Loading data to table d.t partition (dt=null) from hdfs://nn/t/.staging"),
        (worker, "noise"),
        (worker, "\tLoading partition {dt=1}"),
        end("q", worker),
        (worker, "OK"),
    ]
    (found,) = read(log(*entries, layout=layout))
    assert (found.run_id, found.status, found.sql.text) == ("q", Status.SUCCEEDED, sql)
    assert found.ended_at // 1000 == parse_time("2026-03-01T10:00:00Z") // 1000
    assert found.writes[0].partitions == Partitions(((("dt", "1"),),), ("dt",), count=1)
    assert "Loading partition" in found.raw
    assert "noise" not in found.raw


@given(st.permutations([0, 1, 2] * 6))
def test_interleaving_changes_no_statement(turns):
    def script(n):
        worker = f"worker-{n}"
        return [
            *begin(f"q{n}", f"insert into t{n}\nselect 1", f"handler-{n}", worker),
            (worker, f"Loading data to table d.t{n} partition (dt=null) from /t{n}"),
            (worker, TASK_FAILED if n == 1 else f"Loading partition {{dt={n}}}"),
            end(f"q{n}", worker),
        ]

    scripts = [script(n) for n in range(3)]
    expected = {found.run_id: found for each in scripts for found in read(log(*each))}
    for found in read(log(*(scripts[turn].pop(0) for turn in turns))):
        found.where = "file:1"
        assert found == expected.pop(found.run_id)
    assert not expected


def test_a_reused_thread_does_not_pass_on_a_failure():
    lines = log(*begin("a"), ("main", TASK_FAILED), end("a"), *begin("b"), end("b"))
    assert outcomes(lines) == [("a", Status.FAILED), ("b", Status.SUCCEEDED)]


@pytest.mark.parametrize("layout", ["hive 3", "no thread"])
def test_a_compile_failure_is_not_laid_on_a_running_statement(layout):
    compiling, compiled, _ = begin("b", thread="other")
    entries = [*begin("a"), compiling, ("other", "FAILED: ParseException line 1"), compiled, end("a")]
    assert outcomes(log(*entries, layout=layout)) == [("b", Status.FAILED), ("a", Status.SUCCEEDED)]


def test_without_threads_a_failure_belongs_to_the_next_statement_that_ends():
    lines = log(*begin("a"), *begin("b"), ("", TASK_FAILED), end("a"), end("b"), layout="no thread")
    assert outcomes(lines) == [("a", Status.FAILED), ("b", Status.SUCCEEDED)]


@pytest.mark.parametrize(("after", "status"), [([], Status.SUCCEEDED), ([TASK_FAILED], Status.FAILED)])
def test_a_backup_task_decides_the_outcome(after, status):
    messages = [("main", message) for message in (TASK_FAILED, BACKUP, *after)]
    assert outcomes(log(*begin("q"), *messages, end("q"))) == [("q", status)]


@pytest.mark.parametrize(("verb", "steps"), [("Compiling", 1), ("Executing", 3)])
def test_an_interrupted_statement_failed(verb, steps):
    interrupted = ("main", f"{verb} command(queryId=q) has been interrupted after 2.0 seconds")
    assert outcomes(log(*begin("q")[:steps], interrupted)) == [("q", Status.FAILED)]


def test_a_statement_that_is_refused_its_locks_failed():
    lines = log(*begin("q")[:2], ("main", "FAILED: Error in acquiring locks: timed out"))
    assert outcomes(lines) == [("q", Status.FAILED)]


def test_a_query_that_hive_runs_again_is_a_run_of_its_own():
    first, second = read(log(*begin("q"), ("main", TASK_FAILED), end("q"), *begin("q"), end("q")))
    assert (first.engine_run_id, second.engine_run_id, second.status) == ("q", "q", Status.SUCCEEDED)
    assert first.run_id != second.run_id


@pytest.mark.parametrize("start", ["Starting command", "Starting command(queryId=q)"])
@pytest.mark.parametrize(
    ("messages", "status"),
    [
        (["OK"], Status.SUCCEEDED),
        ([TASK_FAILED, BACKUP, "OK"], Status.SUCCEEDED),
        ([TASK_FAILED, "</PERFLOG method=Driver.execute>"], Status.FAILED),
        ([TASK_FAILED.replace("mr.MapredLocalTask", "DDLTask")], Status.FAILED),
    ],
)
def test_hive_1_ends_a_statement_with_ok_or_failed(start, messages, status):
    lines = log(*(("main", each) for each in (f"{start}: select\n1", *messages)), layout="hive 1")
    assert [(each.sql.text, each.status) for each in read(lines)] == [("select\n1", status)]


def test_a_hive_1_failure_is_final_once_the_log_has_moved_on():
    lines = log(("a", "Starting command: select 1"), ("a", TASK_FAILED)) + log(("b", "x"), time="10:01:00")
    assert outcomes(lines) == [("", Status.FAILED)]


def test_hive_1_reports_a_compile_failure_but_not_the_text_of_a_view():
    messages = ["Parsing command: select * from v", "Parsing command: select x from t", "FAILED: Semantic"]
    (found,) = read(log(*(("main", each) for each in messages), layout="hive 1"))
    assert (found.sql.text, found.status) == ("select * from v", Status.FAILED)


def test_in_hive_1_a_statement_has_the_session_of_the_thread_that_parsed_it():
    def run(sql, handler, worker):
        parse = [(handler, f"Parsing command: {sql}"), (handler, "Semantic Analysis Completed")]
        return [*parse, (worker, f"Starting command: {sql}"), (worker, "OK")]

    entries = run("use a", "h1", "w1") + run("use b", "h2", "w1") + run("select 1", "h1", "w2")
    first, other, second = (each.sql.session for each in read(log(*entries, layout="hive 1")))
    assert first == second != other


def test_the_session_is_the_id_in_the_name_of_the_compiling_thread():
    (found,) = read(log(*begin("q", thread=f"{SESSION} Handler-7", worker="Pool-2"), end("q", "Pool-2")))
    assert found.sql.session == SESSION


def test_a_new_connection_on_a_reused_thread_is_a_new_session():
    lines = log(*begin("a"), end("a"), *begin("b"), end("b"))
    lines += log(("main", "Client protocol version: V8"), *begin("c"), end("c"), time="10:05:00")
    first, second, third = (each.sql.session for each in read(lines))
    assert first == second != third


def test_partition_values_may_hold_commas():
    found = loaded(
        "insert into t partition (a='x, y=z', city, n) select 1",
        "Loading data to table d.t partition (a=x, y=z, city=null, n=null) from /t",
        "Loading partition {a=x, y=z, city=Paris, TX, n=1}",
    )
    whole = (("a", "x, y=z"), ("city", "Paris, TX"), ("n", "1"))
    assert found == Partitions((whole,), ("city", "n"), whole[:1], 1)


def test_a_static_value_may_be_the_word_null():
    found = loaded("insert into t partition (a='null')", "Loading data to table d.t partition (a=null) from /t")
    assert found == Partitions(((("a", "null"),),))


@pytest.mark.parametrize(
    ("messages", "count"),
    [
        ([], 0),
        ([TASK_FAILED], None),
        (["Loading partition {other=1}"], None),
        (["New loading path = /t/dt=1 withPartSpec {dt=1}"], 1),
        (["New loading path = /t/dt=1 with partSpec {dt=1}", "Loading partition {dt=1}"], 1),
    ],
)
def test_dynamic_partitions_are_counted_only_when_all_are_known(messages, count):
    assert loaded("insert", "Loading data to table d.t partition (dt=null) from /t", *messages).count == count


def test_a_parallel_task_loads_for_the_statement_that_names_its_table():
    entries = [
        *begin("a", "insert overwrite table `d`.`t` select 1", "w1"),
        *begin("b", "insert into u select * from d.t", "w2"),
        ("Thread-90", "Loading data to table d.t partition (dt=null) from /t"),
        ("Thread-90", "Loading partition {dt=1}"),
        end("a", "w1"),
        end("b", "w2"),
    ]
    writer, reader = read(log(*entries))
    assert (writer.writes[0].partitions.count, reader.writes) == (1, ())


def test_without_threads_a_partition_that_fits_two_loads_is_given_to_neither():
    entries = [*begin("a", "insert into t"), *begin("b", "insert into u")]
    entries += [("", f"Loading data to table d.{table} partition (dt=null) from /{table}") for table in "tu"]
    found = read(log(*entries, ("", "Loading partition {dt=1}"), end("a"), end("b"), layout="no thread"))
    assert [each.writes[0].partitions for each in found] == [Partitions(dynamic_keys=("dt",))] * 2


def test_a_log_that_begins_inside_a_statement_still_shows_its_write():
    (found,) = read(log(end("gone"), ("main", "Loading data to table d.t from /t"), end("q")))
    assert (found.run_id, found.sql, found.writes[0].lineage.target) == ("q", None, "d.t")


def test_the_hour_that_a_clock_change_repeats_is_told_apart():
    lines = log(*begin("q"), day="2026-10-25", time="02:50:00") + log(end("q"), day="2026-10-25", time="02:10:00")
    (found,) = read(lines, timezone=ZoneInfo("Europe/Berlin"))
    assert found.started_at == parse_time("2026-10-25T00:50:00.123Z")
    assert found.ended_at == parse_time("2026-10-25T01:10:00.123Z")


def test_a_statement_that_never_ends_is_given_up_after_a_day():
    lines = log(*begin("q")) + log(("main", "noise"), day="2026-03-02", time="09:00:00")
    assert errors(decode_with_any_cut(HiveServer2Log, lines)) == []
    facts = decode_with_any_cut(HiveServer2Log, lines + log(("main", "noise"), day="2026-03-03"))
    (failure,) = (fact for fact in facts if isinstance(fact, Failure))
    assert (failure.error, failure.where) == ("unfinished_statement", "file:1")
    assert "select 1" in failure.raw


def test_only_so_many_statements_stay_open():
    lines = log(*(entry for n in range(MAX_OPEN + 7) for entry in begin(f"q{n}")))
    assert errors(decode(HiveServer2Log, lines)) == ["unfinished_statement"] * 7


def test_sql_too_long_to_keep_is_a_failure_and_its_write_is_still_seen():
    sql = "insert into t values\n" + "1" * MAX_SQL_SIZE
    lines = log(*begin("q", sql), ("main", "Loading data to table d.t from /t"), end("q"))
    facts = decode(HiveServer2Log, lines)
    assert errors(facts) == ["statement_too_long"]
    assert [(each.sql, len(each.writes)) for each in observations(facts)] == [(None, 1)]


@pytest.mark.parametrize("layout", ["INFO 01 Mar 10:00:00 | {}", '{{"level":"INFO","message":"{}"}}', "INFO  : {}"])
def test_each_statement_in_an_unknown_layout_is_a_failure(layout):
    foreign = [layout.format(message) for _, message in (*begin("b"), end("b"), *begin("c"), end("c"))]
    facts = decode_with_any_cut(HiveServer2Log, log(*begin("a"), end("a")) + foreign)
    assert (len(observations(facts)), errors(facts)) == (1, ["unknown_layout"] * 2)


def test_a_long_run_of_other_entries_in_an_unknown_layout_is_a_failure():
    assert errors(decode(HiveServer2Log, ["INFO 10:00:00 something"] * 150)) == ["unknown_layout"]


def test_sql_may_quote_log_lines():
    sql = "select * from logs where\nline = '10:00:00 INFO Compiling command(queryId=x): y'"
    assert [each.sql.text for each in read(log(*begin("q", sql), end("q")))] == [sql]


def test_only_a_file_of_another_sort_is_rejected():
    for head in ("", "2026-03-01T10:0", "select 1\n" + log(("main", "OK"))[0]):
        assert rejection(HiveServer2Log, head) is None
    assert "layouts" in rejection(HiveServer2Log, "INFO 01 Mar 10:00:00 | OK\n")
    assert "no line" in rejection(HiveServer2Log, "query_id,sql\n1,select 1\n")


def test_the_capture_has_the_statements_and_partitions_of_the_truth(captures):
    capture = captures / "hive-2.3"
    everything = read((capture / "log/hive.log").read_text().splitlines())
    found = [each for each in everything if not each.sql.text.upper().startswith(("USE", "CREATE DATABASE"))]
    truth = json.loads((capture / "truth.json").read_text())["statements"]
    assert len({each.run_id for each in everything}) == 50
    for observation, statement in zip(found, truth, strict=True):
        assert (observation.status is Status.SUCCEEDED) == (statement["status"] == "success")
        named = {
            write.lineage.target: sorted(map(partition_name, write.partitions.named)) for write in observation.writes
        }
        assert set(named) <= set(statement["outputs"])
        assert {table: names for table, names in named.items() if names} == {
            table: sorted(names) for table, names in statement["partitions"].items() if names
        }
