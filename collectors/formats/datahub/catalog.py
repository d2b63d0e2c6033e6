"""What DataHub shows as each dataset's upstreams, through its GraphQL API."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from collectors.model.facts import WRITE_KINDS, Basis, Fact, Failure, Kind, Lineage, Method, Observation, Write
from collectors.model.format import Capability, NoState, ServiceFormat, ServiceOptions
from collectors.model.names import in_namespace
from collectors.model.records import Record, SourceError
from collectors.model.times import DAY
from collectors.secrets import excerpt

if TYPE_CHECKING:
    from collectors.transports.http import HttpClient

_PAGE = 100
_URN = re.compile(r"urn:li:dataset:\(urn:li:dataPlatform:([^,]+),(.+),(\w+)\)", re.DOTALL)
# The platforms whose datasets are no tables, and what makes their names paths.
_ROOTS = {"s3": "s3://", "gcs": "gs://", "abs": "abfs://", "hdfs": "/", "file": "/", "kafka": "kafka:///"}

T = TypeVar("T")


def _lineage(direction: str, start: str) -> str:
    # Merged siblings would show a dbt model in its table's place; the two are joined by name instead.
    page = f"direction: {direction}, start: {start}, count: {_PAGE}, separateSiblings: true"
    return f"lineage(input: {{{page}}}) {{ total relationships {{ isManual entity {{ urn type }} }} }}"


def _lineage_query(entity: str, direction: str) -> str:
    return f"query($urn: String!, $start: Int!) {{ {entity}(urn: $urn) {{ {_lineage(direction, '$start')} }} }}"


_SCROLL = f"""query($id: String) {{
  scrollAcrossEntities(input: {{types: [DATASET], query: "*", count: {_PAGE}, scrollId: $id}}) {{
    nextScrollId searchResults {{ entity {{ urn type ... on Dataset {{ {_lineage("UPSTREAM", "0")} }} }} }} }} }}"""


class Options(ServiceOptions, frozen=True):
    env: str = "PROD"
    # DataHub puts these instance names before a table's name.
    platform_instances: tuple[str, ...] = ()


class _Problem(Struct):
    message: str = ""


class _Reply(Struct):
    data: dict[str, Any] | None = None
    errors: list[_Problem] | None = None


class _Edge(Struct, rename="camel"):
    entity: _Entity | None = None
    is_manual: bool | None = None


class _Edges(Struct):
    total: int
    relationships: list[_Edge]


class _Entity(Struct):
    urn: str
    type: str = "DATASET"
    lineage: _Edges | None = None


class _Node(Struct):
    lineage: _Edges


class _Hit(Struct):
    entity: _Entity


class _Scroll(Struct, rename="camel"):
    search_results: list[_Hit]
    next_scroll_id: str | None


class DataHubLineage(Struct, omit_defaults=True):
    """A dataset's upstream datasets, as urns."""

    urn: str
    upstreams: list[str] = []
    # Drawn by a person, or through a job with several outputs.
    loose: list[str] = []
    # Some are kept from this token.
    has_hidden: bool = False


class DataHub(ServiceFormat[Options]):
    method = Method.CATALOG
    # DataHub's ingestion usually runs once a day.
    capability = Capability(kinds=WRITE_KINDS | {Kind.VIEW}, columns=False, settle=DAY)
    options_type = Options
    api = "/api"

    def ask(self, service: HttpClient) -> Iterator[list[Record]]:
        graph = _Graph(service)
        wanted = self.options.env.upper()
        environments: set[str] = set()
        for datasets in graph.datasets():
            found = [(one, parts[3] if (parts := _URN.fullmatch(one.urn)) else wanted) for one in datasets]
            environments.update(environment for _, environment in found)
            mine = [one for one, environment in found if environment == wanted]
            yield [Record(msgspec.json.encode(graph.shown(one)).decode(), one.urn) for one in mine]
        if environments and wanted not in environments:
            raise SourceError(f"it has no dataset in {wanted}; set env to one of: {', '.join(sorted(environments))}")

    def decode(self, record: Record, state: NoState) -> Iterator[Fact]:
        shown = msgspec.json.decode(record.text, type=DataHubLineage)
        target = self._name(shown.urn)
        if not target:
            yield Failure(raw=record.text, where=record.where, error="invalid_urn", message="not a dataset's urn")
            return
        writes = []
        for urns, is_loose in ((shown.upstreams, False), (shown.loose, True)):
            names = set(map(self._name, urns))
            lost = shown.has_hidden or "" in names
            inputs = tuple(sorted(names - {""}))
            writes.append(Write(Lineage(target, inputs=inputs, inputs_shared=is_loose, inputs_lost=lost)))
        yield Observation(raw=record.text, where=record.where, basis=Basis.DECLARED, writes=tuple(writes))

    def _name(self, urn: str) -> str:
        parts = _URN.fullmatch(urn)
        if not parts:
            return ""
        platform, name = parts[1].lower(), unquote(parts[2])
        prefixes = (f"{instance.lower()}." for instance in self.options.platform_instances)
        name = name[len(next(filter(name.lower().startswith, prefixes), "")) :]
        if platform in _ROOTS:
            return name if "://" in name else _ROOTS[platform] + name.lstrip("/")
        return in_namespace(platform, name.lower())


class _Graph:
    """Serves one pass."""

    def __init__(self, service: HttpClient) -> None:
        self._service = service
        self._of_job = cache(partial(self._edges, "dataJob"))

    def datasets(self) -> Iterator[list[_Entity]]:
        asked: set[str | None] = set()
        scroll_id = None
        while scroll_id not in asked:
            asked.add(scroll_id)
            page = self._query(_SCROLL, {"id": scroll_id}, "scrollAcrossEntities", _Scroll)
            yield [hit.entity for hit in page.search_results if hit.entity.type == "DATASET"]
            if not (scroll_id := page.next_scroll_id):
                return
        raise SourceError("its list of datasets goes round in a circle")

    def shown(self, dataset: _Entity) -> DataHubLineage:
        shown = DataHubLineage(dataset.urn)
        for edge in self._edges("dataset", dataset.urn, "UPSTREAM", dataset.lineage):
            sources, is_loose = [edge], bool(edge.is_manual)
            if edge.entity and edge.entity.type == "DATA_JOB":
                sources = self._of_job(edge.entity.urn, "UPSTREAM")
                is_loose |= sum(map(_is_dataset, self._of_job(edge.entity.urn, "DOWNSTREAM"))) > 1
            for source in sources:
                if source.entity is None or source.entity.type == "RESTRICTED":
                    shown.has_hidden = True
                elif _is_dataset(source):
                    (shown.loose if is_loose or source.is_manual else shown.upstreams).append(source.entity.urn)
        return shown

    def _edges(self, entity: str, urn: str, direction: str, first: _Edges | None = None) -> list[_Edge]:
        def page(start: int) -> _Edges:
            return self._query(_lineage_query(entity, direction), {"urn": urn, "start": start}, entity, _Node).lineage

        first = first or page(0)
        # Deleted entities are left out of a page and not of the total, so a short page is not the end.
        return [edge for one in (first, *map(page, range(_PAGE, first.total, _PAGE))) for edge in one.relationships]

    def _query(self, query: str, variables: dict[str, Any], field: str, result: type[T]) -> T:
        reply = self._service.post("/graphql", _Reply, {"query": query, "variables": variables})
        subject = f"{field} of {variables['urn']}" if "urn" in variables else field
        # A 200 can hold errors beside a part of the data.
        if reply.errors:
            raise SourceError(f"the query for {subject} failed: {excerpt(reply.errors[0].message, 300)}")
        try:
            return msgspec.convert((reply.data or {}).get(field), result)
        except msgspec.ValidationError as error:
            raise SourceError(f"the query for {subject} gave an unknown reply: {error}") from None


def _is_dataset(edge: _Edge) -> bool:
    return edge.entity is not None and edge.entity.type == "DATASET"
