"""What Marquez's lineage graph shows: each job's current inputs and outputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import count
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from collectors.formats.openlineage.events import Dataset, DatasetFacets, Symlinks
from collectors.formats.openlineage.names import Names
from collectors.model.facts import Basis, Fact, Lineage, Method, Observation, Read, Write
from collectors.model.format import Capability, NoState, ServiceFormat, ServiceOptions
from collectors.model.names import is_path
from collectors.model.records import Record, SourceError
from collectors.model.times import HOUR
from collectors.transports.http import HttpClient, NotFound

_PAGE = 100
# At this depth each request covers a job's neighbours too. Deeper requests are slow on a large graph.
_DEPTH = 1


class _Id(Struct, frozen=True, order=True):
    namespace: str
    name: str


class _Job(Struct, frozen=True):
    namespace: str
    name: str
    inputs: frozenset[_Id]
    outputs: frozenset[_Id]

    @property
    def node_id(self) -> str:
        return f"job:{self.namespace}:{self.name}"


class _Namespace(Struct, frozen=True):
    name: str


class _Namespaces(Struct):
    namespaces: list[_Namespace]


class _Jobs(Struct):
    jobs: list[_Job]


class _Node(Struct):
    type: str
    data: dict[str, Any]


class _Graph(Struct):
    graph: list[_Node]


class _Facets(Struct):
    symlinks: Symlinks = Symlinks()


class _Details(Struct):
    facets: _Facets | None = None


class MarquezLineage(Struct):
    """One job's datasets, each as (namespace, name, its other names)."""

    inputs: list[tuple[str, str, Symlinks]]
    outputs: list[tuple[str, str, Symlinks]]


Listed = TypeVar("Listed", _Namespace, _Job)


class Marquez(ServiceFormat[ServiceOptions]):
    method = Method.CATALOG
    capability = Capability(columns=False, settle=HOUR)
    options_type = ServiceOptions
    api = "/api/v1"

    def ask(self, service: HttpClient) -> Iterator[list[Record]]:
        @cache
        def described(id: _Id) -> tuple[str, str, Symlinks]:
            return id.namespace, id.name, _symlinks(service, id)

        def record(job: _Job) -> Record:
            shown = MarquezLineage(*([described(id) for id in sorted(ids)] for ids in (job.inputs, job.outputs)))
            return Record(msgspec.json.encode(shown).decode(), job.node_id)

        done: set[str] = set()
        for listed in _jobs(service):
            # The list has the datasets of a job's last run, which may have failed or be under way.
            near = [] if listed.node_id in done else _around(service, listed)
            new = [job for job in near if job.node_id not in done]
            done.update(job.node_id for job in new)
            yield list(map(record, new))

    def decode(self, record: Record, state: NoState) -> Iterator[Fact]:
        shown = msgspec.json.decode(record.text, type=MarquezLineage)
        names = Names(self.settings.default_schema, hive_catalog=True)
        for namespace, name, symlinks in (*shown.inputs, *shown.outputs):
            names.learn(Dataset(name, namespace, DatasetFacets(symlinks=symlinks)))
        inputs, outputs = (
            tuple(sorted({names.resolve(namespace, name).name for namespace, name, _ in datasets}))
            for datasets in (shown.inputs, shown.outputs)
        )
        yield Observation(
            raw=record.text,
            where=record.where,
            basis=Basis.DECLARED,
            writes=tuple(Write(Lineage(one, inputs=inputs, inputs_shared=len(outputs) > 1)) for one in outputs),
            reads=tuple(map(Read, inputs)),
        )


def _jobs(service: HttpClient) -> Iterator[_Job]:
    def jobs_at(namespace: str, offset: int) -> list[_Job]:
        return service.get(f"/namespaces/{quote(namespace, safe='')}/jobs", _Jobs, limit=_PAGE, offset=offset).jobs

    for namespace in _paged(lambda at: service.get("/namespaces", _Namespaces, limit=_PAGE, offset=at).namespaces):
        yield from _paged(partial(jobs_at, namespace.name))


def _paged(page_at: Callable[[int], Sequence[Listed]]) -> Iterator[Listed]:
    """Gives each item once. Only a short page ends a list, as `totalCount` counts other things too."""
    seen: set[str] = set()

    def unseen(page: Sequence[Listed]) -> list[Listed]:
        new = [item for item in page if item.name not in seen]
        seen.update(item.name for item in new)
        return new

    last: Sequence[Listed] = ()
    for offset in count(0, _PAGE):
        page = page_at(offset)
        if page and page == last:
            raise SourceError("it gives the same page whatever the offset")
        yield from unseen(last := page)
        if len(page) < _PAGE:
            break
    # Jobs are listed by their last change, so one that ran meanwhile has moved to the pages already read.
    for again in range(0, offset, _PAGE):
        yield from unseen(page_at(again))


def _around(service: HttpClient, job: _Job) -> list[_Job]:
    """The job and its neighbours, as the graph shows them."""
    try:
        nodes = service.get("/lineage", _Graph, nodeId=job.node_id, depth=_DEPTH).graph
    except NotFound:
        # Marquez splits a node id at its colons, and so cannot find every job that it lists.
        return [job]
    try:
        return [msgspec.convert(node.data, _Job) for node in nodes if node.type == "JOB"]
    except msgspec.ValidationError as error:
        raise SourceError(f"/lineage gave an unknown reply for {job.node_id}: {error}") from None


def _symlinks(service: HttpClient, id: _Id) -> Symlinks:
    """Spark names a table by its folder, and the graph leaves out the facet that has the table's own name."""
    if is_path(Names("", hive_catalog=False).resolve(id.namespace, id.name).name):
        route = f"/namespaces/{quote(id.namespace, safe='')}/datasets/{quote(id.name, safe='')}"
        with suppress(NotFound):
            return (service.get(route, _Details).facets or _Facets()).symlinks
    return Symlinks()
