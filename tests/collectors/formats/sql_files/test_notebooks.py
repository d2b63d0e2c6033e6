import pytest

from collectors.formats.sql_files.repository import scripts_in
from collectors.model.facts import Failure, Skip

SQL_NOTEBOOK = """-- Databricks notebook source
-- MAGIC %md
-- MAGIC Don't INSERT INTO prose SELECT a FROM nowhere

-- COMMAND ----------

-- DBTITLE 1,Start afresh
DROP TABLE IF EXISTS dw.t

-- COMMAND ----------

CREATE TEMP VIEW recent AS SELECT a FROM ods.s

-- COMMAND ----------

-- MAGIC %python
-- MAGIC if True:
-- MAGIC     spark.sql("INSERT INTO dw.u SELECT a FROM recent")

-- COMMAND ----------

CREATE TABLE dw.t AS SELECT a FROM recent
"""

PYTHON_NOTEBOOK = """# Databricks notebook source
# MAGIC %pip install holidays

# COMMAND ----------

!ls
spark.table("ods.s").createOrReplaceTempView("recent")

# COMMAND ----------

# DBTITLE 1,Fill
# MAGIC %sql CREATE TABLE dw.t AS
# MAGIC SELECT a FROM recent

# COMMAND ----------

spark.sql("INSERT INTO dw.u SELECT a FROM recent")
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("path", "text"), [("n.sql", SQL_NOTEBOOK), ("n.py", PYTHON_NOTEBOOK)])
def test_cells_of_both_languages_share_one_session(lineage_of, path, text, newline):
    found = lineage_of(scripts_in(path, text.replace("\n", newline)))
    assert {name: own.inputs for name, own in found.items() if not own.temporary} == {
        "dw.t": ("ods.s",),
        "dw.u": ("ods.s",),
    }


def test_each_script_keeps_its_line_in_the_file():
    def line_of_last_select(sql):
        return sql.line + sql.text[: sql.text.rindex("SELECT")].count("\n")

    assert [line_of_last_select(fact.sql) for fact in scripts_in("n.py", PYTHON_NOTEBOOK)] == [7, 13, 17]


def test_a_notebook_of_prose_is_skipped():
    assert list(scripts_in("n.sql", SQL_NOTEBOOK.partition("-- COMMAND")[0])) == [Skip("file without SQL")]


def test_a_broken_python_cell_is_a_failure_at_its_line():
    (failure,) = scripts_in("n.sql", SQL_NOTEBOOK.replace("if True:", "if True"))
    assert isinstance(failure, Failure)
    assert (failure.error, failure.where) == ("invalid_python", "n.sql:17")
