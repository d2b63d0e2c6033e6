import pytest

from collectors.formats.sql_files.repository import Options
from collectors.model.facts import Basis, Observation, Skip, Sql
from collectors.model.format import NoState, Settings
from collectors.model.records import Record
from collectors.registry import load_format


def decode(path, text):
    return list(load_format("sql")(Settings("hive"), Options()).decode(Record(text, path), NoState()))


def test_a_sql_file_is_one_declared_script():
    text = "USE dw;\nINSERT INTO a SELECT * FROM {{ params.b }};\n"
    assert decode("etl/a.hql", text) == [Observation(raw=text, where="etl/a.hql", basis=Basis.DECLARED, sql=Sql(text))]


@pytest.mark.parametrize("text", ["", " \n;", "-- INSERT INTO a\n/* later */"])
def test_a_file_of_comments_is_skipped(text):
    assert decode("a.sql", text) == [Skip("file without SQL")]


def test_a_dbt_model_fails_and_points_to_the_dbt_type():
    (failure,) = decode("models/a.sql", "select *\nfrom {{ ref('b') }}")
    assert (failure.error, failure.where) == ("dbt_model", "models/a.sql:2")
    assert 'type = "dbt"' in failure.message


def test_a_script_without_a_suffix_is_known_by_its_first_line():
    (fact,) = decode("bin/nightly", "#!/usr/bin/env bash\r\nhive -e 'DROP TABLE a'\r\n")
    assert fact.sql.text == "DROP TABLE a"
