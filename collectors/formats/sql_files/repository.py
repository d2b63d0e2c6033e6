"""SQL where teams keep it: in SQL files, Python jobs, notebooks and shell scripts."""

import re
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

from collectors.formats.sql_files.embedded import Embedded, TooIntricate, mentions_sql
from collectors.formats.sql_files.notebooks import is_notebook, sql_in_notebook
from collectors.formats.sql_files.python import sql_in_python
from collectors.formats.sql_files.shell import sql_in_shell
from collectors.formats.sql_files.shell_syntax import InvalidShell
from collectors.model.facts import Basis, Fact, Failure, Method, Observation, Skip, Sql
from collectors.model.format import STATIC_CAPABILITY, Format, Framing, NoOptions, NoState
from collectors.model.records import Record
from collectors.sql.text.comments import BLANK

# Python's syntax tree takes some two hundred times the room of the text.
MAX_PROGRAM_CHARACTERS = 1_000_000

_NO_SQL = Skip("file without SQL")
_FINDERS = {".py": sql_in_python, ".sh": sql_in_shell, ".bash": sql_in_shell, ".ksh": sql_in_shell}
_ONLY_COMMENTS = re.compile(rf"(?>{BLANK}|;)*+")
_DBT = re.compile(r"\{\{-?\s*(?:ref|source|config)\s*\(|\{%-?\s*(?:snapshot|materialization)\s")
_ANY_SQL_WORD = re.compile(
    r"select|insert|update|delete|merge|create|alter|drop|load|copy|truncate|call|exec|refresh", re.IGNORECASE
)


class SqlRepository(Format[NoOptions, NoState]):
    method = Method.STATIC
    capability = STATIC_CAPABILITY
    transports = ("path",)
    framing = Framing.WHOLE
    file_patterns = ("*.sql", "*.hql", "*.ddl", "*.SQL", "*.HQL", *(f"*{suffix}" for suffix in _FINDERS))

    def decode(self, record: Record, state: NoState) -> Iterable[Fact]:
        return scripts_in(record.where, record.text)


def scripts_in(path: str, text: str) -> Iterable[Observation | Failure | Skip]:
    """A file's scripts in the order in which they run. What is no program is taken for SQL."""
    text = text.removeprefix("\ufeff")
    if find := _finder(path, text):
        return _embedded_in(path, text, find)
    if _ONLY_COMMENTS.fullmatch(text):
        return [_NO_SQL]
    if template := _DBT.search(text):
        line = text.count("\n", 0, template.start()) + 1
        message = 'this is a dbt model, whose tables only dbt can name: read the project with type = "dbt"'
        return [Failure(raw=text, where=f"{path}:{line}", error="dbt_model", message=message)]
    return [Observation(raw=text, where=path, basis=Basis.DECLARED, sql=Sql(text))]


def _finder(path: str, text: str) -> Callable[[str], list[Embedded]] | None:
    if is_notebook(text):
        return sql_in_notebook
    suffix = PurePosixPath(path).suffix.lower()
    if not suffix and (interpreter := re.match(r"#!.*?(python|sh\b)", text)):
        suffix = ".py" if interpreter[1] == "python" else ".sh"
    return _FINDERS.get(suffix)


def _embedded_in(path: str, text: str, find: Callable[[str], list[Embedded]]) -> list[Observation | Failure | Skip]:
    if not _ANY_SQL_WORD.search(text):
        return [_NO_SQL]
    try:
        if len(text) > MAX_PROGRAM_CHARACTERS:
            raise TooIntricate
        return [_observation(path, script) for script in find(text.replace("\r\n", "\n"))] or [_NO_SQL]
    except (SyntaxError, ValueError) as error:
        line, kind = getattr(error, "lineno", None) or 1, "invalid_python"
        message = f"not valid Python 3, so its SQL was not read: {getattr(error, 'msg', error)}"
    except InvalidShell as error:
        line, kind, message = (
            error.line,
            "invalid_shell",
            f"not valid shell, so its SQL was not read: {error}",
        )
    except (TooIntricate, RecursionError, MemoryError):
        line, kind, message = 1, "too_large", "the program is too long or too deeply nested to follow"
    if not mentions_sql(text):
        return [_NO_SQL]
    return [Failure(raw=text, where=f"{path}:{line}", error=kind, message=message)]


def _observation(path: str, script: Embedded) -> Observation:
    sql = Sql(
        script.text,
        dialect=script.dialect,
        default_catalog=script.default_catalog,
        default_schema=script.default_schema,
        session=script.connection and f"{path} {script.connection}",
        line=max(script.line, 1),
        variables=script.variables,
    )
    return Observation(raw=script.text, where=path, basis=Basis.DECLARED, sql=sql)
