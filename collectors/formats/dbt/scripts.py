"""Turns the statements that dbt ran for one node into a script in which its scratch tables never show."""

import re
from collections.abc import Iterable, Iterator, Sequence

from collectors.sql.dialects import dialect_named
from collectors.sql.stored_names import stored_name
from collectors.sql.text.splitter import split

_PART = r'(?:"[^"]+"|`[^`]+`|\[[^\]]+\]|[\w$#]+)'
_NAME = rf"{_PART}(?:\.{_PART})*"
_MODIFIERS = r"(?:(?:or\s+replace|transient|temp|temporary|unlogged|secure|materialized|dynamic|external|global)\s+)*"
_SCRATCH = re.compile(r"__dbt_(?:tmp|backup|int|new_data)", re.IGNORECASE)
_TARGET = re.compile(
    rf"(?:(?P<verb>create|drop|alter)\s+{_MODIFIERS}(?P<object>table|view)(?:\s+if(?:\s+not)?\s+exists)?"
    rf"|(?:insert|merge|copy)\s+(?:into|overwrite)(?:\s+table)?|delete\s+from|update|truncate(?:\s+table)?|copy)"
    rf"\s+(?P<name>{_NAME})",
    re.IGNORECASE,
)
_NEW_NAME = re.compile(rf"\s+(?:rename\s+to|swap\s+with)\s+({_NAME})", re.IGNORECASE)
_OTHER_WRITE = re.compile(r"unload\b|export\s+data\b|with\b.*\b(?:insert|merge)\s+into\b", re.IGNORECASE | re.DOTALL)
_EXPORT = re.compile(rf"copy\s+({_NAME})\s+to\b", re.IGNORECASE)
_FILE_READ = re.compile(r"\bread_\w+\(", re.IGNORECASE)
# DuckDB's spelling, in a MERGE.
_BY_NAME = re.compile(r"\bupdate\s+by\s+name\b", re.IGNORECASE)
_QUERY = re.compile(r"[(\s]*(?:select|with)\b", re.IGNORECASE)
_METADATA = re.compile(r"\b(?:information_schema|pg_catalog|pg_\w+|describe|duckdb_\w+)\b", re.IGNORECASE)


def statements_in(text: str, dialect: str, *, with_reads: bool) -> list[str]:
    """Gives the statements that bear on lineage. Most of what dbt runs only looks at the catalog."""
    statements = (text[start:end] for start, end in split(text, dialect_named(dialect)))
    return [
        statement
        for statement in statements
        if _TARGET.match(statement)
        or _OTHER_WRITE.match(statement)
        or (with_reads and _QUERY.match(statement) and not _METADATA.search(statement))
    ]


def targets_of(statements: Iterable[str]) -> list[str]:
    """As they are spelled."""
    return [target["name"] for target in map(_TARGET.match, statements) if target]


def parts_of(relation: str, dialect: str) -> list[str]:
    parts = re.findall(_PART, relation)
    return [stored_name(part[1:-1], dialect) if part[0] in '"`[' else part.lower() for part in parts]


def collapsed(statements: Sequence[str]) -> list[str]:
    """A scratch table that is renamed into place takes its final name from the start. Any other is temporary."""
    final_names = {}
    kept = []
    for statement in statements:
        target = _TARGET.match(statement)
        verb = (target["verb"] or "").lower() if target else ""
        renamed = _NEW_NAME.match(statement, target.end()) if target and verb == "alter" else None
        if target and renamed and _SCRATCH.search(target["name"] + renamed[1]):
            if not _SCRATCH.search(renamed[1]):
                final_names[_own_name(target["name"])] = _own_name(renamed[1])
        elif not (target and verb in ("drop", "alter") and _SCRATCH.search(target["name"])):
            kept.append(statement)
    for scratch, final in final_names.items():
        mention = re.compile(rf"(?<!\w){re.escape(scratch)}(?!\w)")
        kept = [final.join(mention.split(statement)) for statement in kept]
    return [_BY_NAME.sub("update set *", _made_temporary(statement)) for statement in _through_files(kept)]


def _through_files(statements: list[str]) -> Iterator[str]:
    """An external model copies its scratch table to files, often by a relative path, and puts a view over them."""
    exported = ""
    for statement in statements:
        if (export := _EXPORT.match(statement)) and _SCRATCH.search(export[1]):
            exported = export[1]
        target = _TARGET.match(statement)
        if exported and target and (target["object"] or "").lower() == "view" and _FILE_READ.search(statement):
            yield f"{target[0]} as select * from {exported}"
        else:
            yield statement


def _own_name(relation: str) -> str:
    last: str = re.findall(_PART, relation)[-1]
    return last.strip('"`[]')


def _made_temporary(statement: str) -> str:
    target = _TARGET.match(statement)
    if target and (target["verb"] or "").lower() == "create" and _SCRATCH.search(target["name"]):
        return f"create temporary {target['object']} {statement[target.start('name') :]}"
    return statement
