"""What an OpenLineage event says was read and written."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from collectors.formats.openlineage.events import Condition, Dataset, Event, FieldLineage, InputField, OwnWrite
from collectors.formats.openlineage.names import Names, partition_in
from collectors.model.facts import NO_PARTITIONS, Column, Kind, Lineage, Origin, Partition, Partitions, Read, Write
from collectors.model.names import NULL_PARTITION_VALUE, parse_partition
from collectors.sized_cache import SizedCache

_encode = msgspec.json.Encoder().encode
_CHANGES = {"DROP": Kind.DROP, "TRUNCATE": Kind.ALTER, "ALTER": Kind.ALTER, "RENAME": Kind.ALTER}
_HIVE_OPERATIONS = {"LOAD": Kind.LOAD, "IMPORT": Kind.LOAD, "CREATETABLE_AS_SELECT": Kind.CTAS}


@dataclass(slots=True)
class _Output:
    """What an event says of one target. It may list the target several times, once for each partition folder."""

    kind: Kind = Kind.INSERT
    renamed_from: str = ""
    schema: tuple[str, ...] = ()
    inputs: set[str] = field(default_factory=set)
    origins: dict[str, set[Column]] = field(default_factory=dict)
    indirect: set[Column] = field(default_factory=set)
    partitions: set[Partition] = field(default_factory=set)
    lists_partitions: bool = False
    own: OwnWrite | None = None

    def write(self, target: str, *, alone: bool) -> Write:
        # An only output is fed by all that its run reads, which one event need not list.
        inputs = () if alone else tuple(sorted(self.inputs))
        lineage = Lineage(
            target,
            self.kind,
            (self.renamed_from,) if self.renamed_from else inputs,
            tuple(Origin(column, tuple(sorted(sources))) for column, sources in sorted(self.origins.items())),
            tuple(sorted(self.indirect)),
            self.schema,
        )
        named = tuple(sorted(self.partitions))
        if self.own and self.own.dynamic_keys:
            fixed = tuple(self.own.fixed.items())
            return Write(lineage, Partitions(named, self.own.dynamic_keys, fixed, self.own.partition_count))
        if named:
            return Write(lineage, Partitions(named=named))
        return Write(lineage, Partitions(count=0) if self.lists_partitions else NO_PARTITIONS)


class Touched(NamedTuple):
    writes: tuple[Write, ...]
    reads: tuple[Read, ...]
    locations: tuple[tuple[str, str], ...]


# The events of a run, and often the runs of a job, say the same of their datasets.
_known: SizedCache[Touched] = SizedCache(16 * 2**20)


def touched_by(event: Event, tool: str, default_schema: str) -> Touched:
    stated = event.job.facets.lineage.entries if event.job else ()
    operation = event.run.facets.hive_query.operation_name if event.run else ""
    try:
        said = _encode((event.inputs, event.outputs, event.dataset, stated, operation, tool, default_schema))
    except UnicodeError:  # half a surrogate pair
        return _touched_by(event, tool, default_schema)
    touched = _known.get(said)
    if touched is None:
        touched = _touched_by(event, tool, default_schema)
        _known.put(said, touched, 4 * len(said) + 1000)
    return touched


def _touched_by(event: Event, tool: str, default_schema: str) -> Touched:
    names = Names(default_schema, hive_catalog=tool in ("spark", "hive"))
    for dataset in (*event.inputs, *event.outputs, *filter(None, [event.dataset])):
        names.learn(dataset)
    # dbt's schema facet lists only the columns that somebody documented.
    datasets = _Datasets(event, names, whole_schemas=tool != "dbt")
    return Touched(datasets.writes, datasets.reads, tuple(sorted(names.locations)))


class _Datasets:
    def __init__(self, event: Event, names: Names, *, whole_schemas: bool) -> None:
        self._names = names
        self._reads: defaultdict[str, set[Partition]] = defaultdict(set)
        self._outputs: defaultdict[str, _Output] = defaultdict(_Output)
        for dataset in event.inputs:
            self._add_input(dataset)
        for entry in event.job.facets.lineage.entries if event.job else ():
            if entry.type == "JOB":
                self._add_reads(entry.inputs)
            elif entry.name:
                target = names.resolve(entry.namespace, entry.name).name
                self._add_stated_lineage(self._outputs[target], entry.inputs, entry.fields)
        operation = event.run.facets.hive_query.operation_name if event.run else ""
        for dataset in event.outputs:
            self._add_output(dataset, _HIVE_OPERATIONS.get(operation, Kind.INSERT), whole_schemas)

    @property
    def reads(self) -> tuple[Read, ...]:
        return tuple(Read(name, tuple(sorted(found))) for name, found in sorted(self._reads.items()))

    @property
    def writes(self) -> tuple[Write, ...]:
        alone = len(self._outputs) == 1
        return tuple(self._outputs[target].write(target, alone=alone) for target in sorted(self._outputs))

    def _add_input(self, dataset: Dataset) -> None:
        name, folder = self._names.resolve(dataset.namespace, dataset.name)
        self._reads[name].update(_partitions(dataset.input_facets.subset.input_condition, folder))

    def _add_reads(self, sources: Iterable[InputField]) -> None:
        for source in sources:
            if source.name and source.type != "JOB":
                self._reads.setdefault(self._names.resolve(source.namespace, source.name).name, set())

    def _add_output(self, dataset: Dataset, kind: Kind, whole_schemas: bool) -> None:
        name, folder = self._names.resolve(dataset.namespace, dataset.name)
        output, facets = self._outputs[name], dataset.facets
        if facets.column_lineage:
            self._add_lineage(output, facets.column_lineage.dataset, facets.column_lineage.fields)
        if facets.lineage:
            self._add_stated_lineage(output, facets.lineage.inputs, facets.lineage.fields)
        if whole_schemas and facets.schema.fields:
            output.schema = tuple(dict.fromkeys(each.name.lower() for each in facets.schema.fields if each.name))
        condition = dataset.output_facets.subset.output_condition
        output.partitions.update(_partitions(condition, folder))
        output.lists_partitions |= bool(condition and condition.type == "partition" and not condition.partitions)

        change = facets.lifecycle_state_change.lifecycle_state_change.upper()
        previous = facets.lifecycle_state_change.previous_identifier
        if change == "RENAME" and previous and previous.name:
            output.kind = Kind.RENAME
            old = self._names.resolve(previous.namespace, previous.name).name
            # An external table keeps its folder, which this event ties to the new name.
            output.renamed_from = old if old != name else self._names.place(previous.namespace, previous.name).name
        elif change in _CHANGES:
            output.kind = _CHANGES[change]
        elif "view" in (facets.dataset_type.dataset_type.lower(), facets.dbt_model.config.materialized):
            output.kind = Kind.VIEW
        elif change == "CREATE" and kind is Kind.INSERT:
            output.kind = Kind.CTAS if self._reads or output.inputs else Kind.CREATE
        else:
            output.kind = kind
        if output.kind is Kind.DROP and folder:
            output.kind = Kind.ALTER  # the table stays when a partition's folder goes
        if own := dataset.output_facets.own_write:
            output.own, output.kind = own, own.kind
            for column in own.constants:
                output.origins.setdefault(column.lower(), set())

    def _add_stated_lineage(
        self, output: _Output, inputs: tuple[InputField, ...], fields: Mapping[str, FieldLineage]
    ) -> None:
        """The `lineage` facet may stand in for the event's own inputs and outputs."""
        self._add_lineage(output, inputs, fields)
        for name in output.inputs:
            self._reads.setdefault(name, set())

    def _add_lineage(
        self, output: _Output, whole_table: tuple[InputField, ...], fields: Mapping[str, FieldLineage]
    ) -> None:
        uses = [("", whole_table)]
        uses += [(column.lower(), each.input_fields or each.inputs) for column, each in fields.items()]
        for column, sources in uses:
            for source in sources:
                if not source.name or source.type == "JOB":
                    continue
                table = self._names.resolve(source.namespace, source.name).name
                output.inputs.add(table)
                if not source.field or source.field == "*":
                    continue
                origin = (table, source.field.lower())
                indirect = [each.type.upper() == "INDIRECT" for each in source.transformations]
                if not column or any(indirect):
                    output.indirect.add(origin)
                if column and not (indirect and all(indirect)):
                    output.origins.setdefault(column, set()).add(origin)


def _partitions(condition: Condition | None, folder: Partition) -> list[Partition]:
    listed = [partition for partition in _listed(condition) if partition]
    return listed or ([folder] if folder else [])


def _listed(condition: Condition | None) -> Iterator[Partition]:
    if condition is None:
        return
    for each in condition.partitions:
        values = tuple((key.lower(), _text(value)) for key, value in each.dimensions.items())
        yield values or parse_partition(each.identifier)
    yield from map(partition_in, condition.locations)
    yield from _listed(condition.left)
    yield from _listed(condition.right)


def _text(value: Any) -> str:
    if value is None or value == "":
        return NULL_PARTITION_VALUE
    return str(value).lower() if isinstance(value, bool) else str(value)
