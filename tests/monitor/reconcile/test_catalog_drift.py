"""`catalog_drift` opens when a catalog is truly behind, and a catalog is never taken for a method."""

import pytest

from monitor.config import load_config
from monitor.service.backend import Backend
from tests.support.catalogs import urn
from tests.support.site import toml

COPY = "INSERT OVERWRITE TABLE dw.t SELECT id FROM ods.a"
JOIN = "INSERT OVERWRITE TABLE dw.t SELECT a.id FROM ods.a a JOIN ods.b b ON a.id = b.id"
WEEK = 7 * 24


def with_catalog(w, server, **keys):
    source = {"name": server.type, "type": server.type, "url": server.url, "settle": "1h"} | keys
    with w.config.open("a") as config:
        config.write("[[source]]\n" + "".join(f"{key} = {toml(value)}\n" for key, value in source.items()))
    return w


def drift(w):
    """Each table's detail, without its time and source."""
    gaps = [gap for gap in w.json("gaps") if gap["kind"] == "catalog_drift"]
    return {gap["table"]: gap["detail"].split(" ", 5)[5] for gap in gaps}


def test_a_lacking_edge_opens_once_a_snapshot_is_later_than_its_settle_and_closes_by_itself(world, catalog):
    w = with_catalog(world("log"), catalog)
    w.log(1, JOIN)
    catalog.show("dw.t", "ods.a")
    assert w.at(1.9).collect().gaps() == set()
    assert w.at(5).gaps() == set()
    assert w.collect().gaps() == {("dw.t", "catalog_drift", "catalog")}
    assert w.json("gaps")[0]["detail"] == f"at 2026-03-02 05:00 UTC, {catalog.type} lacked the edge from ods.b"
    catalog.show("dw.t", "ods.a", "ods.b")
    assert w.at(6).collect().gaps() == set()


def test_a_job_that_runs_more_often_than_the_settle_is_still_checked(world, hub):
    w = with_catalog(world("log"), hub)
    for hours in (1, 1.5, 2, 2.5):
        w.log(hours, COPY)
    assert drift(w.at(2.6).collect()) == {"dw.t": "lacked the edge from ods.a"}


def test_an_edge_that_came_back_must_settle_again(world, hub):
    w = with_catalog(world("hook"), hub)
    for hours, inputs in ((1, ["ods.a", "ods.b"]), (3, ["ods.a"]), (5, ["ods.a", "ods.b"])):
        w.hook(hours, inputs, ["dw.t"])
    hub.show("dw.t", "ods.a")
    assert drift(w.at(5.5).collect()) == {}
    assert drift(w.at(6).collect()) == {"dw.t": "lacked the edge from ods.b"}


def test_a_dead_edge_opens_a_gap_until_the_catalog_drops_it(world, catalog):
    w = with_catalog(world("hook"), catalog)
    catalog.show("dw.t", "ods.a", "ods.b")
    w.hook(1, ["ods.a", "ods.b"], ["dw.t"]), w.hook(3, ["ods.a"], ["dw.t"])
    assert drift(w.at(3.5).collect()) == {}
    assert drift(w.at(4).collect()) == {"dw.t": "still showed the dead edge from ods.b"}
    catalog.show("dw.t", "ods.a")
    assert drift(w.at(5).collect()) == {}


def test_an_edge_that_no_run_had_is_dead_only_after_a_whole_window(world, hub):
    w = with_catalog(world("hook"), hub)
    hub.show("dw.t", "ods.a", "ods.old", "ods.drawn", urn("shop.orders", "mysql"))
    hub.manual.add(urn("ods.drawn"))
    for day in range(9):
        w.hook(day * 24, ["ods.a"], ["dw.t"])
    assert drift(w.at(WEEK - 1).collect()) == {}
    assert drift(w.at(WEEK + 2).collect()) == {"dw.t": "still showed the dead edge from ods.old"}


def test_an_edge_that_the_catalog_hears_of_first_is_not_dead(world, hub):
    w = with_catalog(world("hook"), hub)
    hub.show("dw.t", "ods.a")
    w.hook(1, ["ods.a", "ods.b"], ["dw.t"]), w.hook(2, ["ods.a"], ["dw.t"])
    w.at(3).collect()
    hub.show("dw.t", "ods.a", "ods.b")
    w.at(4).collect()
    assert drift(w.at(9).collect()) == {}


def test_an_edge_is_not_dead_while_something_uncollected_writes_the_table(world, hub):
    w = with_catalog(world("hook", "inventory"), hub)
    hub.show("dw.t", "ods.a", "ods.b")
    w.create("dw.t", keys=["dt"])
    w.hook(1, ["ods.a", "ods.b"], ["dw.t"]), w.hook(3, ["ods.a"], ["dw.t"])
    w.add_partition("dw.t", "dt=1", 6)
    assert drift(w.at(9).collect()) == {}


def test_a_job_with_several_outputs_shows_no_dead_edges(world, graph):
    w = with_catalog(world("hook"), graph)
    graph.jobs["jobs", "both"] = (["ods.a", "ods.b"], ["dw.t", "dw.u"])
    w.hook(1, ["ods.a", "ods.b"], ["dw.t"]), w.hook(3, ["ods.a"], ["dw.t"])
    assert drift(w.at(9).collect()) == {}


def test_the_jobs_of_one_table_add_up(world, graph):
    w = with_catalog(world("log"), graph)
    graph.jobs = {("one", "x"): (["ods.a"], ["dw.t"]), ("two", "y"): (["ods.b"], ["dw.t"])}
    w.log(1, JOIN)
    assert drift(w.at(9).collect()) == {}


def test_a_catalog_that_was_never_read_fails_and_opens_no_gap(world, catalog):
    w = with_catalog(world("log"), catalog)
    w.log(1, COPY)
    catalog.status = 401
    ran = w.at(9).run("collect")
    assert (ran.status, "login was refused" in ran.err + ran.out, w.gaps()) == (1, True, set())


def test_a_pass_that_fails_on_a_later_page_changes_nothing(world, hub):
    w = with_catalog(world("log"), hub)
    w.log(1, COPY)
    for name in (*(f"ads.t{number}" for number in range(100)), "dw.t"):
        hub.show(name, "ods.a")
    w.at(3).collect()
    answer = hub.answer
    hub.answer = lambda request: (503, {}) if request.json["variables"]["id"] else answer(request)
    w.log(4, JOIN)
    assert w.at(9).run("collect").status == 1
    assert w.gaps() == set()


def test_a_table_that_leaves_the_catalog_is_retired(world, hub):
    w = with_catalog(world("log"), hub)
    w.log(1, COPY)
    hub.show("dw.t", "ods.a")
    assert drift(w.at(3).collect()) == {}
    hub.upstreams.clear()
    assert drift(w.at(4).collect()) == {"dw.t": "lacked the edge from ods.a"}


def test_only_what_changed_is_stored_again(world, hub):
    w = with_catalog(world(), hub)
    hub.show("dw.t", "ods.a"), hub.show("dw.u", "ods.a")
    with Backend(load_config(w.config)) as backend:
        counts = [backend.collect()[0].records, backend.collect()[0].records]
        hub.show("dw.u", "ods.b")
        assert [*counts, backend.collect()[0].records] == [2, 0, 1]


@pytest.mark.parametrize("keys", [{"tables": ["ads.*"]}, {"warehouse": "other"}])
def test_a_catalog_is_not_blamed_outside_its_field(world, hub, keys):
    w = with_catalog(world("log"), hub, **keys)
    w.log(1, COPY)
    assert w.at(9).collect().gaps() == set()


def test_upstreams_that_the_token_may_not_see_are_not_lacking(world, hub):
    w = with_catalog(world("log"), hub)
    w.log(1, JOIN)
    hub.show("dw.t", "ods.a", "urn:li:restricted:x")
    assert w.at(9).collect().gaps() == set()


@pytest.mark.parametrize(("collected", "shown"), [("dw.v", "ods.a"), ("ods.a", "dw.v")])
def test_a_view_is_the_same_as_its_tables(world, catalog, collected, shown):
    w = with_catalog(world("hook", "inventory"), catalog)
    w.create("ods.a"), w.create("dw.t"), w.create("dw.v", view="SELECT id FROM ods.a")
    w.hook(1, [collected], ["dw.t"])
    catalog.show("dw.t", shown)
    # Marquez knows only what ran, and so is not asked for views.
    assert drift(w.at(9).collect()) == ({"dw.v": "lacked the edge from ods.a"} if catalog.type == "datahub" else {})


def test_a_folder_is_the_same_as_its_table(world, graph):
    w = with_catalog(world("log", "inventory"), graph)
    w.create("ods.a"), w.create("dw.t")
    w.log(1, COPY)
    graph.show("/warehouse/dw.db/t", "/warehouse/ods.db/a/dt=1")
    assert drift(w.at(9).collect()) == {}
    graph.jobs.clear()
    assert set(drift(w.at(10).collect())) == {"dw.t"}


def test_a_rename_is_followed(world, hub):
    w = with_catalog(world("log"), hub)
    w.log(1, COPY.replace("dw.t", "dw.t_new")), w.log(1.1, "ALTER TABLE dw.t_new RENAME TO dw.t")
    hub.show("dw.t_new", "ods.a")
    assert drift(w.at(9).collect()) == {}


def test_an_edge_may_pass_through_a_temporary_table(world, catalog):
    w = with_catalog(world("log"), catalog)
    w.log(1, COPY)
    catalog.show("dw.t", "dw.scratch"), catalog.show("dw.scratch", "ods.a")
    assert drift(w.at(9).collect()) == {}
    catalog.show("dw.scratch", "ods.other")
    assert drift(w.at(10).collect()) == {"dw.t": "lacked the edge from ods.a"}


def test_an_edge_may_not_pass_through_a_real_table(world, hub):
    w = with_catalog(world("log"), hub)
    w.log(1, COPY), w.log(1, COPY.replace("dw.t", "dw.stage"))
    hub.show("dw.t", "dw.stage"), hub.show("dw.stage", "ods.a")
    assert drift(w.at(9).collect()) == {"dw.t": "lacked the edge from ods.a"}


def test_two_catalogs_share_one_gap(world, hub, graph):
    w = with_catalog(with_catalog(world("log"), hub), graph)
    w.log(1, COPY)
    (gap,) = w.at(9).collect().json("gaps")
    assert "datahub lacked" in gap["detail"] and "marquez lacked" in gap["detail"]


@pytest.mark.parametrize("methods", [("static",), ("static", "log", "inventory")])
def test_a_catalog_gives_no_lineage_and_is_in_no_figure(world, hub, methods):
    def seen():
        return w.json("status")["coverage"], w.tables(), w.table("dw.t"), w.json("lineage", "dw.t"), w.gaps()

    w = world(*methods)
    w.commit("t.sql", COPY), w.log(1, COPY)
    for name in ("ods.a", "dw.t", "dw.blind"):
        w.create(name)
    w.write("dw.blind", 1)
    w.at(9).collect()
    before = seen()
    hub.show("dw.t", "ods.a", "ods.b"), hub.show("dw.blind", "ods.a"), hub.show("dw.only_there", "ods.c")
    with_catalog(w, hub).collect()
    assert seen() == before
