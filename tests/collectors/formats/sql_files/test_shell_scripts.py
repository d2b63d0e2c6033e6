import pytest
from hypothesis import given
from hypothesis import strategies as st

from collectors.formats.sql_files.repository import scripts_in
from collectors.model.facts import Skip


def scripts(source):
    return [fact.sql for fact in scripts_in("run.sh", source) if not isinstance(fact, Skip)]


FOUND = {
    "variables": ('DB=dw\nexport T="${DB}.a"\nhive -S -e "DROP TABLE ${T}_$1"', ["dw.a_${arg_1}"]),
    "statement in a variable": ('sql="\nDROP TABLE a"\nhive=/opt/bin/hive\n$hive -e "$sql"', ["a"]),
    "command in a variable": ('B="beeline -u x --silent=true"\n$B -e "DROP TABLE a"', ["a"]),
    "unknown program": ('${HIVE_BIN} -e "DROP TABLE a"; $HOME/bin/hive -e "DROP TABLE b"', ["a", "b"]),
    "single quotes": ("T=a\nhive -e 'DROP TABLE ${T}'", ["${T}"]),
    "escapes": ('hive \\\n -e "DROP TABLE \\`a\\`"', ["`a`"]),
    "command output": (
        'd=$(date -d "-1 day" +%F)\nhive -e "DROP TABLE a_${d}_`whoami`"',
        ["a_${d}_${whoami_output}"],
    ),
    "default": ('E=${E:-dev}\nhive -e "DROP TABLE $E.a"', ["${E}.a"]),
    "name by branch": ('if [ -n "$1" ]; then T=a; else T=b; fi\nhive -e "DROP TABLE $T"', ["${T}"]),
    "statement by branch": (
        'if x; then q="DROP TABLE a"; else q="DROP TABLE b"; fi\nhive -e "$q"',
        ["a", "b"],
    ),
    "case": (
        'case $1 in\n"a") hive -e "DROP TABLE a";;\nb|c) T=b\n hive -e "DROP TABLE $T"\n;;\nesac',
        ["a", "b"],
    ),
    "loop": ('for t in a b; do hive -e "DROP TABLE $t"; done', ["a", "b"]),
    "array": ('ts=(a b)\nfor t in "${ts[@]}"; do hive -e "DROP TABLE $t"; done', ["${t}"]),
    "function": ('run() {\n local q=$1\n hive -e "$q"\n}\nrun "DROP TABLE a"', ["a"]),
    "function that nothing calls": ('function f { hive -e "DROP TABLE $1"; }', ["${arg_1}"]),
    "here-document": ("T=a\npsql db <<-EOF >log 2>&1\n\tDROP TABLE $T\n\tEOF\necho it", ["a"]),
    "quoted here-document": ("T=a\nhive <<'EOF'\nDROP TABLE ${T}\nEOF", ["${T}"]),
    "captured here-document": ('q=$(cat <<EOF\nDROP TABLE a\nEOF\n)\nhive -e "$q"', ["a"]),
    "read": ("read -r -d '' q <<EOF\nDROP TABLE a\nEOF\nhive -e \"$q\"", ["a"]),
    "pipes": ('echo "DROP TABLE a" | psql\ncat <<EOF | hive\nDROP TABLE b\nEOF', ["a", "b"]),
    "substitution": ('n=$(psql -Atc "DROP TABLE a")', ["a"]),
    "launcher": ('sudo -u hive timeout 1h hive -e "DROP TABLE a" || exit 1', ["a"]),
    "remote": ("ssh edge \"hive -e 'DROP TABLE a'\"", ["a"]),
    "shifts": ('(( n = 1 << 28 ))\nm=$((n << 2))\nfor ((i=1; i<9; i<<=1)); do :; done\nhive -e "DROP TABLE a"', ["a"]),
    "case in a substitution": ('T=a\nx=$(case $1 in b) echo c;; esac)\nhive -e "DROP TABLE $T"', ["a"]),
    "argument behind a redirection": ('hive >log -e "DROP TABLE a"', ["a"]),
    "logged here-document": ("cd / && hive <<EOF 2>&1 | tee log\nDROP TABLE a\nEOF\n", ["a"]),
    "command in a here-document": ("hive <<EOF\nDROP TABLE a_`date`_$(id)\nEOF\n", ["a_${date_output}_${id_output}"]),
    "comments and messages": (
        "# it's hive -e 'DROP TABLE a'\necho hive -e 'DROP TABLE a'\nhive -f drop.sql",
        [],
    ),
}


@pytest.mark.parametrize("case", FOUND)
def test_sql_is_found_however_it_reaches_the_client(case):
    source, tables = FOUND[case]
    assert [sql.text.strip() for sql in scripts(source)] == [f"DROP TABLE {table}" for table in tables]


@pytest.mark.parametrize(
    ("command", "dialect", "catalog", "schema"),
    [
        ("hive --database dw -e", "hive", "", "dw"),
        ("spark-sql --master yarn -e", "spark", "", ""),
        ("beeline -u 'jdbc:hive2://h:10000/dw;ssl=true' -e", "hive", "", "dw"),
        ("trino --catalog=lake --schema dw_$ENV --execute", "trino", "lake", "dw_*"),
        ("psql -d shop -c", "postgres", "", ""),
        ("bq --project_id=p query --nouse_legacy_sql", "bigquery", "p", ""),
    ],
)
def test_the_dialect_and_defaults_follow_the_command(command, dialect, catalog, schema):
    (sql,) = scripts(f'\n\n{command} "DROP TABLE a"')
    assert (sql.dialect, sql.default_catalog, sql.default_schema, sql.line) == (dialect, catalog, schema, 3)


def test_variables_on_the_command_line_reach_the_sql(lineage_of):
    source = (
        "hive --hivevar db=dw --hiveconf src=ods.a_$1 --hivevar d=$2 "
        "-e 'INSERT INTO ${hivevar:db}.t_${d} SELECT x FROM ${hiveconf:src}'"
    )
    assert lineage_of(scripts_in("run.sh", source))["dw.t_*"].inputs == ("ods.a_*",)


def test_a_bigquery_destination_is_the_target(lineage_of):
    source = "bq query --destination_table 'p:d.t$20260101' 'SELECT x FROM p.d.s'"
    assert lineage_of(scripts_in("run.sh", source))["p.d.t"].inputs == ("p.d.s",)


def test_a_quote_left_open_is_a_failure_at_its_line():
    (failure,) = scripts_in("run.sh", 'cd /\nhive -e "INSERT INTO a SELECT 1\n')
    assert (failure.error, failure.where) == ("invalid_shell", "run.sh:2")


PIECES = [
    *"'\"`$(){};|&<>\\#\n =",
    "<<E",
    "\nE\n",
    "$(",
    "${",
    "if ",
    "fi",
    "for ",
    "done",
    "hive ",
    "-e ",
    "x",
    "$x",
]
PIECES += ["read ", "eval ", "function ", "export ", "printf ", "echo ", "DROP TABLE a"]


@given(st.lists(st.sampled_from(PIECES), max_size=25))
def test_any_text_ends_as_some_fact(pieces):
    assert list(scripts_in("run.sh", "# drop\n" + "".join(pieces)))
