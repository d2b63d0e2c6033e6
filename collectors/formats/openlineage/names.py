"""From OpenLineage's namespace and name to linemon's name for a dataset."""

import re
from functools import lru_cache
from typing import NamedTuple

from collectors.formats.openlineage.events import Catalog, Dataset, Identifier
from collectors.model.facts import Partition
from collectors.model.names import (
    CATALOG_MARK,
    SESSION_CATALOGS,
    WILDCARD,
    in_namespace,
    is_partition_folder,
    is_path,
    parse_partition,
    split_namespace,
)

_FILE_SYSTEMS = (
    "file|hdfs|webhdfs|viewfs|ofs|o3fs|alluxio|maprfs|dbfs|s3[an]?|gs|gcs|abfss?|wasbs?|adl|oss|cosn?|obs|s?ftps?|smb"
)
_STORAGE = re.compile(rf"(?:{_FILE_SYSTEMS}|kafka|pulsar|pubsub|kinesis)(?::|$)", re.IGNORECASE)
_GLUE = ("arn:aws:glue:", "aws:glue:", "arn:aws-cn:glue:", "arn:aws-us-gov:glue:")
_URL = re.compile(r"([a-zA-Z][\w+.-]*:(?://[^/]*)?)(.*)", re.DOTALL)
_DATA_FILE = re.compile(r"part-|\d+_\d+|[^=]*\.\w+$")
_QUOTES = str.maketrans("", "", '"`[]')


class DatasetName(NamedTuple):
    name: str
    # From the `key=value` folders at the end of a path, which are no part of its name.
    partition: Partition = ()


class Names:
    """The names in one event. Its facets refer to a dataset by the name that its symlinks replace."""

    def __init__(self, default_schema: str, *, hive_catalog: bool) -> None:
        self._default_schema = default_schema
        self._hive_catalog = hive_catalog
        self._tables: dict[DatasetName, str] = {}
        self.locations: set[tuple[str, str]] = set()

    def learn(self, dataset: Dataset) -> None:
        own, catalog = self.place(dataset.namespace, dataset.name), dataset.facets.catalog
        links = [link for link in dataset.facets.symlinks.identifiers if link.name]
        table = next((link for link in links if link.type.upper() == "TABLE" and _lasts(link, catalog)), None)
        name = own.name
        if table:
            has_catalog = catalog.name not in ("", *SESSION_CATALOGS)
            namespace = table.namespace.rstrip("/") + (CATALOG_MARK + catalog.name if has_catalog else "")
            name = _table(namespace, table.name, self._default_schema if self._hive_catalog else "")
            self._link(name, own)
        for link in links:
            if link.type.upper() == "LOCATION" and not is_path(name):
                self._link(name, _path(link.namespace, link.name))
        # SQL and plans name the table with the catalog, which the symlink leaves to a facet.
        namespace, short = split_namespace(name)
        if catalog.name not in ("", *SESSION_CATALOGS) and not is_path(name) and short.count(".") == 1:
            self.locations.add((name, in_namespace(namespace, f"{catalog.name.lower()}.{short}")))

    def resolve(self, namespace: str, name: str) -> DatasetName:
        place = self.place(namespace, name)
        table = self._tables.get(place) or self._tables.get(DatasetName(place.name))
        return DatasetName(table, place.partition) if table else place

    def _link(self, table: str, place: DatasetName) -> None:
        self._tables[place] = table
        self._tables.setdefault(DatasetName(place.name), table)
        if is_path(place.name):
            self.locations.add((table, place.name))

    def place(self, namespace: str, name: str) -> DatasetName:
        return _place(namespace, name, self._default_schema if namespace.startswith("hive:") else "")


@lru_cache(maxsize=8192)
def _place(namespace: str, name: str, schema: str) -> DatasetName:
    has_folders = "/" in name and not namespace.startswith(_GLUE) and not _is_quoted(name)
    if has_folders or _STORAGE.match(namespace):
        return _path(namespace, name)
    return DatasetName(_table(namespace, name, schema))


def unquoted(name: str) -> str:
    return name.translate(_QUOTES).strip()


def _lasts(link: Identifier, catalog: Catalog) -> bool:
    """A name in Flink's in-memory catalog means nothing outside its job."""
    return "in_memory" not in catalog.type.lower() and not unquoted(link.name).startswith("default_catalog.")


def _is_quoted(name: str) -> bool:
    return name.endswith(('"', "`"))


def _table(namespace: str, name: str, schema: str) -> str:
    if namespace.startswith(_GLUE):
        name = name.removeprefix("table/").replace("/", ".")
    name = unquoted(name).lower()
    if schema and "." not in name:
        name = f"{schema}.{name}"
    return in_namespace(namespace.rstrip("/"), name)


def _path(namespace: str, name: str) -> DatasetName:
    whole = name if "://" in name or name.startswith(f"{namespace}:/") else _join(namespace, name)
    url = _URL.match(whole)
    root, path = (url[1], url[2]) if url else ("", whole)
    if root.lower() in ("file:", "file://", "file://localhost"):
        root = ""
    path, partition = _split_partition(_without_glob(path).rstrip("/"))
    return DatasetName(root + (path or ("" if "//" in root else "/")), partition)


def _without_glob(path: str) -> str:
    """A glob stands for files of one dataset, whereas in a name a star means an unknown part."""
    return (path.partition(WILDCARD)[0].rpartition("/")[0] or path) if WILDCARD in path else path


def _split_partition(path: str) -> tuple[str, Partition]:
    """Only the last folders count: in `/data/env=prod/orders`, `env=prod` is part of the name."""
    parts = path.split("/")
    end = len(parts) - bool(_DATA_FILE.match(parts[-1]))
    start = end
    while start > 0 and is_partition_folder(parts[start - 1]):
        start -= 1
    if start == end:
        return path, ()
    return "/".join(parts[:start]), parse_partition("/".join(parts[start:end]))


def _join(namespace: str, name: str) -> str:
    if ":" not in namespace:
        # An absolute path is itself, whatever label its producer gave the namespace.
        is_label = not namespace or (name.startswith("/") and not _STORAGE.match(namespace))
        namespace = "" if is_label else f"{namespace}:"
    base = namespace if namespace.endswith("://") else namespace.rstrip("/")
    return f"{base}/{name.lstrip('/')}"


def partition_in(location: str) -> Partition:
    return _path("", location).partition
