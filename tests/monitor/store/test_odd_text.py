"""Text that one database would take, sort or match otherwise than the other."""

import os
from random import Random

import pytest
from sqlalchemy import UniqueConstraint

from monitor.model.text import MOST_KEY_BYTES, shortened
from monitor.store.migrations import whole_metadata
from monitor.store.schema.texts import ShortText, Text
from tests.support.world import event

# Random, as PostgreSQL would compress a repeated letter until it fits.
LONG = "x" + Random(1).randbytes(5000).hex()
ODD = pytest.mark.parametrize("odd", [LONG, "销" * 500 + LONG, "a\0b"], ids=["long", "long Chinese", "NUL"])


def test_every_text_column_takes_any_string_and_every_index_row_fits():
    for table in whole_metadata().tables.values():
        texts = [column for column in table.c if str(column.type) == "TEXT"]
        assert all(isinstance(column.type, Text) for column in texts), table
        unique = (one for one in table.constraints if isinstance(one, UniqueConstraint))
        for index in (table.primary_key, *table.indexes, *unique):
            indexed = [column.type for column in index.columns if isinstance(column.type, Text)]
            assert len(indexed) <= 2, index
            assert all(isinstance(kind, ShortText) for kind in indexed), index


def test_shortened_texts_stay_apart_and_are_not_shortened_again():
    one, other = (shortened(f"{LONG}{middle}{LONG}") for middle in "ab")
    assert one != other
    assert len(one.encode()) <= MOST_KEY_BYTES
    assert shortened(one) == one


@ODD
def test_an_odd_name_is_one_table_to_every_method(world, odd):
    w = world("static", "hook", "log", "inventory")
    name = f"{odd}.{odd}_20260302"
    sql = f"INSERT INTO `{odd}`.`{odd}_20260302` PARTITION (p = '{odd}') SELECT id FROM ods.a"
    w.create(name, keys=["p"])
    w.commit("a.sql", sql)
    w.log(1, sql, user=odd)
    w.hook(1, ["ods.a"], [name], job=odd, producer=odd)
    w.hook(1, ["ods.b"], [f"/data/{odd}"], job="out")
    w.hook(2, [f"/data/{odd}"], ["dw.from_path"], job="in")
    w.at(3).collect().collect("--reread")
    assert w.json("failures") == []
    table = w.table(name)
    assert (table["table"], sorted(table["methods"])) == (shortened(name), ["hook", "log", "static"])
    assert table["upstreams"] == ["ods.a"]
    assert w.upstreams("dw.from_path") == ["ods.b"]


@ODD
def test_a_producer_with_an_odd_name_is_missed_when_it_stops(world, odd):
    w = world("hook", "log")
    for hour in range(12):
        for table, producer in (("dw.a", "steady"), ("dw.b", odd)):
            w.log(hour, f"INSERT INTO {table} SELECT id FROM ods.a")
            if hour < 8 or producer == "steady":
                w.hook(hour, ["ods.a"], [table], job=table, producer=producer)
    (alert,) = w.at(11.5).collect().json("alerts")
    assert (alert["kind"], alert["producer"]) == ("lineage_stopped", shortened(odd))


@pytest.mark.parametrize(
    "folder",
    ["/".join(LONG[at : at + 200] for at in range(0, 3200, 200)), os.fsdecode(b"caf\xe9")],
    ids=["long", "Latin-1"],
)
def test_a_file_with_an_odd_path_is_read_once_and_kept_on_a_reread(world, folder):
    w = world("static", "hook", hook={"path": "events"})
    for top in ("sql", "events"):
        (w.folder / top / folder).mkdir(parents=True)
    w.commit(f"{folder}/a.sql", "INSERT INTO dw.a SELECT id FROM ods.a; INSERT INTO FROM")
    w.append(f"events/{folder}/a.jsonl", event(1, ["ods.a"], ["dw.a"]))
    w.at(2).collect()
    assert [line.split()[1] for line in w.run("collect").out.splitlines()[1:]] == ["0", "0"]
    assert sorted(w.collect("--reread").table("dw.a")["methods"]) == ["hook", "static"]
    assert [failure["count"] for failure in w.json("failures")] == [1]
    (w.folder / "sql" / folder / "a.sql").unlink()
    assert w.collect().json("failures") == []


@ODD
def test_an_odd_reason_to_skip_or_fail_is_counted(world, odd):
    w = world("hook", "log")
    w.append("events.jsonl", event(1, [], ["dw.a"], kind=odd))
    w.log(1, f"INSERT INTO dw.a SELECT {odd} {odd} {odd} FROM")
    w.log(1, "SELECT 1", status=odd)
    sources = w.at(2).collect().json("status")["sources"]
    assert [source["records"] + sum(source["skipped"].values()) for source in sources] == [1, 2]


def test_names_sort_by_their_bytes(world):
    w = world("log", "inventory")
    names = ["db.a_z", "db.ab", "db.a1", "db_x.a", "db.é", "db.z", "dba.a"]
    for name in names:
        w.create(name)
        w.write(name, 1)
    w.at(5).collect()
    assert list(w.tables()) == [gap["table"] for gap in w.json("gaps")] == sorted(names)


@pytest.mark.parametrize("odd", ["\0", os.fsdecode(b"\xff"), "%", "\\", "!", LONG * 10], ids=lambda odd: ascii(odd[:3]))
def test_odd_text_on_the_command_line_is_only_text(world, odd):
    w = world("log", "inventory")
    w.create("dw.a"), w.write("dw.a", 1)
    w.at(5).collect()
    assert w.tables(odd) == {}
    assert w.run("table", odd).status == 2
    assert w.run("gaps", "accept", "dw.a", "--reason", odd, "--until", "1d").status == 0
    assert w.gaps() == set()


@pytest.mark.parametrize("number", [2**31, 2**63 // 1000 + 1, 2**63, 10**30])
def test_a_number_beyond_a_columns_range_blocks_nothing(world, number):
    w = world("hook", "inventory")
    for name in ("dw.a", "dw.odd"):
        w.create(name), w.write(name, 1)
    w.at(2).collect()
    w.touch("dw.odd", 3, transient_lastDdlTime=number, totalSize=number, numRows=number)
    w.write("dw.a", 3)
    w.hook(3, ["ods.a"], ["dw.a"])
    assert w.at(5).collect().verdict("dw.a") != "uncovered"
    assert w.run("alerts", "ack", number).status == w.run("alerts", "silence", number).status == 2
    assert w.run("alerts", "silence", "hook", "--for", f"{number}d").status == 2
    assert w.run("lineage", "dw.a", "--depth", number).status == 0
    assert w.run("status").status == w.run("alerts").status == 0
