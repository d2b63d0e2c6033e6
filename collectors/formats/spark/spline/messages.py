"""The messages of Spline's producer API, 1.0 to 1.2, as far as linemon reads them."""

import re
from typing import Any

from msgspec import Struct

from collectors.framing.json_messages import Millis
from collectors.secrets import excerpt

API_VERSIONS = ("1", "1.1", "1.2")

# API 1.0 numbers its operations.
Id = str | int


def version_problem(version: str) -> str | None:
    if re.sub(r"(?:\.0)+$", "", version) in API_VERSIONS:
        return None
    return f'Spline producer API version "{excerpt(version, 20)}" is unknown; 1.0 to 1.2 are read'


class Operation(Struct, rename="camel"):
    id: Id | None = None
    name: str | None = None
    child_ids: list[Id] | None = None
    output: list[Id] | None = None
    # API 1.0's name for `output`. Its producers may put anything here.
    schema: Any = None
    params: dict[str, Any] | None = None
    extra: dict[str, Any] | None = None

    @property
    def node(self) -> str:
        """Spark's name for the node."""
        return self.name or str((self.extra or {}).get("name") or "")

    @property
    def attributes(self) -> list[Id] | None:
        """Gives the operation's output attributes, or None if they are those of its child."""
        if self.output is None and isinstance(self.schema, list):
            return [id for id in self.schema if isinstance(id, Id)]
        return self.output

    def param(self, name: str) -> Any:
        return (self.params or {}).get(name)


class ReadOperation(Operation, kw_only=True):
    input_sources: list[str]


class WriteOperation(Operation, kw_only=True):
    output_source: str
    append: bool = False


class Operations(Struct):
    write: WriteOperation
    reads: list[ReadOperation] | None = None
    other: list[Operation] | None = None


class Node(Struct, rename="camel"):
    """An attribute, a function or a constant."""

    id: Id
    name: str | None = None
    child_refs: list[Any] | None = None
    extra: dict[str, Any] | None = None


class Expressions(Struct):
    functions: list[Node] | None = None
    constants: list[Node] | None = None


class Plan(Struct, rename="camel"):
    operations: Operations
    id: str | None = None
    name: str | None = None
    labels: dict[str, Any] | None = None
    attributes: list[Node] | None = None
    expressions: Expressions | None = None
    system_info: dict[str, Any] | None = None
    agent_info: dict[str, Any] | None = None
    extra_info: dict[str, Any] | None = None


class Event(Struct, rename="camel"):
    plan_id: str
    timestamp: Millis
    duration_ns: int | None = None
    error: Any = None
    extra: dict[str, Any] | None = None
