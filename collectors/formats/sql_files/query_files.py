"""Files that are only a query, and whose target is named elsewhere."""

import re

from collectors.sql.dialects import dialect_named
from collectors.sql.text.comments import BLANK
from collectors.sql.text.fingerprint import without_comments, without_strings
from collectors.sql.text.splitter import split

_SET_BLOCK = r"\{%-?\s*set\s+\w+\s*-?%\}.*?endset\s*-?%\}"
_QUERY = re.compile(rf"(?>{BLANK}|{_SET_BLOCK}|\{{%.*?%\}}|\{{\{{.*?\}}\}}|\()*+(?:select|with)\b", re.I | re.S)
_WRITES = re.compile(r"\b(?:insert|merge|into|update\s+\S+\s+(?:\w+\s+){0,2}set|delete\s+from)\s", re.IGNORECASE)
_DEFINES = re.compile(r"\bcreate\s+(?:or\s+replace\s+)?(?!temp)(?:\w+\s+)?(?:table|view|function|procedure)\s", re.I)
_READS = re.compile(r"\bfrom\b", re.IGNORECASE)


def final_query(text: str, dialect: str) -> int | None:
    """Finds where the last statement begins, if it only reads. Jinja may close after its semicolon."""
    known = dialect_named(dialect)
    for start, end in reversed(list(split(text, known))):
        if re.sub(r"(?s)\{%.*?%\}", "", statement := text[start:end]).strip():
            return start if _QUERY.match(statement) and not _WRITES.search(_code(statement, dialect)) else None
    return None


def is_query_file(text: str, dialect: str) -> bool:
    if final_query(text, dialect) is None:
        return False
    code = _code(text, dialect)
    return bool(_READS.search(code)) and not (_WRITES.search(code) or _DEFINES.search(code))


def with_target(text: str, target: str, dialect: str) -> str:
    """The words go on the query's own line, so that each line keeps its number."""
    if (start := final_query(text, dialect)) is None:
        return text
    known = dialect_named(dialect)
    # BigQuery's clients write `project:dataset.table$partition`.
    parts = re.sub(r"(?<=[\w}])\$(?:\d+|\$\{\w+\}|\{\{.*\}\})$", "", target).replace(":", ".").replace("`", "")
    name = f"`{parts}`" if known.family == "bigquery" else re.sub(r"\w*(?:-\w+)+", lambda m: known.quote(m[0]), parts)
    return f"{text[:start]}CREATE TABLE {name} AS {text[start:]}"


def _code(text: str, dialect: str) -> str:
    return without_strings(without_comments(text, dialect_named(dialect)), dialect_named(dialect))
