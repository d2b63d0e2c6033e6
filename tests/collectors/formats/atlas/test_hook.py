import base64
import gzip
import json
from itertools import permutations

import pytest

from collectors.formats.atlas import envelopes
from collectors.formats.atlas.hook import Atlas
from collectors.framing.framer import records_in
from collectors.model.facts import Failure, Kind, Origin, Read, Skip
from collectors.model.format import Framing
from tests.end_to_end.test_no_secret_is_kept import all_stored
from tests.support.decoding import decode, errors, observations, rejection
from tests.support.site import Site

NOON = 1_798_200_000_000
SQL = "insert overwrite table totals partition (region='eu') select amount from ods.orders"


def reference(name, type_name="hive_table"):
    return {"typeName": type_name, "uniqueAttributes": {"qualifiedName": f"{name}@primary"}}


def query(inputs=("ods.orders",), outputs=("dws.totals",), operation="QUERY"):
    """In the shape of the hook's own test messages."""
    process = {
        "typeName": "hive_process",
        "guid": "-1",
        "attributes": {"qualifiedName": "QUERY:x", "operationType": operation, "queryId": "", "endTime": NOON + 9},
        "relationshipAttributes": {"inputs": [*map(reference, inputs)], "outputs": [*map(reference, outputs)]},
    }
    details = {"queryId": "hive_1", "queryText": SQL, "userName": "etl", "startTime": NOON - 5000, "endTime": NOON}
    execution = {
        "typeName": "hive_process_execution",
        "attributes": {**details, "hostName": "hs2"},
        "relationshipAttributes": {"process": {"guid": "-1"}},
    }
    column = {
        "typeName": "hive_column_lineage",
        "relationshipAttributes": {
            "inputs": [reference("ods.orders.amount", "hive_column")],
            "outputs": [reference("dws.totals.total", "hive_column")],
            "query": {"guid": "-1"},
        },
    }
    entities = [process, execution, *([column] if inputs else [])]
    return {"type": "ENTITY_CREATE_V2", "user": "hive", "entities": {"entities": entities}}


def envelope(message, **fields):
    head = {"version": {"version": "1.0.0"}, "msgCompressionKind": "NONE", "msgSplitIdx": 1, "msgSplitCount": 1}
    return json.dumps({**head, "msgCreationTime": NOON + 10, "message": message, **fields})


def packed(text, count=1, kind="GZIP"):
    data = base64.b64encode(gzip.compress(text.encode()) if kind == "GZIP" else text.encode()).decode()
    size = -(-len(data) // count)
    fields = {"msgCompressionKind": kind, "msgSplitCount": count, "msgId": "m_1", "msgCreationTime": 0}
    return [envelope(data[n * size :][:size], msgSplitIdx=n if count > 1 else 1, **fields) for n in range(count)]


def test_a_process_and_its_execution_are_one_run():
    (run,) = decode(Atlas, [envelope(query())])
    assert (run.engine_run_id, run.user, run.producer) == ("hive_1", "etl", "hs2")
    assert (run.started_at, run.ended_at) == (NOON - 5000, NOON)
    assert run.reads == (Read("ods.orders"),)
    assert run.writes[0].lineage.columns == (Origin("total", (("ods.orders", "amount"),)),)


def test_an_older_hook_has_everything_in_the_attributes_of_the_process():
    message = query()
    process, execution, _ = message["entities"]["entities"]
    process["attributes"] |= process.pop("relationshipAttributes") | execution["attributes"]
    message["entities"]["entities"] = [process]
    (run,) = decode(Atlas, [envelope(message)])
    assert (run.engine_run_id, run.writes[0].lineage.target) == ("hive_1", "dws.totals")


@pytest.mark.parametrize(("count", "kind"), [(1, "GZIP"), (3, "GZIP"), (3, "NONE")])
def test_a_packed_message_is_read_from_its_parts_in_any_order(count, kind):
    (plain,) = decode(Atlas, [envelope(query())])
    for parts in permutations(packed(envelope(query()), count, kind)):
        facts = decode(Atlas, [*parts, *parts[: count - 1]])
        assert errors(facts) == []
        assert [(run.raw, run.writes) for run in observations(facts)] == [(plain.raw, plain.writes)]


@pytest.mark.parametrize("kind", ["GZIP", "NONE"])
@pytest.mark.parametrize("fault", ["", "unknown type", "cut off"])
def test_a_secret_in_a_split_message_is_stored_neither_plain_nor_packed(tmp_path, kind, fault):
    secret = "Hunter2x" * 200
    message = query() | {"password": secret} | ({"type": "OTHER"} if fault == "unknown type" else {})
    parts = packed(envelope(message), 8, kind)
    pieces = [json.loads(part)["message"][:40] for part in parts]
    if fault == "cut off":
        parts[-1] = parts[-1].replace(pieces[-1], pieces[-1][:-1] if kind == "NONE" else pieces[-1][:8])
    (tmp_path / "hook.jsonl").write_text("\n".join(parts) + "\n")
    site = Site(tmp_path, {"name": "atlas", "type": "atlas", "path": "hook.jsonl"}).collect()
    stored = all_stored(site)
    assert len(site.json("failures")) == bool(fault)
    assert ('"password": "***"' in stored) == (fault != "cut off")
    assert [piece for piece in ("Hunter2x", *(piece[:8] for piece in pieces)) if piece in stored] == []


def test_a_missing_part_fails_once_and_may_still_come():
    first, second, third = packed(envelope(query()), 3)
    facts = decode(Atlas, [first, second, third], cuts=(1, 2))
    assert (errors(facts), len(observations(facts))) == (["incomplete_message"], 1)


@pytest.mark.parametrize(("minutes", "runs"), [(14, 1), (16, 0)])
def test_parts_are_kept_for_a_quarter_of_an_hour(minutes, runs):
    first, second = packed(envelope(query()), 2)
    others = [envelope({"type": "TYPE_CREATE"}, msgCreationTime=NOON + n * 60_000) for n in (-99, 0, minutes)]
    facts = decode(Atlas, [others[0], first, *others[1:], second], cuts=range(5))
    assert len(observations(facts)) == runs


def test_parts_beyond_the_limit_are_given_up_visibly(monkeypatch):
    monkeypatch.setattr(envelopes, "MOST_WAITING_BYTES", 100)
    facts = decode(Atlas, packed(envelope(query()), 3))
    assert (set(errors(facts)), observations(facts)) == ({"incomplete_message"}, [])


def test_a_message_that_expands_too_far_is_refused(monkeypatch):
    monkeypatch.setattr(envelopes, "MOST_MESSAGE_BYTES", 500)
    assert errors(decode(Atlas, packed(envelope(query())))) == ["too_large"]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (envelope(query())[:400], "invalid_json"),
        (envelope(query(), version={"version": "2.0.0"}), "unknown_version"),
        (envelope("AAAA", msgCompressionKind="LZ4"), "unknown_version"),
        (envelope({"type": "ENTITY_NOTIFICATION_V2"}), "unknown_version"),
        (envelope({"type": "ENTITY_CREATE", "entities": [{"typeName": "hive_process"}]}), "unknown_version"),
        (envelope(json.loads(packed("x" * 99)[0])["message"][:16], msgCompressionKind="GZIP"), "invalid_message"),
        (envelope("é!", msgCompressionKind="GZIP"), "invalid_message"),
        (envelope("AAAA", msgSplitCount=2, msgSplitIdx=2, msgId="m"), "invalid_message"),
        (envelope({"type": "ENTITY_CREATE_V2"}), "invalid_event"),
        ('{"hello": 1}', "invalid_event"),
    ],
)
def test_a_bad_message_is_a_failure(text, error):
    assert errors(decode(Atlas, [text])) == [error]


def test_another_format_is_rejected():
    assert rejection(Atlas, "2026-01-01 INFO hello\n")


def test_lower_cased_sql_gives_no_partition_values(tmp_path):
    (tmp_path / "hook.json").write_text(envelope(query()) + "\n")
    table = Site(tmp_path, {"name": "a", "type": "atlas", "path": "hook.json"}).collect().json("table", "dws.totals")
    assert (table["upstreams"], table["partitions"], table["gaps"]) == (["ods.orders"], [], [])
    assert table["columns"] == [["ods.orders.amount", "dws.totals.total"]]


def test_inputs_that_the_hook_left_out_come_from_its_sql_and_are_a_gap_on_it(tmp_path):
    (tmp_path / "hook.json").write_text(envelope(query(inputs=())) + "\n")
    site = Site(tmp_path, {"name": "a", "type": "atlas", "path": "hook.json"}).collect()
    assert site.tables()["dws.totals"]["upstreams"] == ["ods.orders"]
    assert site.gaps() == {("dws.totals", "edge_conflict", "hook")}


def summary(fact):
    if isinstance(fact, Skip | Failure):
        return getattr(fact, "reason", None) or fact.error
    (lineage,) = (write.lineage for write in fact.writes)
    return lineage.kind, lineage.target, *lineage.inputs, *(read.name for read in fact.reads)


def test_every_sample_is_read_or_has_a_reason(shared):
    no_table, no_change = "notification about no Hive table", "update of an entity that changes no lineage"
    found = {
        path.stem: [
            summary(fact)
            for fact in decode(Atlas, [record.text for record in records_in(path.read_bytes(), Framing.JSON, "")])
        ]
        for path in (shared / "samples/atlas").rglob("*.*")
    }
    loaded = "file:/Users/hive/Apache/atlas-wip/addons/hive-bridge/target/load-data-thi5jt1lgj"
    view, renamed_view = "cadb02.hh6_renamed_view", "cadb02.hh6_renamed_view2"
    dropped = ("cadb02.hh6_renamed", renamed_view, "cadb02.cc1")
    assert found == {
        **{name: [no_table] for name in ("create-db", "create-db-ddl", "delete-db", "hs2-create-db", "hs2-drop-db")},
        "hs2-create-table": [(Kind.CREATE, "cadb02.hh6")],
        "hs2-create-process": [(Kind.CTAS, "cadb202.vw202", "cadb202.hh202")],
        "hs2-load-inpath": [(Kind.LOAD, "default.table_nrx8uoggc0", loaded)],
        "hs2-drop-table": [*((Kind.DROP, table) for table in dropped), no_table],
        "hs2-table-rename": [
            *(no_change, no_change),
            (Kind.RENAME, "cadb02.hh6_renamed", "cadb02.hh6"),
            (Kind.ALTER, "cadb02.hh6_renamed"),
            no_table,
        ],
        "hs2-alter-view": [no_change, no_change, (Kind.RENAME, renamed_view, view), no_change, no_table],
    }


def test_the_sample_ctas_gives_columns_and_a_location(shared):
    (run,) = decode(Atlas, [(shared / "samples/atlas/bodies/hs2-create-process.json").read_text()])
    lineage = run.writes[0].lineage
    assert (lineage.columns, lineage.schema) == ((Origin("col202", (("cadb202.hh202", "col202"),)),), ("col202",))
    assert run.locations[0][1].endswith("/cadb202.db/vw202")
