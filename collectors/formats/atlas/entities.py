"""The entities of one Atlas notification, and linemon's names for them."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from collectors.model.facts import Column
from collectors.model.names import is_path

_CLUSTER = re.compile(r"@[^@/]*$")
# After the name of a temporary table, where the hook is set to report those.
_TEMPORARY = re.compile(r"_temp-[^.@]*")


class Entity(Struct, rename="camel"):
    """An entity, or a reference to one."""

    type_name: str = ""
    guid: str | None = None
    attributes: dict[str, Any] | None = None
    relationship_attributes: dict[str, Any] | None = None
    unique_attributes: dict[str, Any] | None = None

    def get(self, key: str) -> Any:
        """Older hooks keep relationships among the attributes."""
        places = (self.relationship_attributes, self.attributes, self.unique_attributes)
        return next((place[key] for place in places if place and place.get(key)), None)

    def text(self, key: str) -> str:
        value = self.get(key)
        return value if isinstance(value, str) else ""

    @property
    def name(self) -> str:
        """Its qualified name, without the cluster."""
        return _CLUSTER.sub("", self.text("qualifiedName"))

    @property
    def is_temporary(self) -> bool:
        return self.get("temporary") is True or _TEMPORARY.search(self.name) is not None


class Entities(Struct, rename="camel", dict=True):
    entities: list[Entity] | None = None
    referred_entities: dict[str, Entity] | None = None

    def __post_init__(self) -> None:
        self._all = [*(self.entities or ()), *(self.referred_entities or {}).values()]
        self._by_guid = {entity.guid: entity for entity in self._all if entity.guid} | (self.referred_entities or {})
        self._parts: dict[str, dict[str | int | None, list[Entity]]] = {}

    def of_type(self, type_name: str) -> list[Entity]:
        return [entity for entity in self._all if entity.type_name == type_name]

    def related(self, entity: Entity, key: str) -> list[Entity]:
        """The entities themselves where the message has them, and else the bare references."""
        value = entity.get(key) or []
        references = msgspec.convert(value if isinstance(value, list) else [value], list[Entity])
        return [self._by_guid.get(reference.guid or "", reference) for reference in references]

    def parts_of(self, owner: Entity, type_name: str, key: str) -> list[Entity]:
        """The entities of a type whose `key` refers to `owner`, or to nothing."""
        if type_name not in self._parts:
            by_owner = self._parts[type_name] = {}
            for part in self.of_type(type_name):
                for name in {each.name or id(each) for each in self.related(part, key)} or [None]:
                    by_owner.setdefault(name, []).append(part)
        parts = self._parts[type_name]
        return parts.get(owner.name or id(owner), []) + parts.get(None, [])

    def columns_of(self, table: Entity) -> tuple[str, ...]:
        columns = [*self.related(table, "columns"), *self.related(table, "partitionKeys")]
        names = tuple(column_of(column)[1] for column in columns)
        return names if all(names) else ()

    def locations(self) -> Iterator[tuple[str, str]]:
        for table in self.of_type("hive_table"):
            for storage in self.related(table, "sd"):
                if is_path(location := storage.text("location")) and table.name and not table.is_temporary:
                    yield dataset_of(table), location.rstrip("/")


def dataset_of(entity: Entity) -> str:
    """Empty for what is neither a Hive table nor a path."""
    if entity.type_name == "hive_table":
        return _TEMPORARY.sub("", entity.name).lower()
    # A path's qualified name is lower-cased. So is its `path` by default, but not its `name`.
    path, name = entity.text("path") or entity.name, entity.text("name").rstrip("/")
    if not is_path(path):
        return ""
    path = path.rstrip("/")
    return path[: -len(name)] + name if name and path.lower().endswith(name.lower()) else path


def column_of(entity: Entity) -> Column:
    """Two empty strings for what is no column."""
    parts = _TEMPORARY.sub("", entity.name).lower().split(".", 2)
    return (f"{parts[0]}.{parts[1]}", parts[2]) if len(parts) == 3 else ("", "")
