"""The parts of an OpenLineage event that linemon reads. The decoder passes over the rest unbuilt."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct, field

from collectors.model.facts import Kind


class _Part(Struct, frozen=True, rename="camel", gc=False, omit_defaults=True):
    pass


class Identifier(_Part, frozen=True):
    namespace: str = ""
    name: str = ""
    type: str = ""


class Transformation(_Part, frozen=True):
    type: str = ""


class InputField(Identifier, frozen=True):
    field: str = ""
    transformations: tuple[Transformation, ...] = ()


class FieldLineage(_Part, frozen=True):
    # The `columnLineage` facet uses the first name and the `lineage` facet the second.
    input_fields: tuple[InputField, ...] = ()
    inputs: tuple[InputField, ...] = ()


class ColumnLineage(_Part, frozen=True):
    fields: dict[str, FieldLineage] = {}
    dataset: tuple[InputField, ...] = ()


class LineageEntry(Identifier, frozen=True):
    inputs: tuple[InputField, ...] = ()
    fields: dict[str, FieldLineage] = {}


class Named(_Part, frozen=True):
    name: str = ""


class Schema(_Part, frozen=True):
    fields: tuple[Named, ...] = ()


class Symlinks(_Part, frozen=True):
    identifiers: tuple[Identifier, ...] = ()


class Lifecycle(_Part, frozen=True):
    lifecycle_state_change: str = ""
    previous_identifier: Identifier | None = None


class DatasetType(_Part, frozen=True):
    dataset_type: str = ""


class DbtConfig(_Part, frozen=True):
    materialized: str = ""


class DbtModel(_Part, frozen=True):
    config: DbtConfig = DbtConfig()


class Catalog(_Part, frozen=True):
    name: str = ""
    type: str = ""


class DatasetFacets(_Part, frozen=True):
    schema: Schema = Schema()
    symlinks: Symlinks = Symlinks()
    catalog: Catalog = Catalog()
    column_lineage: ColumnLineage | None = None
    lineage: LineageEntry | None = None
    lifecycle_state_change: Lifecycle = Lifecycle()
    dataset_type: DatasetType = DatasetType()
    dbt_model: DbtModel = field(default=DbtModel(), name="dbt_model")


class SubsetPartition(_Part, frozen=True):
    identifier: str = ""
    dimensions: dict[str, Any] = {}


class Condition(_Part, frozen=True):
    type: str = ""
    partitions: tuple[SubsetPartition, ...] = ()
    locations: tuple[str, ...] = ()
    left: Condition | None = None
    right: Condition | None = None


class Subset(_Part, frozen=True):
    input_condition: Condition | None = None
    output_condition: Condition | None = None


class OwnWrite(_Part, frozen=True):
    """From linemon's Spark hook: what OpenLineage has no facet for."""

    kind: Kind = Kind.INSERT
    constants: tuple[str, ...] = ()
    dynamic_keys: tuple[str, ...] = ()
    fixed: dict[str, str] = {}
    partition_count: int | None = None


class UseFacets(_Part, frozen=True):
    subset: Subset = Subset()
    own_write: OwnWrite | None = field(default=None, name="linemon_write")


class Dataset(_Part, frozen=True):
    name: str
    namespace: str = ""
    facets: DatasetFacets = DatasetFacets()
    input_facets: UseFacets = UseFacets()
    output_facets: UseFacets = UseFacets()


class RunId(_Part, frozen=True):
    run_id: str = ""


class Parent(_Part, frozen=True):
    run: RunId = RunId()
    job: Identifier = Identifier()


class ExternalQuery(_Part, frozen=True):
    external_query_id: str = ""


class HiveQuery(_Part, frozen=True):
    query_id: str = ""
    operation_name: str = ""


class HiveSession(_Part, frozen=True):
    username: str = ""


class TrinoMetadata(_Part, frozen=True, rename=None):
    query_id: str = ""


class TrinoContext(_Part, frozen=True):
    user: str = ""


class SparkApplication(_Part, frozen=True):
    user_name: str = ""


class TaskError(_Part, frozen=True):
    error_message: str = ""


class ExtractionError(_Part, frozen=True):
    failed_tasks: int = 0
    errors: tuple[TaskError, ...] = ()


class RunFacets(_Part, frozen=True):
    parent: Parent = Parent()
    external_query: ExternalQuery = ExternalQuery()
    extraction_error: ExtractionError = ExtractionError()
    processing_engine: Named = field(default=Named(), name="processing_engine")
    hive_query: HiveQuery = field(default=HiveQuery(), name="hive_query")
    hive_session: HiveSession = field(default=HiveSession(), name="hive_session")
    trino_metadata: TrinoMetadata = field(default=TrinoMetadata(), name="trino_metadata")
    trino_context: TrinoContext = field(default=TrinoContext(), name="trino_query_context")
    spark_application: SparkApplication = field(default=SparkApplication(), name="spark_applicationDetails")


class Run(RunId, frozen=True):
    facets: RunFacets = RunFacets()


class JobType(_Part, frozen=True):
    processing_type: str = ""
    integration: str = ""
    job_type: str = ""


class SqlFacet(_Part, frozen=True):
    query: str = ""
    dialect: str = ""


class JobLineage(_Part, frozen=True):
    entries: tuple[LineageEntry, ...] = ()


class JobFacets(_Part, frozen=True):
    job_type: JobType = JobType()
    sql: SqlFacet = SqlFacet()
    lineage: JobLineage = JobLineage()


class Job(_Part, frozen=True):
    name: str = ""
    namespace: str = ""
    facets: JobFacets = JobFacets()


class Event(_Part, frozen=True):
    event_type: str = ""
    event_time: str = ""
    producer: str = ""
    schema_url: str = field(default="", name="schemaURL")
    run: Run | None = None
    job: Job | None = None
    dataset: Dataset | None = None
    inputs: tuple[Dataset, ...] = ()
    outputs: tuple[Dataset, ...] = ()


_decode = msgspec.json.Decoder(Event).decode
_WITHDRAWN = re.compile(r'"_deleted"\s*:\s*true')


def read_event(text: str) -> tuple[Event, list[str]]:
    """The event, and what was wrong with each facet that had to be left out. Raises msgspec.DecodeError."""
    try:
        if not ("_deleted" in text and _WITHDRAWN.search(text)):
            return _decode(text), []
    except msgspec.DecodeError:
        pass
    return _read_leniently(text)


def _load(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        # Python's own encoder writes these, though JSON has no such numbers.
        if "NaN" in text or "Infinity" in text:
            with suppress(ValueError):
                return json.loads(text)
        raise


def _read_leniently(text: str) -> tuple[Event, list[str]]:
    """The slow way, for an event with nulls, withdrawn facets, or facets of another shape."""
    document = _without_nulls(_load(text))
    problems = set()
    for facets, shape in _facet_groups(document):
        for name, facet in list(facets.items()):
            if isinstance(facet, dict) and facet.get("_deleted") is True:
                del facets[name]
                continue
            try:
                msgspec.convert({name: facet}, shape, strict=False)
            except msgspec.ValidationError as error:
                problems.add(f"the {name} facet was left out: {error}")
                del facets[name]
    return msgspec.convert(document, Event, strict=False), sorted(problems)


def _without_nulls(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_nulls(item) for item in value if item is not None]
    if not isinstance(value, dict):
        return value
    # A partition's dimension may be null, which is a value like any other.
    return {
        key: item if key == "dimensions" else _without_nulls(item) for key, item in value.items() if item is not None
    }


def _facet_groups(document: Any) -> Iterator[tuple[dict[str, Any], type[_Part]]]:
    if not isinstance(document, dict):
        return
    places: list[tuple[Any, str, type[_Part]]] = [
        (document.get("run"), "facets", RunFacets),
        (document.get("job"), "facets", JobFacets),
    ]
    for datasets in (document.get("inputs"), document.get("outputs"), [document.get("dataset")]):
        for dataset in datasets if isinstance(datasets, list) else ():
            places.append((dataset, "facets", DatasetFacets))
            places += [(dataset, key, UseFacets) for key in ("inputFacets", "outputFacets")]
    for holder, key, shape in places:
        if isinstance(holder, dict) and isinstance(holder.get(key), dict):
            yield holder[key], shape
