"""Which calls in a Python job run SQL or register a DataFrame under a name."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from collectors.formats.sql_files.embedded import Embedded, Text, content_of, hole, is_sql, is_sql_file
from collectors.formats.sql_files.python_values import Frame, Value, as_text, constant, with_parameters
from collectors.formats.sql_files.shell import sql_in_shell

# A word in an imported module, an operator's class or a connection's variable shows the dialect.
_DIALECTS = {
    "spark": "spark",
    "awsglue": "spark",
    "databricks": "spark",
    "flink": "flink",
    "hive": "hive",
    "trino": "trino",
    "presto": "presto",
    "athena": "athena",
    "bigquery": "bigquery",
    "snowflake": "snowflake",
    "redshift": "redshift",
    "postgres": "postgres",
    "psycopg": "postgres",
    "duckdb": "duckdb",
    "mysql": "mysql",
}
_RUNS_SQL = re.compile(r"sql|hql|query|^_*(?:exec|run|submit)|^get_(?:records|first|pandas_df)$|^copy_expert$")
_ONLY_HANDLES_SQL = re.compile(r"^_*(?:log|print|assert|parse|format|validate|explain|check)|error$|exception$")
_SQL_KEYWORDS = (
    "sql",
    "hql",
    "bql",
    "query",
    "sqlQuery",
    "statement",
    "stmt",
    "operation",
    "QueryString",
    "Sql",
)
_RUNS_SHELL = ("system", "popen", "Popen", "run", "call", "check_call", "check_output", "getstatusoutput")
_REGISTERS = re.compile(r"create(?:OrReplace)?(Global)?TempView|registerTempTable")
_WRITES_FRAME = re.compile(
    r"saveAsTable|insertInto|writeTo|toTable|save_as_table|to_sql|to_gbq|load_table_from_dataframe|execute_insert"
)
_JOB_CONFIG = "QueryJobConfig"
_FILE_FORMATS = ("parquet", "orc", "csv", "json")
_KEEPS_COLUMNS = re.compile(
    r"cache|persist|checkpoint|localCheckpoint|repartition\w*|coalesce|distinct|drop_?[dD]uplicates|dropna"
    r"|filter|where|limit|sample|orderBy|sort\w*|alias|hint"
)
_TAKES_ONLY_SQL = ("sql", "execute_sql", "sql_query")
_WORDS = re.compile(r"\s*\w+\s+\S")
# What a job runs outside a task of its own shares this connection.
CONNECTION = "job"


class Call(NamedTuple):
    line: int
    # `spark.read.table(...)` has the owner "spark.read" and the name "table".
    owner: str
    name: str
    receiver: Value
    given: list[Value]
    named: dict[str, Value]


class Calls:
    """Gathers a job's SQL, in the order in which it runs."""

    def __init__(self, tree: ast.Module) -> None:
        self._found: list[Embedded] = []
        self._views: dict[str, Embedded] = {}
        self._imported = {dialect for module in _imports(tree) if (dialect := _dialect_in(module))}

    def scripts(self) -> list[Embedded]:
        """A script without text stands for a DataFrame's write."""
        found = list(self._found)
        # Functions that nothing here calls are read in the file's order, so a view's use may come first.
        for name, view in self._views.items():
            use = re.compile(rf"\b(?:from|join)\s+`?{re.escape(name)}\b", re.IGNORECASE)
            at = found.index(view)
            found.insert(next((i for i in range(at) if use.search(found[i].text)), at), found.pop(at))
        return list(dict.fromkeys(found))

    def see(self, call: Call) -> Value:
        """Note what the call runs. The result is its DataFrame, if that is evident."""
        first = call.given[0] if call.given else None
        if call.name == _JOB_CONFIG:
            return call.named | {_JOB_CONFIG: None}
        if _WRITES_FRAME.fullmatch(call.name) and call.owner:
            self._found.append(Embedded("", call.line))
        elif registers := _REGISTERS.fullmatch(call.name):
            self._register(call, first or call.named.get("name"), call.receiver, "spark", bool(registers[1]))
        elif call.name in ("create_temporary_view", "register_table") and len(call.given) > 1:
            self._register(call, first, call.given[1], "flink", False)
        elif call.name in ("table", "from_path") and isinstance(first, tuple):
            return Frame(Text(f"SELECT * FROM {first[0].text}", call.line))
        elif call.name in _FILE_FORMATS and ".read" in call.owner and isinstance(first, tuple):
            if len(call.given) == 1 and "/" in first[0].text:
                return Frame(Text(f"SELECT * FROM {call.name}.`{first[0].text}`", call.line))
        elif isinstance(call.receiver, Frame):
            return call.receiver if _KEEPS_COLUMNS.fullmatch(call.name) else None
        elif not _ONLY_HANDLES_SQL.search(call.name.lower()):
            return None if self._see_shell(call, first) else self._see_sql(call)
        return None

    def _see_sql(self, call: Call) -> Value:
        is_task = call.name.endswith(("Operator", "Sensor"))
        runs = _RUNS_SQL.search(call.name.lower())
        values = [call.named.get(keyword) for keyword in _SQL_KEYWORDS if runs or is_task or "ql" in keyword]
        values += call.given if runs else []
        values.append(_at(call.named.get("configuration"), "query", "query"))
        given = [text for value in values for text in _texts(value)]
        # An operator reads a string that ends in ".sql" as a file.
        given = [content_of((text,))[0] if is_task and is_sql_file(text.text) else text for text in given]
        texts = [text for text in given if is_sql(text.text)]
        if not texts and call.owner and call.name in _TAKES_ONLY_SQL:
            # A misspelt statement must be reported, and not passed over as prose.
            texts = [text for value in call.given[:1] for text in _texts(value) if _WORDS.match(text.text)]
        if not texts:
            return None
        dialect = self._dialect(call)
        schema = constant(call.named.get("schema")) if is_task else None
        # Each task connects anew, so its USE is its own.
        connection = f"task {call.line}" if is_task else CONNECTION
        for text in map(with_parameters, texts):
            line = text.line or call.line
            script = Embedded(text.text, line, dialect, connection, default_schema=schema or "")
            self._found.append(script._replace(variables=_params(call), target=_destination(call)))
        return Frame(texts[0]) if len(texts) == 1 and call.name in ("sql", "sql_query") else None

    def _see_shell(self, call: Call, first: Value) -> bool:
        before = len(self._found)
        command = first if call.name in _RUNS_SHELL else call.named.get("bash_command")
        if isinstance(command, list):
            words = [word[0].text if isinstance(word, tuple) else "${value}" for word in command]
            command = (Text(" ".join("'" + word.replace("'", "'\\''") + "'" for word in words), call.line),)
        for text in _texts(command):
            for script in sql_in_shell(text.text):
                self._found.append(script._replace(line=script.line + (text.line or call.line) - 1))
        return len(self._found) > before

    def _register(self, call: Call, name: Value, frame: Value, dialect: str, is_global: bool) -> None:
        if not isinstance(name, tuple):
            return
        view = name[0].text
        query = frame.query if isinstance(frame, Frame) else Text(f"SELECT * FROM {hole(view)[0].text}")
        verb = "CREATE" if dialect == "flink" else "CREATE OR REPLACE GLOBAL" if is_global else "CREATE OR REPLACE"
        script = Embedded(f"{verb} TEMPORARY VIEW {view} AS {query.text}", query.line or call.line, dialect, CONNECTION)
        self._found.append(script)
        self._views.setdefault(view, script)

    def _dialect(self, call: Call) -> str:
        if dialect := _dialect_in(call.name) or _dialect_in(call.owner):
            # A HiveContext is Spark's.
            return "spark" if call.name == "sql" and dialect == "hive" else dialect
        if call.name == "sql" and "spark" in self._imported:
            return "spark"
        # What is not `.sql()` in a Spark job goes to some other database.
        others = self._imported - {"spark"}
        return next(iter(others or self._imported)) if len(others or self._imported) == 1 else ""


def _imports(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", None) or ""
            # A DAG's imports say what its tasks use, not what any one call does.
            if not module.startswith("airflow"):
                yield from (f"{module}.{alias.name}" for alias in node.names)


def _dialect_in(name: str) -> str:
    name = name.lower().replace("archive", "")
    return next((dialect for word, dialect in _DIALECTS.items() if word in name), "")


def _params(call: Call) -> tuple[tuple[str, str], ...]:
    given = call.named.get("params") or call.named.get("hiveconfs")
    pairs = given.items() if isinstance(given, dict) else ()
    return tuple((name, value[0].text) for name, value in pairs if isinstance(value, tuple) and len(value) == 1)


def _destination(call: Call) -> str:
    """BigQuery has a job's target in its settings, in one of three spellings."""
    table = _at(call.named.get("configuration"), "query", "destinationTable")
    if isinstance(table, dict):
        keys = [key for key in ("projectId", "datasetId", "tableId") if key in table]
        return ".".join(as_text(table[key], key)[0].text for key in keys)
    for settings in (call.named.get("job_config"), *call.given[1:2]):
        # Any other dictionary there holds the query's parameters.
        if isinstance(settings, dict) and {_JOB_CONFIG, "destination"} <= settings.keys():
            return as_text(settings["destination"], "destination")[0].text
    key = "destination_dataset_table"
    return as_text(call.named[key], key)[0].text if key in call.named else ""


def _texts(value: Value) -> Iterator[Text]:
    if isinstance(value, tuple):
        yield from value
    elif isinstance(value, list):
        for item in value:
            yield from item if isinstance(item, tuple) else ()


def _at(value: Value, *keys: str) -> Value:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
