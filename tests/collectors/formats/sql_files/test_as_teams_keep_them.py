"""Names that come from paths, callers and placeholders."""

import json

import pytest

from tests.support.site import Site, linemon, toml

COPY = "INSERT OVERWRITE TABLE ${target} SELECT id FROM ${source}"
QUERY = "SELECT id FROM raw.a"


@pytest.fixture
def repository(tmp_path):
    def make(files, **keys):
        for name, text in files.items():
            (tmp_path / "etl" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "etl" / name).write_text(text)
        return Site(tmp_path, {"name": "etl", "type": "sql", "path": "etl", **keys})

    return make


def upstreams(site):
    return {name: row["upstreams"] for name, row in site.collect().tables().items() if row["upstreams"]}


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("redshift", "INSERT INTO {{.out}}.t SELECT {{or .n 6}} {{if eq .x true}}, 1{{else}}, 2{{end}} FROM raw.a"),
        ("bigquery", "INSERT INTO `{out}.t` SELECT '{x}' FROM raw.a WHERE day = @day"),
        ("snowflake", "INSERT INTO {out}.t SELECT id FROM raw.a"),
        ("postgres", "INSERT INTO @out.t SELECT 'a@b.c', '{a}', '{{1,2},{3,4}}' FROM raw.a"),
        ("tsql", "INSERT INTO @out.t SELECT id FROM raw.a WHERE 1 = 1 {@v == 1} ? {AND a} {@v == 2} ? {AND b}"),
        ("postgres", "INSERT INTO %(out)s.t SELECT id % s FROM raw.a WHERE id = %s AND x LIKE '%s'"),
        ("postgres", "INSERT INTO {{ out | lower }}.t SELECT id FROM raw.a LIMIT {{ 10 if params.dev else 1000 }}"),
        ("spark", "INSERT INTO $out.t SELECT f.id FROM raw.a JOIN json.`${landing}` f"),
        ("spark", "WITH x (SELECT id FROM raw.a), y (SELECT id FROM x) INSERT INTO ${out}.t SELECT id FROM y"),
        ("databricks", "CREATE FLOW f AS INSERT INTO ONCE ${out}.t BY NAME SELECT id FROM raw.a"),
        (
            "snowflake",
            "CREATE TABLE &out.t AS SELECT * FROM raw.a; COPY INTO @~/x FROM raw.a; COPY INTO @s.b/x FROM raw.a",
        ),
    ],
)
def test_a_placeholder_takes_its_value_or_is_named_by_a_gap(repository, dialect, sql):
    site = repository({"a.sql": sql}, dialect=dialect).collect()
    (gap,) = [gap for gap in site.json("gaps") if gap["table"] == "*.t"]
    assert "out" in gap["fix"].partition(" a value")[0]
    assert site.json("failures") == []
    assert "raw.a" in upstreams(repository({}, dialect=dialect, vars={"out": "dw"}))["dw.t"]


def test_gaps_that_want_the_same_variables_are_one_cause_and_what_they_read_is_listed(repository):
    site = repository({f"{name}.sql": f"INSERT INTO ${{db}}.{name} {QUERY}" for name in "xyz"}).collect()
    assert len({gap["cause"] for gap in site.json("gaps")}) == 1 < len(site.json("gaps"))
    assert "raw.a" in site.tables()


def test_a_view_of_clickhouse_feeds_the_table_after_to(repository):
    site = repository({"a.sql": f"CREATE MATERIALIZED VIEW dw.mv TO dw.t AS {QUERY}"}, dialect="clickhouse")
    assert upstreams(site)["dw.t"] == ["raw.a"]


def test_a_write_that_fails_to_parse_is_uncovered(repository):
    site = repository({"a.sql": "DROP TABLE dw.t; CREATE TABLE dw.t AS SELECT CASE WHEN THEN FROM raw.a WHERE"})
    assert site.collect().tables()["dw.t"]["verdict"] == "uncovered"
    assert "a.sql:1 writes it, and could not be parsed" in site.json("gaps")[0]["detail"]


@pytest.mark.parametrize(
    ("name", "program"),
    [
        ("run.sh", "hive -f $HOME/etl/sql/job.sql --hivevar source=raw.a --hivevar target=dw.t"),
        ("run.sh", "spark-sql -d source=raw.a -d target=dw.t < sql/job.sql"),
        ("run.sh", "cat /opt/etl/sql/job.sql | hive -d source=raw.a -d target=dw.t"),
        ("dag.py", "HiveOperator(task_id='a', hql='sql/job.sql', params={'source': 'raw.a', 'target': 'dw.t'})"),
    ],
)
def test_a_file_takes_its_callers_variables(repository, name, program):
    site = repository({name: program, "sql/job.sql": COPY, "old/job.sql": "-- Nothing."})
    assert upstreams(site) == {"dw.t": ["raw.a"]}
    assert site.gaps() == set()


def test_a_file_follows_its_callers_as_they_change(repository):
    loop = "for t in %s; do bq query --destination_table=dw.$t < q.sql; done"
    site = repository({"run.sh": loop % "x y", "q.sql": QUERY}, dialect="bigquery")
    assert upstreams(site) == {"dw.x": ["raw.a"], "dw.y": ["raw.a"]}
    assert upstreams(repository({"run.sh": loop % "x zz"}, dialect="bigquery")).keys() == {"dw.x", "dw.zz"}
    (site.folder / "etl/run.sh").unlink()
    assert upstreams(site) == {}
    assert site.json("status")["blind_spots"][0]["example"] == "q.sql"


def test_a_callers_password_is_not_stored(repository):
    site = repository({"run.sh": "psql -v password=hunter2x -f job.sql", "job.sql": f"INSERT INTO dw.t {QUERY}"})
    assert b"hunter2x" not in site.collect().stored_bytes()


def test_nor_is_a_variable_that_only_the_file_shows_to_be_a_secret(repository):
    files = {"run.sh": "hive -d x=hunter2x -f job.sql", "job.sql": "CREATE USER u IDENTIFIED BY '${x}'"}
    assert b"hunter2x" not in repository(files).collect().stored_bytes()


@pytest.mark.parametrize(
    "program",
    [
        f"client.query('{QUERY}', job_config=bigquery.QueryJobConfig(destination='p.dw.t'))",
        f"c = bigquery.QueryJobConfig()\nc.destination = 'p.dw.t'\nclient.query('{QUERY}', job_config=c)",
        "BigQueryInsertJobOperator(configuration={'query': {'query': \"{% include 'q.sql' %}\", "
        "'destinationTable': {'projectId': 'p', 'datasetId': 'dw', 'tableId': 't'}}})",
        "BigQueryExecuteQueryOperator(sql='q.sql', destination_dataset_table='p:dw.t${{ ds_nodash }}')",
    ],
)
def test_a_bigquery_jobs_settings_name_its_target(repository, program):
    assert upstreams(repository({"job.py": program, "q.sql": QUERY}, dialect="bigquery")) == {"p.dw.t": ["raw.a"]}


@pytest.mark.parametrize("more", ["{'destination': 'paris'}", "destination='paris'"])
def test_any_other_destination_is_no_table(repository, more):
    assert upstreams(repository({"job.py": f"cursor.execute('{QUERY}', {more})"})) == {}


@pytest.mark.parametrize(("destination", "pattern"), [("table_ref", "*"), ("f'p.dw.{name}'", "p.dw.*")])
def test_a_destination_that_is_known_only_at_run_time_is_a_gap(repository, destination, pattern):
    site = repository({"job.py": f"client.query('{QUERY}', job_config=QueryJobConfig(destination={destination}))"})
    assert site.collect().gaps() == {(pattern, "dynamic_sql", "static")}


def test_loops_and_a_drivers_values_hide_no_sql(repository):
    loops = "".join(f"{' ' * at}for x{at} in {list(range(12))}:\n" for at in range(7)) + " " * 7 + "print(x1)\n"
    sql = f"execute_values(db, 'INSERT INTO raw.a VALUES %s', rows)\ndb.execute('INSERT INTO dw.t {QUERY}')"
    site = repository({"job.py": loops + sql}, dialect="postgres")
    assert upstreams(site) == {"dw.t": ["raw.a"]}
    assert site.json("failures") == []


def test_rules_give_targets_variables_and_dialects(repository):
    files = {
        "dw/x/query.sql": "CREATE TEMP FUNCTION f(x INT64) AS (x);\nSELECT f(id) FROM raw.a;\n",
        "pg/y.sql": "INSERT INTO :schema.:name SELECT id::int FROM raw.a",
        "twice.sql": QUERY,
        "usage.hql": f"-- Usage:\n--   hive -f usage.hql \\\n--     -d source=raw.a -d target=dw.u\n{COPY}",
        "old/z.sql": f"INSERT INTO dw.z {QUERY}",
    }
    rules = [
        {"match": "{dataset}/{table}/query.sql", "target": "{dataset}.{table}"},
        {"match": "pg/{name}.sql", "dialect": "postgres", "vars": {"schema": "dw"}},
        {"match": "twice.sql", "target": ["dw.one", "dw.two"]},
        {"match": "*.hql", "usage": True, "dialect": "hive"},
    ]
    site = repository(files, dialect="bigquery", ignore=["old/**"])
    with site.config.open("a") as config:
        config.writelines(
            "[[source.files]]\n" + "".join(f"{k} = {toml(v)}\n" for k, v in rule.items()) for rule in rules
        )
    assert upstreams(site) == {f"dw.{name}": ["raw.a"] for name in ("x", "y", "one", "two", "u")}


def test_a_rule_that_matches_no_file_is_named(repository):
    site = repository({"a.sql": QUERY})
    with site.config.open("a") as config:
        config.write('[[source.files]]\nmatch = "{table}/query.sql"\n')
    assert '"{table}/query.sql" matches no file' in site.run("collect").err
    assert "matches no file" in linemon("parse", site.folder / "etl", "--match", "x/{table}.sql").err


def test_parse_takes_a_rule(repository):
    file = repository({"dw/t.sql": QUERY}).folder / "etl/dw/t.sql"
    ran = linemon("parse", file, "--match", "{schema}/{table}.sql", "--target", "{schema}.{table}", "--json")
    assert json.loads(ran.out)[0]["tables"] == [["raw.a", "dw.t"]]


def test_what_cannot_be_followed_is_counted_and_shown(repository):
    site = repository({"a.sql": QUERY, "b.sql": QUERY, "job.py": "frame.write.saveAsTable('dw.t')"}).collect()
    shown = " ".join(site.run("status").out.split())
    assert "etl has 2 query files without a target, as at a.sql" in shown
    assert "etl has 1 DataFrame write, as at job.py:1" in shown
