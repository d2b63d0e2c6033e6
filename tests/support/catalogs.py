"""Loopback stand-ins for DataHub and Marquez, which answer as their documented APIs do."""

import re
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from tests.support.receivers import Receiver

HIVE = "hive://metastore:9083"


def urn(name, platform="hive", env="PROD"):
    return name if name.startswith("urn:") else f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name},{env})"


class DataHub(Receiver):
    type = "datahub"

    def __init__(self):
        super().__init__()
        # Each entity's upstream urns. None stands for a deleted one, which is counted and not listed.
        self.upstreams = {}
        self.manual = set()

    def show(self, table, *upstreams):
        self.upstreams[urn(table)] = [one and urn(one) for one in upstreams]

    def answer(self, request):
        if self.status != 200 or request.path != "/api/graphql":
            return (404 if self.status == 200 else self.status), {}
        query, variables = request.json["query"], request.json["variables"]
        counts = [int(count) for count in re.findall(r"count: (\d+)", query)]
        if "scrollAcrossEntities" not in query:
            field = "dataJob" if "dataJob(" in query else "dataset"
            lineage = self._lineage(variables["urn"], variables["start"], counts[0], "DOWNSTREAM" in query)
            return 200, {"data": {field: {"lineage": lineage}}}
        datasets = sorted(one for one in self.upstreams if one.startswith("urn:li:dataset:"))
        start = int(variables["id"] or 0)
        end = start + counts[0]
        hits = [{"entity": _entity(one) | {"lineage": self._lineage(one, 0, counts[1])}} for one in datasets[start:end]]
        page = {"nextScrollId": str(end) if end < len(datasets) else None, "searchResults": hits}
        return 200, {"data": {"scrollAcrossEntities": page}}

    def _lineage(self, of, start, count, down=False):
        related = [one for one, up in self.upstreams.items() if of in up] if down else self.upstreams.get(of, [])
        page = filter(None, related[start : start + count])
        return {
            "total": len(related),
            "relationships": [{"isManual": one in self.manual, "entity": _entity(one)} for one in page],
        }


def _entity(of):
    kinds = {"dataset": "DATASET", "dataJob": "DATA_JOB", "restricted": "RESTRICTED"}
    return {"urn": of, "type": kinds[of.split(":")[2]]}


class Marquez(Receiver):
    type = "marquez"

    def __init__(self):
        super().__init__()
        # (namespace, name): (inputs, outputs)
        self.jobs = {}
        # The table in each folder.
        self.symlinks = {}

    def show(self, table, *upstreams):
        self.jobs["jobs", f"write {table}"] = (upstreams, [table])

    def answer(self, request):
        if self.status != 200:
            return self.status, {}
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query))
        page = slice(int(query.get("offset", 0)), int(query.get("offset", 0)) + int(query.get("limit", 100)))
        match [unquote(part) for part in url.path.split("/")[1:]]:
            case ["api", "v1", "namespaces"]:
                return 200, {"namespaces": [{"name": one} for one in sorted({HIVE, *(n for n, _ in self.jobs)})][page]}
            case ["api", "v1", "namespaces", namespace, "jobs"]:
                # As after a run that failed before it named its datasets.
                jobs = [self._job(key) | {"outputs": []} for key in self.jobs if key[0] == namespace]
                return 200, {"jobs": jobs[page], "totalCount": 1}
            case ["api", "v1", "namespaces", _, "datasets", name]:
                links = (
                    [{"namespace": HIVE, "name": self.symlinks[name], "type": "TABLE"}] if name in self.symlinks else []
                )
                return 200, {"name": name, "facets": {"symlinks": {"identifiers": links}} if links else {}}
            case ["api", "v1", "lineage"]:
                return self._graph(query["nodeId"])
        return 404, {}

    def _job(self, key):
        inputs, outputs = ([_dataset(name) for name in names] for names in self.jobs[key])
        return {"type": "BATCH", "namespace": key[0], "name": key[1], "inputs": inputs, "outputs": outputs}

    def _graph(self, node_id):
        touched = {key: {*inputs, *outputs} for key, (inputs, outputs) in self.jobs.items()}
        key = next((key for key in self.jobs if node_id == f"job:{key[0]}:{key[1]}"), None)
        if key is None:
            return 404, {}
        near = [other for other in self.jobs if other == key or touched[other] & touched[key]]
        nodes = [{"type": "JOB", "data": self._job(one)} for one in near]
        nodes += [{"type": "DATASET", "data": _dataset(name)} for name in set().union(*map(touched.get, near))]
        return 200, {"graph": nodes}


def _dataset(name):
    return {"namespace": "hdfs://namenode:8020" if name.startswith("/") else HIVE, "name": name}


@pytest.fixture
def hub():
    with DataHub() as server:
        yield server


@pytest.fixture
def graph():
    with Marquez() as server:
        yield server


@pytest.fixture(params=["hub", "graph"])
def catalog(request):
    return request.getfixturevalue(request.param)
