"""What the paths in a job's logs stand for."""

import re
from collections.abc import Iterable

from collectors.model.facts import Kind, Lineage, Write
from collectors.model.names import is_path

# Folders that live only as long as one job or query: Hive's, Spark's, Pig's, Sqoop's and MapReduce's own.
_STAGING = re.compile(
    r"/(?:\.(?:hive-|spark-)?staging|\.sparkStaging|_tmp[._]|_task_tmp\.|_SCRATCH|_DYN\d|_sqoop/|-(?:mr|ext|local)-1\d{4}"
    r"|[^/]*hive_\d{4}-\d\d-\d\d_|tmp/(?:hive(?:-[^/]*)?(?:/|\Z)|temp-?\d+/))"
)
_UNCOMMITTED = re.compile(r"/_temporary(?:/.*)?\Z")
_WAREHOUSE_TABLE = re.compile(r"/(\w+)\.db/(\w+)(?:/[^/=]+=[^/]*)*\Z")


def lasting(path: str) -> str:
    """The dataset that a job's input or output folder stands for. Empty for a staging folder."""
    path = _UNCOMMITTED.sub("", path.strip()).rstrip("/")
    return path if is_path(path) and not _STAGING.search(path) else ""


def table_at(path: str) -> str:
    """The table, if the path has a warehouse's usual `db.db/table` form."""
    match = _WAREHOUSE_TABLE.search(path)
    return f"{match[1]}.{match[2]}".lower() if match else ""


def job_write(output: str, inputs: Iterable[str] = ()) -> tuple[Write, ...]:
    """What a MapReduce job wrote. It has no SQL, so no repository is expected to hold any."""
    target, folders = lasting(output), set(map(lasting, inputs))
    lineage = Lineage(target, Kind.DATAFRAME, tuple(sorted(folders - {""})), inputs_lost="" in folders)
    return (Write(lineage),) if target else ()
