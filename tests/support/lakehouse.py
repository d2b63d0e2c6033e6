"""What must hold on the tables that tests/engines/lake/write.py writes, live or as captured."""

import json
import shutil
from datetime import UTC, datetime

from tests.support.site import Site
from tests.support.world import dataset, event


def _iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def check(capture, folder, kind):
    runs = [run for run in json.loads((capture / "runs.json").read_text()) if run["type"] == kind]
    site = Site(
        folder,
        {"name": "hook", "type": "openlineage", "path": "events.jsonl"},
        {"name": "lake", "type": kind, "path": "lake"},
        now=_iso(runs[-1]["times"][1] + 7200),
    )
    origins = {one: {"inputFields": [dataset("raw.orders") | {"field": one}]} for one in ("id", "dt")}
    output = dataset("mart.sales", columnLineage={"fields": origins})
    events = [
        event(0, ["raw.orders"], [output], run=str(run["times"]), kind=stage) | {"eventTime": _iso(at)}
        for run in runs
        if run["phase"] == "hooked"
        for stage, at in zip(("START", "COMPLETE"), run["times"], strict=True)
    ]
    (folder / "events.jsonl").write_text("".join(json.dumps(one) + "\n" for one in events))

    def reach(phase):
        site.now = _iso(datetime.fromisoformat(site.now).timestamp() + 600)
        shutil.copytree(capture / phase / kind, folder / "lake", dirs_exist_ok=True)
        site.collect()
        return [(alert["kind"], alert["source"]) for alert in site.json("alerts")]

    assert reach("hooked") == []
    sales = site.json("table", "mart.sales")
    assert (sales["verdict"], sales["upstreams"]) == ("covered", ["raw.orders"])
    assert sales["partitions"] == [{"partition": f"dt=2026-01-0{day}", "methods": ["hook"]} for day in range(1, 8)]
    assert reach("maintained") == []
    assert site.gaps() == set()
    reach("manual")
    assert site.tables()["mart.manual"]["verdict"] == "uncovered"
    assert reach("unhooked") == [("lineage_stopped", "hook")]
