"""Reading DataHub and Marquez: to the end, or not at all."""

import threading

import pytest

from collectors.formats.datahub import catalog as datahub
from collectors.formats.openlineage import marquez
from collectors.model.facts import Failure
from collectors.model.format import NoState, ServiceOptions, Settings
from collectors.model.names import split_namespace
from collectors.model.records import SourceError
from collectors.transports import http
from tests.support.catalogs import urn
from tests.support.receivers import refusing_address

JOB = "urn:li:dataJob:(urn:li:dataFlow:(airflow,etl,prod),load)"


def facts(server, url=None, **options):
    if server.type == "datahub":
        format = datahub.DataHub(Settings(), datahub.Options(**options))
    else:
        format = marquez.Marquez(Settings(), ServiceOptions(**options))
    chunks = http.ServiceTransport(url or server.url, format).read({})
    return [fact for chunk in chunks for record in chunk.records for fact in format.decode(record, NoState())]


def edges(server, *arguments, shared=False, **options):
    return sorted(
        (split_namespace(name)[1], split_namespace(write.lineage.target)[1])
        for fact in facts(server, *arguments, **options)
        for write in fact.writes
        for name in write.lineage.inputs
        if write.lineage.inputs_shared == shared
    )


@pytest.mark.parametrize("count", [0, 100, 205])
def test_every_page_is_read(catalog, count):
    for number in range(count):
        catalog.show(f"dw.t{number}", "ods.a")
    assert edges(catalog) == sorted(("ods.a", f"dw.t{number}") for number in range(count))


def test_the_token_is_sent_and_the_url_may_end_in_the_api(catalog):
    catalog.show("DW.T", "ods.a")
    url = catalog.url + ("/api/" if catalog.type == "datahub" else "/api/v1")
    assert edges(catalog, url, token="s3cret") == [("ods.a", "dw.t")]
    assert {request.headers["Authorization"] for request in catalog.seen} == {"Bearer s3cret"}


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        ((401, {}), "the login was refused: .* 401 Unauthorized; check the token"),
        ((500, {}), "answered 500"),
        ((404, {}), "answered 404"),
        ((302, {}), "redirects are not followed"),
        ((200, "<html>Sign in</html>"), "did not answer with JSON"),
        ((200, {}), "unknown reply"),
        ((200, []), "unknown reply"),
    ],
)
def test_any_other_answer_is_an_error_that_names_the_place(catalog, answer, complaint):
    catalog.answer = lambda request: answer
    with pytest.raises(SourceError, match=f"{catalog.url}/api.*{complaint}") as raised:
        facts(catalog, token="s3cret")
    assert "s3cret" not in str(raised.value)
    assert len(catalog.seen) == 1


def test_a_service_that_is_down_is_named_without_its_password(catalog):
    with refusing_address() as address, pytest.raises(SourceError, match=f"http://{address}/api.*cannot connect"):
        facts(catalog, f"http://me:s3cret@{address}")


def test_a_service_that_hangs_times_out(hub, monkeypatch):
    monkeypatch.setattr(http, "_TIMEOUT", (10, 0.05))
    hub.answering = threading.Event()
    with pytest.raises(SourceError, match="no answer within"):
        facts(hub)


@pytest.mark.parametrize("url", ["datahub:8080", "sqlite:///x.db", "http://", "http://127.0.0.1:port"])
def test_a_url_that_is_no_http_address_is_refused(hub, url):
    with pytest.raises(SourceError, match="write it like"):
        facts(hub, url)


def test_a_token_that_cannot_be_a_header_is_refused_unshown(hub):
    with pytest.raises(ValueError, match=r"^token may hold no spaces"):
        facts(hub, token="s3cret\n")


def test_graphql_errors_beside_data_fail_the_pass(hub):
    data = {"scrollAcrossEntities": {"nextScrollId": None, "searchResults": []}}
    hub.answer = lambda request: (200, {"data": data, "errors": [{"message": "search timed out"}]})
    with pytest.raises(SourceError, match="search timed out"):
        facts(hub)


def test_a_scroll_that_repeats_itself_ends(hub):
    hub.answer = lambda request: (200, {"data": {"scrollAcrossEntities": {"nextScrollId": "1", "searchResults": []}}})
    with pytest.raises(SourceError, match="circle"):
        facts(hub)


def test_a_short_page_of_upstreams_is_not_the_last(hub):
    hub.show("dw.t", "ods.a", *[None] * 220, "ods.b")
    assert edges(hub) == [("ods.a", "dw.t"), ("ods.b", "dw.t")]


def test_an_upstream_job_stands_for_its_inputs(hub):
    hub.show("dw.t", JOB)
    hub.show(JOB, "ods.a", JOB.replace("load", "earlier"))
    assert edges(hub) == [("ods.a", "dw.t")]
    hub.show("dw.u", JOB)
    assert edges(hub, shared=True) == [("ods.a", "dw.t"), ("ods.a", "dw.u")]


def test_urns_become_names(hub):
    hub.show("main.dw.t", urn("Lake/raw%2Cnew", "s3"), urn("data/x", "hdfs"), urn("MAIN.ods.A", "dbt"))
    hub.show(urn("dw.t", env="DEV"), "ods.test")
    found = edges(hub, platform_instances=("Main",))
    assert found == [("/data/x", "dw.t"), ("ods.a", "dw.t"), ("s3://Lake/raw,new", "dw.t")]


def test_an_env_that_holds_nothing_is_an_error(hub):
    hub.show(urn("dw.t", env="DEV"), "ods.a")
    with pytest.raises(SourceError, match="no dataset in PROD; set env to one of: DEV"):
        facts(hub)
    assert edges(hub, env="dev") == [("ods.a", "dw.t")]


def test_a_urn_of_another_shape_is_a_failure_of_its_own(hub):
    hub.show("urn:li:dataset:odd")
    hub.show("dw.t", "ods.a")
    assert [fact.error for fact in facts(hub) if isinstance(fact, Failure)] == ["invalid_urn"]


def test_a_folder_gets_the_name_of_its_table(graph):
    graph.show("/warehouse/dw.db/t", "/warehouse/ods.db/a", "/landing")
    graph.symlinks = {"/warehouse/dw.db/t": "dw.t", "/warehouse/ods.db/a": "ods.a"}
    assert edges(graph) == [("hdfs://namenode:8020/landing", "dw.t"), ("ods.a", "dw.t")]


def test_a_namespace_may_be_a_url(graph):
    graph.jobs["spark://host:7077/a b", "x"] = (["ods.a"], ["dw.t", "dw.u"])
    assert edges(graph, shared=True) == [("ods.a", "dw.t"), ("ods.a", "dw.u")]


def test_a_job_that_moves_to_a_page_already_read_is_not_lost(graph):
    for number in range(101):
        graph.show(f"dw.t{number}", f"ods.a{number}")
    answer, last = graph.answer, ("jobs", "write dw.t100")

    def reordering(request):
        if "offset=100" in request.path:
            graph.jobs = {last: graph.jobs[last]} | graph.jobs
        return answer(request)

    graph.answer = reordering
    assert len(edges(graph)) == 101


def test_a_list_that_ignores_its_offset_ends(graph):
    graph.answer = lambda request: (200, {"namespaces": [{"name": str(n)} for n in range(100)], "jobs": []})
    with pytest.raises(SourceError, match="same page"):
        facts(graph)
