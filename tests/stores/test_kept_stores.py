"""Every release opens the stores of all releases before it, whole."""

import json
import sqlite3
import tarfile
from contextlib import closing, suppress

import pytest

from collectors.framing.compression import zstd
from collectors.model.times import parse_time
from monitor.config import load_config
from monitor.queries import evidence
from monitor.service.backend import Backend
from monitor.store.migrations import CURRENT, whole_metadata
from tests.stores.keep import HERE
from tests.stores.sample import NOW, WAITING, opened

pytestmark = pytest.mark.one_store

FORMATS = [f"{number:04}" for number in range(1, int(CURRENT) + 1)]

# Release 1's reports quoted a failed record. Reports now show only the shape of SQL, as literals must not leave.
SHAPES = {
    "INSERT INTO ads.funnel SELECT id +* 2 FROM ods.orders": "INSERT INTO ads.funnel SELECT id +* ? FROM ods.orders",
    "not JSON": "",
}


@pytest.fixture(params=FORMATS)
def format(request):
    return request.param


@pytest.fixture
def kept(format, tmp_path, database, target):
    """After a change to a format that is not yet released: python -m tests.stores.keep"""
    with tarfile.open(HERE / f"{format}.tar.xz") as archive:
        for entry in archive:
            path = tmp_path / "site" / entry.name
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(archive.extractfile(entry).read())
    site = opened(tmp_path / "site")
    if database == "postgresql":
        site.must("db", "copy", target)
        site.use_store(target)
    return site


def as_far_as(expected, found):
    """`found` without the fields that later releases have added."""
    if isinstance(expected, dict) and isinstance(found, dict):
        # A fix is a sentence for people, which a release may word anew.
        found = found | ({"fix": expected["fix"]} if found.get("fix") and "fix" in expected else {})
        return {key: as_far_as(expected[key], value) for key, value in found.items() if key in expected}
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        return list(map(as_far_as, expected, found))
    return found


def test_it_gives_the_answers_that_it_gave_also_when_judged_anew(kept, format):
    expected = json.loads((HERE / f"{format}.json").read_text("utf-8"))
    for group in (
        group for command in expected if "report" in command for group in expected[command]["failure_groups"]
    ):
        group["text"] = SHAPES.get(group["text"], group["text"])
    if format == "0001":
        # Release 1 counted what one of a fix's tables feeds, and so counted the fix's other table too.
        expected["report --week this --format json"]["fixes"][1]["downstream"] -= 1
    # As stored, then judged from its abridged histories, then from its runs.
    for change in ("due_at = due_at", "due_at = 0", "due_at = 0, changed_from = 0"):
        kept.execute(f"UPDATE datasets SET {change}")
        found = {command: json.loads(kept.must(*command.split())) for command in expected}
        for command in expected:
            assert as_far_as(expected[command], found[command]) == expected[command], command


def test_its_raw_records_can_be_read(kept):
    with Backend(load_config(kept.config), lambda: parse_time(kept.now)) as backend, backend.view() as view:
        (run,) = evidence.runs_of(view, "dim.people", source="log", limit=1)
        assert "INSERT OVERWRITE TABLE dim.people" in evidence.raw_record(view, run).text


def test_work_goes_on_where_it_stopped_and_doubles_nothing(kept, receiver):
    def records():
        return {source["name"]: source["records"] for source in kept.json("status")["sources"]}

    before = records()
    kept.must("failures", "retry")
    kept.at(NOW + 1).collect()
    assert kept.tables()[WAITING]["upstreams"] == ["dws.sales"]
    assert ("hook", "acknowledged") in [(body["source"], body["state"]) for body in receiver.bodies()]
    # The retry read the repository again, so files whose loss was held back are gone, and four statements stay.
    assert records() == before | {"pushed": 1, "git": 4}
    kept.collect("--reread")
    assert records() == before | {"pushed": 1, "git": 4}


def test_the_sample_fills_every_table_and_names_no_folder(made):
    folder = made[0].folder
    with closing(sqlite3.connect(folder / "linemon.db")) as db:
        rows = {name: db.execute(f"SELECT * FROM {name}").fetchall() for name in whole_metadata().tables}
        assert db.execute("SELECT name FROM results WHERE routine IS NOT NULL").fetchall()
    assert [name for name in rows if not rows[name]] == []
    for value in (value for table in rows.values() for row in table for value in row):
        with suppress(TypeError, zstd.ZstdError):
            value = zstd.decompress(value)
        assert folder.name not in str(value)
    assert folder.name not in json.dumps(made[1]) + made[0].config.read_text()
