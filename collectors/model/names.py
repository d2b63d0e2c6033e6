"""How facts spell datasets and partitions.

A dataset's name is one string:

- a table: its parts without quotes, joined by dots (`db.t`, `catalog.schema.t`), in lower case unless
  the engine tells cases apart;
- a path: an absolute path or a URL (`/data/x`, `s3://bucket/x`, `kafka://broker/topic`);
- a pattern: either of those with `*` for each piece that is known only at run time (`ads.region_*`).

A table may carry the namespace that its event gave it, through `in_namespace`.
"""

import re
from functools import lru_cache
from urllib.parse import unquote

from collectors.model.facts import Partition

WILDCARD = "*"
NULL_PARTITION_VALUE = "__HIVE_DEFAULT_PARTITION__"

# Spark gives this name to the metastore that it sits on. Other engines leave it unnamed.
SESSION_CATALOGS = ("spark_catalog",)
# A namespace may end in this mark and the name of a catalog, which tells namesakes apart where no address does.
CATALOG_MARK = "#"

_SYSTEM_SCHEMA = re.compile(r"information_schema|pg_(?:catalog|toast.*|temp.*|internal)|performance_schema", re.I)
# These hold an engine's own views, or its stand-in for a query that it hands to another engine.
_SYSTEM_TABLE = re.compile(
    r"(?:system|jmx)\.[^.]+\.[^.]+|snowflake\.\w+_usage\.[^.]+|(?:[^.]+\.)*(?:_generated\._generated_query"
    r"|sys\.[^.]+|information_schema\.[^.]+|__tables__|_dummy_table"
    r"|(?:public|default|main)\.(?:dual|(?:pg|stl|stv|svl|svv|sqlite|duckdb)_\w+))",
    re.IGNORECASE,
)
_NAMESPACE_END = "\x1f"
_NEXT_KEY = re.compile(r", (?=\w+=)")
# The characters that Hive's FileUtils escapes in a partition's name.
_ESCAPED = re.compile(r"""[\x00-\x1f\x7f"#%'*/:=?\\{\[\]^]""")


def in_namespace(namespace: str, table: str) -> str:
    return f"{namespace}{_NAMESPACE_END}{table}" if namespace else table


def split_namespace(name: str) -> tuple[str, str]:
    namespace, _, rest = name.rpartition(_NAMESPACE_END)
    return namespace, rest


def is_path(name: str) -> bool:
    return _NAMESPACE_END not in name and (name.startswith("/") or ":/" in name)


def is_pattern(name: str) -> bool:
    return WILDCARD in name


def is_system_schema(schema: str) -> bool:
    return _SYSTEM_SCHEMA.fullmatch(schema) is not None


@lru_cache(maxsize=2**14)
def is_system_table(table: str) -> bool:
    return any(map(is_system_schema, table.split(".")[-2:-1])) or _SYSTEM_TABLE.fullmatch(table) is not None


def same_table(one: str, other: str) -> bool:
    """Within one record, a name is the same with or without its catalog."""
    one, other = (split_namespace(name)[1].lower() for name in (one, other))
    return one == other or one.endswith(f".{other}") or other.endswith(f".{one}")


def last_part(name: str) -> str:
    return name if is_path(name) else split_namespace(name)[1].rpartition(".")[2].lower()


def is_partition_folder(folder: str) -> bool:
    """Whether a folder is named `key=value`."""
    key, equals, _ = folder.partition("=")
    return bool(equals) and key.isidentifier()


def fits(name: str, pattern: str) -> bool:
    """Whether `name` is one of those that `pattern` stands for. Only `*` is special, and case is not."""
    first, *pieces = _pieces(pattern)
    name = name.lower()
    if not pieces:
        return name == first
    if not name.startswith(first):
        return False
    # A scan, as a regular expression backtracks without end on patterns with many stars.
    at = len(first)
    for piece in pieces[:-1]:
        at = name.find(piece, at)
        if at < 0:
            return False
        at += len(piece)
    return name.endswith(pieces[-1], at)


@lru_cache(maxsize=4096)
def _pieces(pattern: str) -> tuple[str, ...]:
    return tuple(pattern.lower().split(WILDCARD))


def partition_name(partition: Partition) -> str:
    """`k1=v1/k2=v2`, escaped as SHOW PARTITIONS prints it."""
    return "/".join(f"{_escape(key)}={_escape(value) or NULL_PARTITION_VALUE}" for key, value in partition)


def parse_partition(name: str) -> Partition:
    """The inverse of `partition_name`. Folders that are not `key=value` are passed over."""
    folders = [folder.partition("=") for folder in name.split("/")]
    if "%" in name:
        folders = [(unquote(key), equals, unquote(value)) for key, equals, value in folders]
    return tuple([(key.lower(), value) for key, equals, value in folders if equals])


def printed_partition(text: str) -> Partition:
    """Reads `k1=v1, k2=v2`, as Java prints a map. Nothing is escaped, so a value may hold a comma."""
    pairs = (pair.partition("=") for pair in _NEXT_KEY.split(text))
    return tuple((key.lower(), value) for key, equals, value in pairs if equals)


def _escape(text: str) -> str:
    return _ESCAPED.sub(lambda match: f"%{ord(match[0]):02X}", text)
