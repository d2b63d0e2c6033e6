"""What a Spark execution's description and call stack say: its SQL, and how it was submitted."""

import re
from collections.abc import Iterable

from collectors.model.names import is_path
from collectors.sql.text.comments import strip_comments_and_strings

_STATEMENT = re.compile(
    r"[\s(]*(?:insert\s+(?:into|overwrite)|merge\s+into|delete\s+from|load\s+data|update\s+\S+.*\sset"
    r"|create|replace\s+table|alter|drop|truncate|with|from|select|use|set|cache|uncache)\b",
    re.IGNORECASE | re.DOTALL,
)
_CALL_SITE = re.compile(r"(\S+) at .+:\d+")
_WRITER_METHOD = re.compile(
    r"saveAsTable|insertInto|save|parquet|orc|json|csv|text|xml|jdbc|append|overwrite|overwritePartitions"
    r"|create|replace|createOrReplace|merge|start|toTable"
)
_WRITER_CLASS = re.compile(r"DataFrameWriter|DataStreamWriter|MergeIntoWriter|io\.delta\.tables")
_INSERT = re.compile(r"\binsert\s+(?:into|overwrite)\b", re.IGNORECASE)
_QUERY = re.compile(r"[\s(]*(?:select|with|from)\b(?!.*\bmerge\s+into\b)", re.IGNORECASE | re.DOTALL)
_MICRO_BATCH = re.compile(r"\nrunId = [\w-]+\nbatch = ")
_USE = re.compile(r"\s*use\b", re.IGNORECASE)
_TEMPORARY_VIEW = re.compile(
    r"\s*(?:create\s+(?:or\s+replace\s+)?temp(?:orary)?\s+(?:view|table)\s+(?:if\s+not\s+exists\s+)?"
    r"|cache\s+(?:lazy\s+)?table\s+(?=.*\bselect\b))`?(\w+)",
    re.IGNORECASE | re.DOTALL,
)
_BARE_NAME = re.compile(r"(?<![\w.])\w+")
# These front ends put each statement into the job description. Any other caller puts there what it likes.
_SQL_FRONT_ENDS = ("org.apache.spark.sql.hive.thriftserver.", "org.apache.kyuubi.")
_SHARED_SERVERS = ("SparkExecuteStatementOperation", "org.apache.kyuubi.")


def is_dataframe_write(description: str, stack: str) -> bool:
    if _WRITER_CLASS.search(stack.partition("\n")[0]):
        return True
    call = _CALL_SITE.fullmatch(description)
    return call is not None and _WRITER_METHOD.fullmatch(call[1]) is not None


def statement_in(description: str, stack: str, limit: int | None) -> str:
    """The description if it is the whole SQL that ran, or else "". Spark cuts it, unmarked, at `limit`."""
    if stack and not any(front_end in stack for front_end in _SQL_FRONT_ENDS):
        return ""
    if (limit is not None and len(description) >= limit) or description.rstrip().endswith("..."):
        return ""
    code = strip_comments_and_strings(description)
    if _CALL_SITE.fullmatch(description) or not _STATEMENT.match(code):
        return ""
    # The log does not say which of a server's connections a USE belongs to.
    if _USE.match(code) and is_shared_server(stack):
        return ""
    return description.strip()


def is_shared_server(stack: str) -> bool:
    return any(server in stack for server in _SHARED_SERVERS)


def temporary_view_in(sql: str) -> str:
    """The name of the view that the statement defines for its own connection, or ""."""
    match = _TEMPORARY_VIEW.match(strip_comments_and_strings(sql))
    return match[1].lower() if match else ""


def bare_names(sql: str) -> set[str]:
    return set(_BARE_NAME.findall(strip_comments_and_strings(sql).lower().replace("`", "")))


def is_query(sql: str) -> bool:
    return _QUERY.match(strip_comments_and_strings(sql)) is not None and not count_inserts(sql)


def is_micro_batch(description: str) -> bool:
    return _MICRO_BATCH.search(description) is not None


def count_inserts(sql: str) -> int:
    return len(_INSERT.findall(strip_comments_and_strings(sql)))


def mentions(sql: str, name: str) -> bool:
    return is_path(name) or name.rpartition(".")[2] in sql.lower()


def current_schema(sql: str, tables: Iterable[str]) -> str:
    """The database that Spark found for a name that the SQL left unqualified, or "".

    `--database` and a JDBC URL choose one without any USE in the log.
    """
    code = strip_comments_and_strings(sql).lower().replace("`", "")
    for name in tables:
        schema, _, table = name.rpartition(".")
        if not schema or is_path(name) or "." in schema or name in code:
            continue
        if re.search(rf"\b(?:from|join|into|table|overwrite|view|exists)\s+{re.escape(table)}(?![\w.])", code):
            return schema
    return ""
