"""The fields that linemon reads from Spark's listener events."""

from typing import Any

from msgspec import Raw, Struct, field


class AnyEvent(Struct):
    name: str = field(name="Event")


class Environment(Struct):
    properties: dict[str, Any] = field(name="Spark Properties", default_factory=dict)


class ApplicationStart(Struct):
    name: str = field(name="App Name", default="")
    id: str | None = field(name="App ID", default=None)
    attempt: str | None = field(name="App Attempt ID", default=None)
    user: str = field(name="User", default="")


class Start(Struct, rename="camel"):
    execution_id: int
    root_execution_id: int | None = None
    description: str | None = None
    details: str | None = None
    physical_plan_description: str | None = None
    spark_plan_info: Raw = Raw(b"null")
    time: int | None = None
    modified_configs: dict[str, Any] | None = None
    query_id: str | None = None


class End(Struct, rename="camel"):
    execution_id: int
    time: int | None = None
    error_message: str | None = None


class NewPlan(Struct, rename="camel"):
    execution_id: int
    spark_plan_info: Raw = Raw(b"null")


class Accumulators(Struct, rename="camel"):
    execution_id: int
    accum_updates: list[tuple[int, int]] = []


class JobStart(Struct):
    id: int = field(name="Job ID")
    properties: dict[str, Any] = field(name="Properties", default_factory=dict)


class JobEnd(Struct):
    id: int = field(name="Job ID")
    result: dict[str, Any] = field(name="Job Result", default_factory=dict)


class NewPartitions(Struct, rename="camel"):
    database: str
    name: str
    part_specs: list[dict[str, str | None]] = []
