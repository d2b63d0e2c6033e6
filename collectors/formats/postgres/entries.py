"""Reads the entries of PostgreSQL's server log, as jsonlog, csvlog or stderr.

    {"timestamp": "2026-11-18 02:00:00.101 UTC", "user": "etl", "error_severity": "LOG", "message": "statement: ..."}
    2026-11-18 02:00:00.101 UTC,"etl","wh",4101,"[local]",6afd0720.1005,1,...,LOG,00000,"statement: ...",...
    2026-11-18 02:00:00.101 UTC [4101] etl@wh LOG:  statement: ...

See https://www.postgresql.org/docs/current/runtime-config-logging.html.
"""

import csv
import re

import msgspec
from msgspec import Struct

_TIME = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?(?: ?(?:[A-Z]{1,5}\b|[+-]\d\d(?::?\d\d)?))?"
CSV_START = re.compile(rf'{_TIME},(?:"(?:[^"]|"")*"|[^,"]*),(?:"(?:[^"]|"")*"|[^,"]*),\d*,')
_SEVERITIES = "LOG|ERROR|FATAL|PANIC|WARNING|NOTICE|INFO|DEBUG|DETAIL|HINT|QUERY|CONTEXT|LOCATION|STATEMENT"
TEXT_START = re.compile(
    rf"(?P<prefix>(?!\t).{{0,400}}?)(?<![A-Za-z])(?P<severity>{_SEVERITIES}):  (?:[0-9A-Z]{{5}}: )?"
)
# These lines say more of the entry before them.
PARTS = ("DETAIL", "HINT", "QUERY", "CONTEXT", "LOCATION", "STATEMENT")

_NAME = r"[^\s@:,\[\]()]+"
# These find the fields in the prefixes of Debian, Amazon RDS, Google Cloud SQL, Azure and pgBadger.
_USUAL = {
    "timestamp": (rf"({_TIME})",),
    "pid": (r"\[(\d+)\]", r"\bpid=(\d+)"),
    "user": (rf"\buser=({_NAME})", rf"(?:^|[\s:\]])({_NAME})@{_NAME}"),
    "dbname": (rf"\b(?:db|database)=({_NAME})", rf"{_NAME}@({_NAME})"),
    "application_name": (r"\bapp(?:lication)?=([^,\[]+?)(?:,|\s*$)",),
    "session_id": (r"\b([0-9a-f]{8}\.[0-9a-f]{1,8})\b",),
    "vxid": (r"(?<![\w/.])(\d+/\d+)(?![\w/])",),
}
_USUAL_PATTERNS = {name: [re.compile(one) for one in each] for name, each in _USUAL.items()}
_ESCAPES = {
    **dict.fromkeys("mt", rf"(?P<timestamp>{_TIME})"),
    "n": r"(?P<timestamp>[\d.]+)",
    "s": _TIME,
    "p": r"(?P<pid>\d+)",
    "u": r"(?P<user>.*?)",
    "d": r"(?P<dbname>.*?)",
    "a": r"(?P<application_name>.*?)",
    "c": r"(?P<session_id>[0-9a-f.]+)",
    "v": r"(?P<vxid>[\d/]*)",
    "%": "%",
}
_CSV_COLUMNS = {0: "timestamp", 1: "user", 2: "dbname", 3: "pid", 5: "session_id", 9: "vxid", 11: "error_severity"}
_CSV_COLUMNS |= {13: "message", 19: "statement", 22: "application_name"}


class Entry(Struct, omit_defaults=True):
    """Has jsonlog's names. It has no field for the detail, which holds the values that were bound."""

    timestamp: str = ""
    user: str = ""
    dbname: str = ""
    pid: int | str = ""
    session_id: str = ""
    vxid: str = ""
    error_severity: str = ""
    message: str = ""
    # This is the statement that an error is about.
    statement: str = ""
    application_name: str = ""


def from_json(line: str) -> Entry:
    """Raises ValueError."""
    return msgspec.json.decode(line, type=Entry)


def from_csv(text: str) -> Entry:
    """Raises ValueError."""
    try:
        cells = next(csv.reader([text]))
    except csv.Error as error:
        raise ValueError(str(error)) from None
    if len(cells) <= max(_CSV_COLUMNS):
        raise ValueError(f"it has {len(cells)} columns, and csvlog has at least {max(_CSV_COLUMNS) + 1}")
    return msgspec.convert({name: cells[at] for at, name in _CSV_COLUMNS.items()}, Entry)


class Prefix:
    """Reads what `log_line_prefix` puts before each entry. Without that setting, it looks for the usual fields."""

    def __init__(self, setting: str) -> None:
        self._pattern = _pattern_of(setting) if setting else None

    def entry(self, start: re.Match[str]) -> Entry:
        prefix = start["prefix"]
        if self._pattern and (found := self._pattern.fullmatch(prefix)):
            fields = {name: value.strip() for name, value in found.groupdict("").items()}
        else:
            matches = {
                name: next(filter(None, (one.search(prefix) for one in each)), None)
                for name, each in _USUAL_PATTERNS.items()
            }
            fields = {name: found[1] for name, found in matches.items() if found}
        known = {name: value for name, value in fields.items() if value != "[unknown]"}
        return Entry(**known, error_severity=start["severity"], message=start.string[start.end() :])


def _pattern_of(setting: str) -> re.Pattern[str]:
    pieces, ending, used = [], "", set()
    for literal, escape in re.findall(r"([^%]+)|%-?\d*(.)", setting):
        if escape == "q":
            # Processes without a session stop here.
            pieces.append("(?:")
            ending += ")?"
        elif escape:
            pattern = _ESCAPES.get(escape, ".*?")
            pieces.append(" *" + (".*?" if pattern[:12] in used else pattern) + " *")
            used |= {pattern[:12]} if "?P" in pattern else set()
        else:
            pieces.append(re.escape(literal))
    return re.compile("".join(pieces) + ending)
