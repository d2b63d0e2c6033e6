"""Guesses the dialect of SQL from its own words, its folders' names, and the engines around it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from collectors.model.facts import Sql
from collectors.sql.text.comments import strip_comments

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
_SCRIPTS_TRIED, _CHARACTERS_TRIED = 60, 10_000
_OTHER_NAMES = {"postgresql": "postgres", "mssql": "tsql", "sqlserver": "tsql"}
_OTHER_NAMES |= {name: name for name in ("sqlite", "databricks", "athena", "presto")}


def guess_dialect(scripts: Iterable[Sql], engines: Iterable[str]) -> str:
    """Guesses the scripts' dialect, or gives "" if nothing points to one."""
    scripts = list(scripts)
    scores = marks_in(scripts)
    for named in (set(engines), {script.dialect for script in scripts}):
        scores.update(dict.fromkeys(sorted(named - {""}), _ENGINE_WEIGHT))
    dialect, score = scores.most_common(1)[0]
    return dialect if score else ""


def marks_in(scripts: Sequence[Sql]) -> Counter[str]:
    tried = scripts[:: len(scripts) // _SCRIPTS_TRIED + 1]
    text = "\n".join(strip_comments(script.text[:_CHARACTERS_TRIED]) for script in tried).lower()
    scores = Counter({name: sum(bool(re.search(mark, text)) for mark in marks) for name, marks in _MARKS.items()})
    # Spark speaks nearly all of Hive's dialect, and Hive none of Spark's own.
    scores["spark"] += scores["hive"] if scores["spark"] else 0
    return scores


def named_by(folder: str) -> str:
    """Gives the dialect that a folder such as `concepts_postgres` is named after, or ""."""
    *_, word = re.split(
        r"[\W_]+",
        re.sub(
            r"[\W_]+(?:sql|scripts?|queries|etl|jobs|models)$", "", folder.lower().replace("sql_server", "sqlserver")
        ),
    )
    return word if word in _MARKS else _OTHER_NAMES.get(word, "")
