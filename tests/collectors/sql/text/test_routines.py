import pytest

from collectors.formats.query_log.log import Options, QueryLog
from collectors.interpret import Interpreter, SqlMemory
from collectors.model.facts import Inventory, Observation, Sql
from collectors.model.format import Settings
from collectors.sql import dialects
from collectors.sql.engine import SqlEngine

WRITE = "INSERT INTO dw.a SELECT id FROM ods.s"
AFTER = "INSERT INTO dw.after SELECT id FROM ods.s"
BODY = f"BEGIN {WRITE}; IF x THEN {WRITE}; END IF; SELECT CASE WHEN a THEN 1 END; END"
DEFINITIONS = [
    ("bigquery", f"# release 42\nCREATE OR REPLACE PROCEDURE dw.p() {BODY}"),
    ("snowflake", f"// release 42\nCREATE TASK t SCHEDULE = '1 minute' AS {WRITE}"),
    ("snowflake", f"DEFINE TASK t AS {WRITE}"),
    ("snowflake", f"ALTER TASK t MODIFY AS {WRITE}"),
    ("snowflake", f"CREATE PROCEDURE p() RETURNS INT AS DECLARE n INT; m INT; {BODY}"),
    ("snowflake", "CREATE PROCEDURE p() RETURNS INT LANGUAGE JAVASCRIPT AS $$ if (begin) { return 1; } $$"),
    ("postgres", f"/* a /* nested */ comment */ CREATE FUNCTION f() RETURNS void AS $$ {BODY} $$ LANGUAGE plpgsql"),
    ("databricks", f"CREATE /* hourly */ FLOW f AS {WRITE}"),
    ("hive", f"CREATE SCHEDULED QUERY q CRON '0 0 * * * ? *' AS {WRITE}"),
    ("mysql", f"CREATE DEFINER=`etl`@`%` TRIGGER t AFTER INSERT ON s FOR EACH ROW {BODY}"),
]


def interpreter(dialect):
    return Interpreter(QueryLog(Settings(dialect), Options()), SqlEngine(0))


def logged(dialect, sql):
    return interpreter(dialect).read(Observation(raw="", where="", sql=sql), SqlMemory(), lambda _: None)


def written(dialect, text):
    found = logged(dialect, Sql(text))
    assert found.failed == ()
    return {claim.lineage.target for claim in found.claims}


@pytest.mark.parametrize(("dialect", "definition"), DEFINITIONS)
def test_in_a_log_a_definition_is_no_write_and_hides_none_around_it(dialect, definition):
    assert written(dialect, definition) == set()
    assert written(dialect, f"SELECT 1; {definition};\n{AFTER}") == {"dw.after"}


def test_a_routine_that_the_same_record_calls_has_run():
    assert written("bigquery", f"CREATE PROCEDURE dw.p() {BODY}; CALL dw.p()") == {"dw.a"}


@pytest.mark.parametrize("dialect", dialects.names())
def test_an_inventorys_view_has_its_upstreams_in_every_dialect(dialect):
    view = Inventory(name="dw.v", columns=("id",), is_view=True)
    (claim,) = logged(dialect, interpreter(dialect).as_create_view(view, Sql("SELECT id FROM dw.orders"))).claims
    assert (claim.lineage.target, claim.lineage.inputs) == ("dw.v", ("dw.orders",))
