"""SQL where teams keep it: in SQL files, Python jobs, notebooks and shell scripts."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from msgspec import Struct
from msgspec.structs import replace

from collectors.formats.sql_files.embedded import Embedded, TooIntricate, mentions_sql
from collectors.formats.sql_files.notebooks import is_notebook, sql_in_notebook
from collectors.formats.sql_files.python import sql_in_python
from collectors.formats.sql_files.query_files import is_query_file, with_target
from collectors.formats.sql_files.rules import FileRule, Ruling, fits, ruling_for
from collectors.formats.sql_files.shell import sql_in_shell
from collectors.formats.sql_files.shell_syntax import InvalidShell
from collectors.model.facts import Basis, BlindSpot, Fact, Failure, Method, Observation, Skip, Sql
from collectors.model.format import STATIC_CAPABILITY, Format, Framing, NoState
from collectors.model.records import Caller, Record
from collectors.secrets import mask_variables
from collectors.sql.text.comments import BLANK

# Python's syntax tree takes some two hundred times the room of the text.
MAX_PROGRAM_CHARACTERS = 1_000_000

_NO_SQL = Skip("file without SQL")
_FINDERS = {".py": sql_in_python, ".sh": sql_in_shell, ".bash": sql_in_shell, ".ksh": sql_in_shell}
_ONLY_COMMENTS = re.compile(rf"(?>{BLANK}|;)*+")
_DBT = re.compile(r"\{\{-?\s*(?:ref|source|config)\s*\(|\{%-?\s*(?:snapshot|materialization)\s")
_ANY_SQL_WORD = re.compile(
    r"select|insert|update|delete|merge|create|alter|drop|load|copy|truncate|call|exec|refresh|table|to_sql|to_gbq|writeTo",
    re.IGNORECASE,
)
_NAMES_FILE = re.compile(r"\.(?:sql|hql|ddl)\b(?!\s*[(.]| import)", re.IGNORECASE)


class Options(Struct, frozen=True):
    files: list[FileRule] = []
    # These patterns choose among the files under `path`.
    only: list[str] = []
    ignore: list[str] = []


class SqlRepository(Format[Options, NoState]):
    method = Method.STATIC
    capability = STATIC_CAPABILITY
    options_type = Options
    transports = ("path",)
    framing = Framing.WHOLE
    file_patterns = ("*.sql", "*.hql", "*.ddl", "*.SQL", "*.HQL", *(f"*{suffix}" for suffix in _FINDERS))

    def wants(self, name: str) -> bool:
        return fits(name, self.options.only or ["*"]) and not fits(name, self.options.ignore)

    def unused_options(self, names: Collection[str]) -> Iterator[str]:
        patterns = [("only", one) for one in self.options.only] + [
            ("the rule", rule.match) for rule in self.options.files
        ]
        for key, pattern in patterns:
            if not any(fits(name, [pattern]) for name in names):
                yield f'{key} "{pattern}" matches no file; patterns fit the end of a path below the source\'s own'

    def callers_in(self, record: Record) -> Iterable[Caller]:
        find = _finder(record.where, record.text)
        return _callers(record.text, find) if find and _NAMES_FILE.search(record.text) else ()

    def decode(self, record: Record, state: NoState) -> Iterator[Fact]:
        ruling = ruling_for(record.where, self.options.files)
        for fact in scripts_in(record.where, record.text, ruling.dialect or self.settings.dialect):
            if not (isinstance(fact, Observation) and fact.sql):
                yield fact
            elif _finder(record.where, record.text):
                yield replace(fact, sql=_as_run(fact.sql, Caller(""), ruling, self.settings.dialect))
            else:
                yield from self._runs_of_file(fact, fact.sql, record.callers, ruling)

    def _runs_of_file(self, whole: Observation, sql: Sql, callers: Sequence[Caller], ruling: Ruling) -> Iterator[Fact]:
        callers = callers or (_usage(sql.text) if ruling.usage else ()) or [Caller("")]
        if ruling.targets:
            callers = [replace(caller, target=target) for caller in callers for target in ruling.targets]
        for one in dict.fromkeys(_as_run(sql, caller, ruling, self.settings.dialect) for caller in callers):
            yield replace(whole, sql=one)
        dialect = ruling.dialect or callers[0].dialect or self.settings.dialect
        if not any(caller.target for caller in callers) and is_query_file(sql.text, dialect):
            yield Observation(raw="", where=whole.where, basis=Basis.DECLARED, blind_spot=BlindSpot.NO_TARGET)


def _as_run(sql: Sql, caller: Caller, ruling: Ruling, usual_dialect: str) -> Sql:
    """A rule is the user's word, so it comes before a caller's."""
    dialect = ruling.dialect or caller.dialect or sql.dialect
    return replace(
        sql,
        text=with_target(sql.text, caller.target, dialect or usual_dialect) if caller.target else sql.text,
        dialect=dialect,
        default_catalog=caller.default_catalog or sql.default_catalog,
        default_schema=caller.default_schema or sql.default_schema,
        variables=tuple((dict(sql.variables) | dict(caller.variables) | ruling.variables).items()),
    )


def _callers(program: str, find: Callable[[str], list[Embedded]]) -> list[Caller]:
    try:
        scripts = find(program) if len(program) <= MAX_PROGRAM_CHARACTERS else []
    except (SyntaxError, ValueError, InvalidShell, TooIntricate, RecursionError):
        return []  # Reading its own SQL reports why.
    return [
        Caller(
            one.file,
            one.dialect,
            one.default_catalog,
            one.default_schema,
            mask_variables(one.variables, ""),
            one.target,
        )
        for one in scripts
        if one.file
    ]


def _usage(text: str) -> list[Caller]:
    """An example of the command is read line by line, as the prose around it is no shell."""
    comments = "\n".join(line.strip()[2:].strip() for line in text.splitlines() if line.lstrip().startswith("--"))
    commands = re.sub(r"\\?\s*\n(?=-)|\\\n", " ", comments).splitlines()
    return [caller for line in commands if _NAMES_FILE.search(line) for caller in _callers(line, sql_in_shell)][:1]


def scripts_in(path: str, text: str, dialect: str = "hive") -> Iterable[Observation | Failure | Skip]:
    """A file's scripts in the order in which they run. What is no program is taken for SQL."""
    text = text.removeprefix("\ufeff")
    if find := _finder(path, text):
        return _embedded_in(path, text, find, dialect)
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


def _embedded_in(
    path: str, text: str, find: Callable[[str], list[Embedded]], dialect: str
) -> list[Observation | Failure | Skip]:
    if not _ANY_SQL_WORD.search(text):
        return [_NO_SQL]
    try:
        if len(text) > MAX_PROGRAM_CHARACTERS:
            raise TooIntricate
        scripts = find(text.replace("\r\n", "\n"))
        return [_observation(path, script, dialect) for script in scripts if not script.file] or [_NO_SQL]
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


def _observation(path: str, script: Embedded, dialect: str) -> Observation:
    if not script.text:
        return Observation(raw="", where=f"{path}:{script.line}", basis=Basis.DECLARED, blind_spot=BlindSpot.DATAFRAME)
    sql = Sql(
        with_target(script.text, script.target, script.dialect or dialect) if script.target else script.text,
        dialect=script.dialect,
        default_catalog=script.default_catalog,
        default_schema=script.default_schema,
        session=script.connection and f"{path} {script.connection}",
        line=max(script.line, 1),
        variables=script.variables,
    )
    return Observation(raw=script.text, where=path, basis=Basis.DECLARED, sql=sql)
