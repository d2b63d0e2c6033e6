import json
import subprocess

import pytest

from tests.support.world import World

USERS = "CREATE TABLE dw.users AS SELECT id, name, email FROM ods.users"
FILES = {
    "users.sql": USERS,
    "contacts.sql": "CREATE TABLE mart.contacts AS SELECT id, lower(email) AS address FROM dw.users",
    "reachable.sql": "INSERT INTO mart.reachable SELECT name FROM dw.users u JOIN ods.orders o ON u.id = o.user_id "
    "WHERE email IS NOT NULL",
    "names.sql": "CREATE VIEW mart.names AS SELECT name FROM dw.users",
    "mailing.sql": "CREATE TABLE mart.mailing AS SELECT address FROM mart.contacts",
}
EMAIL_USERS = ["ads.leads", "mart.contacts", "mart.reachable"]


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path, "static", "log", "inventory", owners={"ads.*": "growth"}).at(5)
    world.create("ods.users", ["id", "name", "email", "city"])
    world.create("ods.orders", ["user_id"])
    world.create("dw.users", ["id", "name", "email"])
    for name in ("ads.leads", "ads.ids"):
        world.create(name)
    world.log(1, "INSERT INTO ads.leads SELECT email FROM dw.users")
    world.log(1, "INSERT INTO ads.ids SELECT id FROM dw.users")
    world.log(2, "SELECT email FROM dw.users", user="analyst")
    for name, sql in FILES.items():
        world.commit(name, sql)
    for command in ("init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -q -m base"):
        subprocess.run(["git", *command.split()], cwd=tmp_path / "sql", check=True)
    return world.collect()


def review(world, **files):
    for name, sql in files.items():
        world.commit(f"{name}.sql", sql)
    before = world.stored_bytes()
    ran = world.run("review", "--base", "HEAD", "--json")
    assert world.stored_bytes() == before
    found = json.loads(ran.out)
    assert ran.status == bool(found["breaks"] or found["unknown"])
    return found


@pytest.mark.parametrize(
    ("name", "sql", "line"),
    [
        ("users", USERS.replace(", email", ""), 1),
        ("users", USERS.replace("email", "email AS mail"), 1),
        ("migration", "-- Privacy.\nALTER TABLE dw.users DROP COLUMN email", 2),
        ("migration", "ALTER TABLE dw.users DROP COLUMNS (age, email)", 1),
        ("migration", "ALTER TABLE dw.users DROP COLUMN age, DROP COLUMN IF EXISTS email", 1),
        ("migration", "ALTER TABLE dw.users RENAME COLUMN email TO mail", 1),
    ],
)
def test_losing_a_column_names_exactly_its_users(world, name, sql, line):
    found = review(world, **{name: sql})
    (one,) = found["breaks"]
    assert (one["name"], one["used_by"], one["file"], one["line"]) == (
        "dw.users.email",
        EMAIL_USERS,
        f"{name}.sql",
        line,
    )
    assert (one["downstream"], one["readers"]) == (["mart.mailing"], ["analyst"])
    assert "growth" in one["owners"]
    assert found["unknown"] == []


def test_a_user_that_is_mended_in_the_same_change_is_not_named(world):
    found = review(
        world, users=USERS.replace(", email", ""), reachable="INSERT INTO mart.reachable SELECT name FROM dw.users"
    )
    assert found["breaks"][0]["used_by"] == ["ads.leads", "mart.contacts"]
    assert found["removed"] == [
        {"upstream": "ods.orders", "table": "mart.reachable", "file": "reachable.sql", "line": 1}
    ]


@pytest.mark.parametrize(
    "change",
    [{"users": USERS.replace("email", "email, city")}, {"more": "ALTER TABLE dw.users ADD COLUMN city STRING"}],
)
def test_adding_a_column_and_using_it_passes(world, change):
    found = review(world, cities="CREATE TABLE mart.cities AS SELECT city FROM dw.users", **change)
    assert (found["breaks"], found["unknown"]) == ([], [])
    assert [(edge["upstream"], edge["table"]) for edge in found["added"]] == [("dw.users", "mart.cities")]


def test_a_table_that_goes_breaks_its_readers_and_one_that_is_rebuilt_or_moved_does_not(world):
    (world.folder / "sql/contacts.sql").unlink()
    (world.folder / "sql/users.sql").unlink()
    found = review(world, moved=f"DROP TABLE IF EXISTS dw.users;\n{USERS}")
    assert [(one["name"], one["used_by"]) for one in found["breaks"]] == [("mart.contacts", ["mart.mailing"])]


def test_misspelt_names_are_unknown(world):
    sql = "INSERT INTO mart.a SELECT emial FROM dw.users;\nINSERT INTO mart.b SELECT id FROM ods.usres"
    assert review(world, new=sql)["unknown"] == [
        {"name": "dw.users.emial", "kind": "column", "file": "new.sql", "line": 1},
        {"name": "ods.usres", "kind": "table", "file": "new.sql", "line": 2},
    ]


def test_what_cannot_be_read_is_a_blind_spot_and_names_stay_text_in_markdown(world):
    found = review(world, **{"@team <b>": "INSERT INTO ${target} SELECT id FROM dw.users"})
    assert [spot["why"] for spot in found["blind_spots"]] == ["a name is known only at run time: set target"]
    assert "- `@team <b>.sql:1`" in world.run("review", "--base", "HEAD", "--format", "md").out


@pytest.mark.parametrize("database", [None, "mart"])
def test_a_dbt_exposure_is_named(world, database):
    node = {"resource_type": "source", "name": "contacts", "database": database, "schema": "mart"}
    manifest = {
        "metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json", "adapter_type": "spark"},
        "nodes": {},
        "sources": {"source.p.mart.contacts": node},
        "exposures": {"exposure.p.crm": {"name": "crm", "depends_on": {"nodes": ["source.p.mart.contacts"]}}},
    }
    world.commit("manifest.json", json.dumps(manifest))
    with world.config.open("a") as config:
        config.write('[[source]]\nname = "dbt"\ntype = "dbt"\npath = "sql"\n')
    world.collect()
    assert review(world, users=USERS.replace(", email", ""))["breaks"][0]["exposures"] == ["crm"]


def test_a_ref_that_does_not_exist_is_named(world):
    ran = world.run("review", "--base", "origin/nowhere")
    assert ran.status == 2
    assert '"origin/nowhere" is no commit' in ran.err
