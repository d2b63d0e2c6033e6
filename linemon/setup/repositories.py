"""Tells the SQL that a warehouse's jobs run from the other SQL that lies about, and guesses its dialect."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

from collectors.model.facts import Sql
from collectors.sql.text.comments import strip_comments
from linemon.setup.survey import Sample, Survey

_FLAGS = re.IGNORECASE | re.DOTALL
_SET_UP_FOLDERS = re.compile(r"set[-_]?up|seeds?|fixtures?|tests?|testdata|examples?|backups?|dumps?", _FLAGS)
_METASTORE_DUMP = re.compile(
    r"""(?:create\s+table(?:\s+if\s+not\s+exists)?|insert\s+into|copy)\s+(?:\S+\.)?["`]?"""
    r"""(?:DBS|TBLS|SDS|COLUMNS_V2|BUCKETING_COLS)["`\s(]""",
    _FLAGS,
)
_DUMP = re.compile(r"^-- (?:MySQL|MariaDB|PostgreSQL database) dump|^PRAGMA foreign_keys=OFF;", re.MULTILINE)
_WRITES = re.compile(r"\b(?:insert|merge|update|create|replace)\b", _FLAGS)
_READS_A_TABLE = re.compile(r"""\b(?:from|join)\s+[\w`"\[${]|\busing\s+\w+\.""", _FLAGS)
_DEFINES = re.compile(r"\bcreate\b[\w\s]{0,30}\btable\b", _FLAGS)

# What only these dialects, or these before all others, would say. Of equals, the first is taken.
_MARKS = {
    "hive": (r"stored\s+as", r"insert\s+overwrite\s+table", r"lateral\s+view", r"set\s+hive\.", r"\$\{hive(var|conf):"),
    "spark": (r"using\s+(parquet|delta|orc|iceberg|hudi|csv|json)\b", r"set\s+spark\.", r"(un)?cache\s+table"),
    "flink": (
        r"'connector'\s*=",
        r"watermark\s+for",
        r"statement\s+set",
        r"set\s+'[\w.-]+'\s*=",
        r"table\s*\(\s*tumble",
    ),
    "trino": (
        r"partition(ed_by|ing)\s*=\s*array",
        r"with\s*\(\s*format\s*=",
        r"set\s+session\s+\w+\.",
        r"\b(hive|iceberg|tpch)\.\w+\.\w+\s+(as|select|where|\()",
        r"approx_distinct\(",
    ),
    "bigquery": (
        r"`[\w-]+\.\w+\.\w+`",
        r"safe_(cast|divide)\(",
        r"\b(int64|float64)\b",
        r"_(partitiontime|table_suffix)",
    ),
    "snowflake": (r"lateral\s+flatten", r"(from|into)\s+@", r"transient\s+table", r"\biff\(", r"timestamp_[nl]tz"),
    "redshift": (r"\b(distkey|sortkey|diststyle)\b", r"\biam_role\b", r"unload\s*\("),
    "postgres": (r"on\s+conflict", r"plpgsql", r"\b(jsonb|bigserial|timestamptz)\b", r"\w::[a-z]"),
    "mysql": (r"on\s+duplicate\s+key", r"engine\s*=\s*innodb", r"auto_increment"),
    "tsql": (r"\[dbo\]|\bdbo\.", r"\ngo\s*\n", r"\bnvarchar\b", r"declare\s+@"),
    "oracle": (r"\bvarchar2\b", r"from\s+dual\b", r"connect\s+by"),
    "clickhouse": (r"engine\s*=\s*\w*mergetree", r"\bto(date|yyyymm)\("),
    "duckdb": (r"read_(parquet|csv\w*|json\w*)\(", r"\bexclude\s*\("),
}
# A client that a script calls, or an engine whose logs lie beside it, says as much as this many marks.
_ENGINE_WEIGHT = 3


def dbt_projects(found: Survey) -> set[PurePosixPath]:
    """The folders that are dbt's: its projects, and its output wherever that was copied to."""
    return {
        sample.path.parent
        for sample in found.samples
        if sample.path.name == "dbt_project.yml" or (sample.path.name == "manifest.json" and "getdbt" in sample.head)
    }


def is_metastore_dump(sample: Sample) -> bool:
    return sample.path.suffix.lower() == ".sql" and bool(_METASTORE_DUMP.search(sample.head))


def is_foreign(sample: Sample, projects: set[PurePosixPath]) -> bool:
    """Whether a `sql` source would misread it."""
    failures = sample.trials["sql"].failures
    return (
        is_metastore_dump(sample)
        or bool(_DUMP.search(sample.head))
        or not projects.isdisjoint(sample.path.parents)
        or any(failure.error == "dbt_model" for failure in failures)
    )


def set_up_folder(sample: Sample) -> PurePosixPath | None:
    return next((each for each in reversed(sample.path.parents) if _SET_UP_FOLDERS.fullmatch(each.name)), None)


def scripts_of(sample: Sample) -> list[Sql]:
    return [each.sql for each in sample.trials["sql"].observations if each.sql]


def moves_data(sample: Sample) -> bool:
    texts = (strip_comments(script.text) for script in scripts_of(sample))
    return any(_WRITES.search(text) and _READS_A_TABLE.search(text) for text in texts)


def defines_tables(sample: Sample) -> bool:
    return any(_DEFINES.search(script.text) for script in scripts_of(sample))


def guess_dialect(scripts: Iterable[Sql], engines: Iterable[str]) -> str:
    """Guesses the scripts' dialect, or gives "" if nothing points to one."""
    scripts = list(scripts)
    text = "\n".join(strip_comments(script.text[:100_000]) for script in scripts)
    scores = Counter({name: sum(bool(re.search(m, text, _FLAGS)) for m in marks) for name, marks in _MARKS.items()})
    for named in (set(engines), {script.dialect for script in scripts}):
        scores.update(dict.fromkeys(sorted(named - {""}), _ENGINE_WEIGHT))
    # Spark speaks nearly all of Hive's dialect, and Hive none of Spark's own.
    if scores["spark"]:
        scores["spark"] += sum(bool(re.search(mark, text, _FLAGS)) for mark in _MARKS["hive"])
    dialect, score = scores.most_common(1)[0]
    return dialect if score else ""
