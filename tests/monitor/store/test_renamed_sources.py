"""A source that is renamed in the config keeps what it has stored."""

import pytest

from tests.support.world import SOURCES


@pytest.fixture
def w(world):
    """The hook's first event is gone from its file, so only the store has it."""
    w = world("hook", "log")
    w.hook(1, ["ods.x"], ["dw.a"])
    w.log(1, "INSERT INTO dw.a SELECT id FROM ods.x")
    w.at(2).collect()
    (w.folder / "events.jsonl").write_text("")
    return w


def records(w):
    return {source["name"]: source["records"] for source in w.json("status")["sources"]}


@pytest.mark.parametrize("reads_first", [False, True])
def test_a_renamed_source_keeps_its_runs(w, reads_first):
    w.configure(SOURCES["hook"] | {"name": "spark"}, SOURCES["log"] | {"name": "queries"})
    if reads_first:
        w.json("status")
    w.at(3).collect()
    assert (records(w), w.gaps()) == ({"spark": 1, "queries": 1}, set())
    assert w.table("dw.a")["methods"]["hook"]["runs"] == 1


@pytest.mark.parametrize("change", [{"path": "other.jsonl"}, {"engine": "flink"}, {"warehouse": "lake"}])
def test_another_source_in_its_place_starts_afresh(w, change):
    (w.folder / "other.jsonl").touch()
    w.configure(SOURCES["hook"] | {"name": "other"} | change, SOURCES["log"])
    assert records(w.at(3).collect())["other"] == 0
    w.configure(SOURCES["hook"], SOURCES["log"])
    assert records(w.at(4).collect())["hook"] == 1


@pytest.mark.parametrize("names", [("hook", "twin"), ("one", "two")])
def test_a_twin_takes_nothing_over(w, names):
    w.configure(*(SOURCES["hook"] | {"name": name} for name in names))
    assert records(w.at(3).collect()) == {name: int(name == "hook") for name in names}
