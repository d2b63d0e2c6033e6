import csv
import html
import re

import pytest

from collectors.model.times import format_time, parse_time
from monitor.config import load_config
from monitor.queries import graph, lineage, reach
from monitor.service.backend import Backend
from tests.support.site import Site, capture_sources
from tests.support.world import at, log_row

HOSTILE = 'a"]-->x<script>#9;\\\x1b[31m&amp;[red]'


def copy(site, hours, target, *sources, **columns):
    rows = " UNION ALL ".join(f"SELECT id FROM {source}" for source in sources)
    site.log(hours, f"INSERT INTO {target} {rows}", **columns)


def edges(site, *arguments, key="tables"):
    return {tuple(edge) for edge in site.json("lineage", *arguments)[key]}


def ask(site, query, *arguments):
    with Backend(load_config(site.config), lambda: parse_time(site.now)) as backend, backend.view() as view:
        return query(view, *arguments)


@pytest.fixture
def chain(world):
    site = world("log")
    for hours, (target, source) in enumerate((("db.b", "db.a"), ("db.c", "db.b"), ("db.d", "db.c")), 1):
        copy(site, hours, target, source)
    return site.at(10).collect()


@pytest.fixture(params=["static", "log"])
def users(world, request):
    site = world(request.param)
    selects = ["id, email", "lower(email) AS contact", "concat(first_name, ' ', last_name) AS full_name"]
    for number, select in enumerate(selects + ["id"] * 7):
        sql = f"CREATE TABLE app.t{number} AS SELECT {select} FROM app.users"
        site.commit(f"t{number}.sql", sql)
        site.log(1, sql)
    return site.at(10).collect()


def test_the_impact_of_a_column_lists_only_the_tables_that_use_it(users):
    impact = users.json("lineage", "app.users", "--column", "email", "--down")
    assert impact["tables"] == [["app.users", "app.t0"], ["app.users", "app.t1"]]
    assert impact["columns"] == [["app.users.email", "app.t0.email"], ["app.users.email", "app.t1.contact"]]
    assert impact["blind_spots"] == []
    assert len(edges(users, "app.users", "--down")) == 10


def test_a_column_is_followed_through_an_expression_in_both_directions(users):
    assert edges(users, "app.users", "--column", "LAST_NAME", "--down", key="columns") == {
        ("app.users.last_name", "app.t2.full_name")
    }
    assert {source for source, _ in edges(users, "app.t2", "--column", "full_name", "--up", key="columns")} == {
        "app.users.first_name",
        "app.users.last_name",
    }


def test_a_column_that_only_filters_is_an_indirect_impact(world):
    site = world("log")
    site.log(1, "CREATE TABLE db.b AS SELECT id FROM db.a WHERE email LIKE '%@x'")
    impact = site.at(10).collect().json("lineage", "db.a", "--column", "email", "--down")
    assert (impact["tables"], impact["columns"]) == ([["db.a", "db.b"]], [])
    assert impact["indirect"] == [["db.a.email", "db.b"]]


def test_with_no_direction_it_walks_both_ways(chain):
    assert edges(chain, "db.b", "--up") == {("db.a", "db.b")}
    assert edges(chain, "db.b", "--down") == {("db.b", "db.c"), ("db.c", "db.d")}
    assert len(edges(chain, "db.b")) == 3


def test_a_depth_ends_the_walk_and_the_tree_says_that_there_is_more(chain):
    assert edges(chain, "db.a", "--down", "--depth", 2) == {("db.a", "db.b"), ("db.b", "db.c")}
    assert "db.c  [log]  (more beyond this depth)" in chain.run("lineage", "db.a", "--depth", 2).out


@pytest.mark.parametrize("column", [(), ("--column", "id")])
def test_a_cycle_ends(world, column):
    site = world("log")
    copy(site, 1, "db.a", "db.b")
    copy(site, 2, "db.b", "db.a")
    site.at(10).collect()
    assert edges(site, "db.a", "--down", *column) == {("db.a", "db.b"), ("db.b", "db.a")}
    assert site.run("lineage", "db.a", *column).out.count("(cycle)") == 2
    assert ask(site, reach.downstream_reach, ["db.a"]) == {"db.a": 1}


def test_each_edge_names_the_methods_that_vouch_for_it(world):
    site = world("static", "hook", "log")
    site.commit("t.sql", "INSERT INTO db.t SELECT id FROM db.a")
    copy(site, 1, "db.t", "db.a", "db.b")
    site.hook(1, ["db.a", "db.b"], ["db.t"])
    site.at(10).collect()

    def vouching(*column):
        return {edge["from"]: edge["methods"] for edge in site.json("lineage", "db.t", "--up", *column)["edges"]}

    assert vouching() == {"db.a": ["static", "hook", "log"], "db.b": ["hook", "log"]}
    assert vouching("--column", "id") == {"db.a.id": ["static", "log"], "db.b.id": ["log"]}


def test_a_hook_that_names_a_views_tables_vouches_for_the_view(world):
    site = world("hook", "log")
    site.log(1, "CREATE VIEW db.v AS SELECT id FROM db.a")
    copy(site, 2, "db.t", "db.v")
    site.hook(2, ["db.a"], ["db.t"])
    (edge,) = ask(site.at(10).collect(), lineage.neighbours, "db.t", None, "up")
    assert (edge.source.table, edge.methods) == ("db.v", ("hook", "log"))


@pytest.fixture
def edited(world):
    site = world("log")
    for day in range(20):
        copy(site, 24 * day + 1, "db.t", "db.old" if day < 10 else "db.new")
    return site.at(24 * 20).collect()


def test_a_past_time_gives_the_lineage_of_then(edited):
    assert edges(edited, "db.t", "--up") == {("db.new", "db.t")}
    assert edges(edited, "db.t", "--up", "--at", at(100)) == {("db.old", "db.t")}
    assert edges(edited, "db.old", "--down") == set()
    assert edges(edited, "db.old", "--down", "--column", "id", "--at", "15d") == {("db.old", "db.t")}


def test_it_shows_what_changed_between_two_times(edited):
    changes = edited.json("lineage", "db.t", "--since", at(100))["changes"]
    assert (changes["added"], changes["removed"]) == ([["db.new", "db.t"]], [["db.old", "db.t"]])
    assert "- db.old -> db.t" in edited.run("lineage", "db.t", "--since", at(100)).out
    assert "No change" in edited.run("lineage", "db.t", "--since", at(50), "--at", at(100)).out


def test_versions_are_the_stretches_of_equal_lineage(edited):
    new, old = ask(edited, lineage.versions, "db.t")
    assert (new.runs, new.added, new.removed) == (10, ("db.new",), ("db.old",))
    assert (old.runs, old.upstreams, old.added) == (10, ("db.old",), ())


def test_before_a_rename_a_table_has_its_old_name(world):
    site = world("log")
    copy(site, 1, "db.old", "db.a")
    copy(site, 2, "db.t", "db.old")
    site.log(20, "ALTER TABLE db.old RENAME TO db.new")
    site.at(30).collect()
    assert edges(site, "db.a", "--down") == {("db.a", "db.new"), ("db.new", "db.t")}
    assert site.json("lineage", "db.old")["table"] == "db.new"
    then = {("db.a", "db.old"), ("db.old", "db.t")}
    assert edges(site, "db.t", "--up", "--at", at(10)) == then
    assert edges(site, "db.a", "--down", "--at", at(10)) == then


def test_a_table_without_lineage_on_the_way_is_a_blind_spot(world):
    site = world("log", "inventory")
    for name in ("db.mystery", "db.t", "db.elsewhere"):
        site.create(name)
    site.write("db.mystery", 1)
    site.write("db.elsewhere", 1)
    copy(site, 2, "db.t", "db.mystery")
    assert site.at(10).collect().json("lineage", "db.t", "--up")["blind_spots"] == ["db.mystery"]


def test_a_reader_with_unknown_columns_is_a_blind_spot_of_a_columns_impact(world):
    site = world("log", "hook")
    site.log(1, "CREATE TABLE db.b AS SELECT email FROM db.a")
    site.hook(1, ["db.a"], ["db.b"])
    site.hook(3, ["db.a"], ["db.opaque"], job="other")
    impact = site.at(3.01).collect().json("lineage", "db.a", "--column", "email", "--down")
    assert (impact["tables"], impact["blind_spots"]) == ([["db.a", "db.b"]], ["db.opaque"])


def test_sql_in_git_that_has_not_run_is_a_blind_spot_of_the_impact(world):
    site = world("static", "log")
    copy(site, 1, "db.b", "db.a")
    site.commit("b.sql", "INSERT INTO db.b SELECT id FROM db.a; INSERT INTO db.yearly SELECT id FROM db.a")
    assert site.at(10).collect().json("lineage", "db.a", "--down")["blind_spots"] == ["db.yearly"]


def test_impact_lists_readers_and_export_paths(world):
    site = world("log")
    site.log(1, "CREATE TABLE db.b AS SELECT id, email, dt FROM db.a")
    site.log(2, "INSERT OVERWRITE DIRECTORY '/exports/b' SELECT email FROM db.b")
    for hours in (3, 4):
        site.log(hours, "SELECT email FROM db.b WHERE dt = '2026-03-02'", user="ana")
    site.log(5, "SELECT id FROM db.b", user="bo")
    impact = site.at(10).collect().json("lineage", "db.a", "--down")
    assert (impact["tables"], impact["exports"]) == ([["db.a", "db.b"]], [["db.b", "/exports/b"]])
    assert [(one["user"], one["at"], one["count"], one["sql"]) for one in impact["readers"]] == [
        ("bo", "2026-03-02T05:00:00Z", 1, "SELECT id FROM db.b"),
        ("ana", "2026-03-02T04:00:00Z", 2, "SELECT email FROM db.b WHERE dt = '2026-03-02'"),
    ]
    assert [one["user"] for one in site.json("lineage", "db.a", "--column", "email")["readers"]] == ["ana"]


def test_a_readers_partitions_come_from_the_source_that_names_them(world):
    site = world("log", "hook")
    site.log(1, "SELECT id FROM db.a", user="ana")
    condition = {"type": "partition", "partitions": [{"dimensions": {"dt": "2026-03-01"}}]}
    read = {"namespace": "hive://m", "name": "db.a", "inputFacets": {"subset": {"inputCondition": condition}}}
    site.hook(1, [read], [])
    (reader,) = site.at(10).collect().json("lineage", "db.a")["readers"]
    assert (reader["user"], reader["partitions"], reader["sources"]) == ("ana", ["dt=2026-03-01"], ["hook", "log"])


def test_a_readers_sql_is_found_in_a_csv_row(world):
    site = world("log", log={"path": "log.csv"})
    row = log_row(1, "SELECT id,\n email FROM db.a")
    with (site.folder / "log.csv").open("w", newline="") as file:
        csv.writer(file).writerows([row.keys(), row.values()])
    assert [one["sql"] for one in site.at(10).collect().json("lineage", "db.a")["readers"]] == [row["sql"]]


def test_reach_counts_tables_once_and_stops_at_its_limit(world, monkeypatch):
    site = world("log")
    for target, sources in {"db.b": ["db.a"], "db.c": ["db.a"], "db.d": ["db.b", "db.c"]}.items():
        copy(site, 1, target, *sources)
    site.log(2, "INSERT OVERWRITE DIRECTORY '/exports/d' SELECT id FROM db.d")
    site.at(10).collect()
    names = ["db.a", "db.b", "db.d", "db.unheard_of"]
    assert ask(site, reach.downstream_reach, names) == dict(zip(names, (3, 1, 0, 0), strict=True))
    monkeypatch.setattr(reach, "REACH_LIMIT", 2)
    assert ask(site, reach.downstream_reach, ["db.a"]) == {"db.a": 2}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["app.user"], "did you mean app.users"),
        (["app.users", "--column", "emial"], "did you mean email"),
        (["app.t0", "--column", "zzz"], "it has id, email"),
        (["app.users", "--at", "yesterday"], '--at: "yesterday"'),
        (["app.users", "--at", "2d", "--since", "1d"], "--since must be earlier"),
    ],
)
def test_bad_input_says_what_would_do(users, arguments, said):
    ran = users.run("lineage", *arguments)
    assert ran.status == 2
    assert said in ran.err


def test_a_hostile_name_stays_text_in_every_shape(world):
    site = world("log")
    copy(site, 1, "db.t", f"db.`{HOSTILE}`")
    site.at(10).collect()
    shown = "db." + HOSTILE.replace("\x1b", "\\x1b")
    tree, mermaid, dot = (site.run("lineage", "db.t", "--format", shape).out for shape in ("tree", "mermaid", "dot"))
    assert shown in tree
    (label,) = re.findall(r'n1\["([^"<>\[\]&]*)"\]', mermaid)
    assert re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) == shown
    (label,) = re.findall(r'n1 \[label="((?:[^"\\]|\\.)*)"\];', dot)
    assert html.unescape(re.sub(r"\\(.)", r"\1", label)) == shown


def test_judging_the_present_as_a_past_time_gives_the_stored_lineage(captures, tmp_path):
    capture = min(captures.glob("hive*"))
    site = Site(tmp_path, *capture_sources(capture, tmp_path).values()).collect()
    roots = [name for name, row in site.tables().items() if row["verdict"] == "root"]
    stored = [site.json("lineage", name)["edges"] for name in roots]
    assert any(stored)
    # Only a result that was judged later is judged again.
    then, site.now = site.now, format_time(parse_time(site.now) + 1000)
    site.config.write_text('exclude = ["none.*"]\n' + site.config.read_text())
    site.collect()
    assert [site.json("lineage", name, "--at", then)["edges"] for name in roots] == stored


def test_a_past_time_judges_only_the_tables_that_have_changed_since(world, monkeypatch):
    w = world("log")
    w.log(1, "INSERT INTO dw.resting SELECT id FROM ods.x"), w.log(1, "INSERT INTO dw.busy SELECT id FROM ods.x")
    w.at(5).collect().log(7, "INSERT INTO dw.busy SELECT id FROM ods.y")
    w.at(10).collect()
    judged, assess = set(), graph.assess
    monkeypatch.setattr(graph, "assess", lambda facts, *rest: judged.add(facts.name) or assess(facts, *rest))
    feeds = w.run("export", "openlineage", "--at", at(6)).out
    assert "dw.busy" in judged and "dw.resting" not in judged
    assert "dw.resting" in feeds and "ods.y" not in feeds


def test_a_readers_sql_is_the_query_and_no_other_field(tmp_path):
    (tmp_path / "log.csv").write_text(
        "end_time,user,sql,description\n"
        f"{at(1)},etl,insert into dw.sales select id from ods.sales,\n"
        f"{at(2)},analyst,select id from dw.sales,From the finance dashboard every morning\n"
    )
    site = Site(tmp_path, {"name": "log", "type": "query-log", "path": "log.csv"})
    site.now = at(3)
    readers = site.collect().json("lineage", "dw.sales", "--down")["readers"]
    assert [reader["sql"] for reader in readers] == ["select id from dw.sales"]
