"""The address of the server that holds a table, from the namespace that an event gives it."""

import re
from collections.abc import Iterator
from functools import lru_cache

from collectors.model.names import CATALOG_MARK

_SCHEME_ALIASES = {"postgresql": "postgres", "thrift": "hive", "mssql": "sqlserver", "mariadb": "mysql"}
_USUAL_PORTS = {"postgres": 5432, "hive": 9083, "mysql": 3306, "sqlserver": 1433, "redshift": 5439, "oracle": 1521}
# These name an engine or a folder. Many of either serve one set of tables, so they say nothing of whose a table is.
_NO_SERVER = re.compile(
    r"spark.*|databricks|(?:aws)?athena|trino|presto|kyuubi|impala|flink.*|hive2|bigquery|duckdb|sqlite"
    r"|file|.*fss?|s3[an]?|gc?s|wasbs?|adl|oss|cosn?|obs|alluxio"
)
_URL = re.compile(r"(?:jdbc:)?([a-z][\w+.-]*)://(?:[^/@]*@)?([^/?;]+)")
_UNITY_CATALOG = re.compile(r"/__unitystorage/catalogs/([\w-]+)")
_GLUE = re.compile(r"(?:arn:)?aws[\w-]*:glue:([\w-]+):(\d+)")


@lru_cache(maxsize=4096)
def address_of(namespace: str) -> str:
    """Gives `scheme://host[:port]`, or "" if the namespace names no server."""
    place, _, catalog = namespace.lower().partition(CATALOG_MARK)
    if unity := _UNITY_CATALOG.search(place):
        return f"unity://{unity[1]}"
    if glue := _GLUE.match(place):
        return f"glue://{glue[2]}.{glue[1]}"
    url = _URL.match(place)
    if url is None or _NO_SERVER.fullmatch(url[1]):
        return f"catalog://{catalog}" if catalog else ""
    scheme = _SCHEME_ALIASES.get(url[1], url[1])
    # Of a list of hosts that stand in for one another, the first names them all.
    host = min(url[2].split(","))
    return f"{scheme}://{host.removesuffix(f':{_USUAL_PORTS.get(scheme)}')}"


def scheme_of(address: str) -> str:
    return address.partition("://")[0]


def labels_for(address: str) -> Iterator[str]:
    """Gives prefixes for the address's tables, shortest first."""
    scheme, _, host = address.partition("://")
    first = host.partition(":")[0].partition(".")[0]
    if scheme == "unity":
        yield f"unity-{first[:8]}"
    elif not first.isdigit():
        yield first
    yield from (re.sub(r"\W+", "-", text) for text in (host, address))
