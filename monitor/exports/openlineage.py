"""Exports one OpenLineage run event for each table, from which a catalog can be refilled."""

import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import version
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from collectors.model.names import is_path
from collectors.model.times import SECOND, format_time
from collectors.model.urls import is_http_url
from monitor.delivery import web
from monitor.delivery.notifications import Rejected, Undelivered
from monitor.exports.feeds import Feed
from monitor.model.errors import UsageError
from monitor.model.naming import DEFAULT_WAREHOUSE, split_warehouse
from monitor.queries.view import View
from monitor.store import systems

Json = dict[str, Any]

_SPEC = "https://openlineage.io/spec"
_EVENT_SCHEMA = f"{_SPEC}/2-0-2/OpenLineage.json"
_FACET_VERSIONS = {
    "ColumnLineageDatasetFacet": "1-2-0",
    "DatasetTypeDatasetFacet": "1-0-1",
    "SchemaDatasetFacet": "1-2-0",
}
_JOB_NAMESPACE = "linemon"
_DEFAULT_ROUTE = "/api/v1/lineage"
_TIMEOUT = 30 * SECOND
_RETRY_WAITS = (0.5, 2.0)
# A catalog that has taken nothing after this many is refusing the sender, not the events.
_REFUSALS_AT_START = 5


class Events:
    """`namespace` is the dataset namespace under which the catalog knows the default warehouse."""

    def __init__(self, view: View, at: int, namespace: str = "") -> None:
        self._at = at
        self._producer = f"urn:linemon:{version('linemon')}"
        mapped = (pair for source in view.config.sources for pair in source.scope.warehouses)
        # Keys without a scheme are catalogs, which are no namespace.
        self._namespaces = {warehouse: key for key, warehouse in sorted(mapped, reverse=True) if ":" in key}
        self._namespaces |= {system: address for address, system in sorted(systems.load(view.db).by_address.items())}
        if namespace:
            self._namespaces[DEFAULT_WAREHOUSE] = namespace

    def of(self, feed: Feed) -> Json:
        """Dated at the export, so that it supersedes whatever the catalog heard during the outage."""
        report = feed.report
        reconciled = {
            "_producer": self._producer,
            "_schemaURL": f"{_EVENT_SCHEMA}#/$defs/RunFacet",
            "verdict": report.verdict or report.absence,
            "upstreams": [{**self._dataset(name), "methods": methods} for name, methods in feed.upstreams.items()],
        }
        if report.last_written_at is not None:
            reconciled["lastWrittenAt"] = format_time(report.last_written_at)
        run_id = uuid.uuid5(uuid.NAMESPACE_URL, repr((feed.name, self._at, *feed.upstreams)))
        return {
            "eventType": "COMPLETE",
            "eventTime": format_time(self._at),
            "producer": self._producer,
            "schemaURL": f"{_EVENT_SCHEMA}#/$defs/RunEvent",
            "run": {"runId": str(run_id), "facets": {"linemon_reconciled": reconciled}},
            "job": {"namespace": _JOB_NAMESPACE, "name": feed.name},
            "inputs": [self._dataset(name) for name in feed.upstreams],
            "outputs": [{**self._dataset(feed.name), "facets": self._output_facets(feed)}],
        }

    def _output_facets(self, feed: Feed) -> Json:
        facets = {}
        if names := [*(origin.column for origin in feed.origins), *feed.columns_without_origin]:
            facets["schema"] = self._facet("SchemaDatasetFacet", fields=[{"name": name} for name in names])
        fields = {
            origin.column: {"inputFields": [{**self._dataset(table), "field": name} for table, name in origin.sources]}
            for origin in feed.origins
            if origin.sources
        }
        if fields:
            facets["columnLineage"] = self._facet("ColumnLineageDatasetFacet", fields=fields)
        if feed.report.is_view:
            facets["datasetType"] = self._facet("DatasetTypeDatasetFacet", datasetType="VIEW")
        return facets

    def _facet(self, kind: str, **values: object) -> Json:
        schema = f"{_SPEC}/facets/{_FACET_VERSIONS[kind]}/{kind}.json#/$defs/{kind}"
        return {"_producer": self._producer, "_schemaURL": schema, **values}

    def _dataset(self, name: str) -> Json:
        scheme, is_url, rest = name.partition("://")
        if is_url:
            host, _, path = rest.partition("/")
            return {"namespace": f"{scheme}://{host}", "name": path or "/"}
        if is_path(name):
            return {"namespace": "file", "name": name[name.index("/") :]}
        warehouse, table = split_warehouse(name)
        return {"namespace": self._namespaces.get(warehouse, warehouse), "name": table}


class Sent(NamedTuple):
    taken: int
    problems: list[str]


def endpoint_of(url: str) -> str:
    """A bare host gets OpenLineage's usual route. Raises UsageError."""
    if not is_http_url(url):
        raise UsageError(f'--url: not a URL like "http://marquez:5000{_DEFAULT_ROUTE}"')
    parts = urlsplit(url)
    return url if parts.path.strip("/") else parts._replace(path=_DEFAULT_ROUTE).geturl()


def send(events: Iterable[Json], url: str, token: str, progress: Callable[[int], None]) -> Sent:
    """Goes on past an event that is refused, and stops when the endpoint is down."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    taken, problems = 0, list[str]()
    for done, event in enumerate(events, 1):
        try:
            _post(url, event, headers)
            taken += 1
        except Undelivered as error:
            problems.append(f"{event['job']['name']}: {error}")
            if not isinstance(error, Rejected) or (not taken and done == _REFUSALS_AT_START):
                break
        progress(done)
    return Sent(taken, problems)


def _post(url: str, event: Json, headers: Mapping[str, str]) -> None:
    for wait in _RETRY_WAITS:
        try:
            return web.call("POST", url, _TIMEOUT, event, headers)
        except Rejected:
            raise
        except Undelivered:
            time.sleep(wait)
    return web.call("POST", url, _TIMEOUT, event, headers)
