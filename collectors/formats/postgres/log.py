"""PostgreSQL's server log.

`log_statement` logs a statement before it runs, so each counts at once. An error or a ROLLBACK that follows undoes it.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta, timezone, tzinfo
from typing import ClassVar

from msgspec import Struct

from collectors.formats.common.timestamps import read_time
from collectors.formats.postgres import entries
from collectors.formats.postgres.entries import Entry, Prefix
from collectors.framing.log_lines import remember
from collectors.model.facts import Fact, Failure, Method, Observation, Skip, Sql, Status
from collectors.model.format import Advice, Capability, Format, Settings
from collectors.model.records import Record
from collectors.model.times import SECOND
from collectors.sql.text.comments import LEADING

_RAN = re.compile(
    r"(?:duration: (?P<millis>[\d.]+) ms  )?(?:statement|execute (?!fetch from)[^:]*): (?P<sql>.*)", re.DOTALL
)
_LASTED = re.compile(r"duration: (?P<millis>[\d.]+) ms\s*")
_CUT_OFF = re.compile(r"unexpected EOF on client connection with an open transaction|disconnection: ")
_ONLY_READS = re.compile(rf"{LEADING}(?:select|show)\b[^(]*\Z", re.IGNORECASE)
_DBT_NODE = re.compile(r'"app": "dbt".{0,400}?"node_id": "([^"]+)"')
_ZONE_NAME = re.compile(r" (?!UTC|GMT)([A-Z]{1,5})\Z| ?([+-]\d\d)\Z")
# A statement that lasted longer than this is given its true end.
_WORTH_CORRECTING = 5 * SECOND
_SESSIONS_KEPT, _LONGEST_KEPT = 300, 20_000
_OTHER = Skip("entry that is no statement")
# These clients give their own name, which is no job's.
_CLIENTS = ("psql", "dbt", "pgadmin", "postgresql jdbc", "dbeaver", "datagrip")


class Options(Struct, frozen=True):
    # This is the server's setting, which only a stderr log with an unusual one needs.
    log_line_prefix: str = ""


class _Last(Struct, omit_defaults=True):
    """A session's last statement."""

    transaction: str
    # This is empty if it was too long to keep.
    sql: str
    started_at: int | None
    # So many of its statements came before it in the same millisecond.
    place: int = 0


class State(Struct, omit_defaults=True):
    # A CSV row or a stderr entry may run on over further lines.
    row: str = ""
    entry: Entry | None = None
    part: str = ""
    where: str = ""
    last: dict[str, _Last] = {}


class PostgresLog(Format[Options, State]):
    method = Method.LOG
    advice: ClassVar = {
        "": Advice(
            "`log_statement` set to `all` for its role",
            if_silent="the log holds no write, so statement logging may be off: set log_statement = 'mod', "
            "and 'all' for the roles that load data",
        )
    }
    capability = Capability(engine="postgres", failed_runs=True)
    default_dialect = "postgres"
    options_type = Options
    state_type = State
    file_patterns = ("*.log", "*.log.*", "*.csv", "*.json", "postgres*")

    def __init__(self, settings: Settings, options: Options) -> None:
        super().__init__(settings, options)
        self._prefix = Prefix(options.log_line_prefix)

    def reject(self, head: str) -> str | None:
        lines = head.lstrip("\ufeff").splitlines()
        starts = (
            '"error_severity"' in one or entries.CSV_START.match(one) or entries.TEXT_START.match(one) for one in lines
        )
        if any(starts) or len(lines) < 2:
            return None
        return "it is no PostgreSQL log as jsonlog, csvlog or stderr, or its lc_messages is not English"

    def decode(self, record: Record, state: State) -> Iterator[Fact]:
        line = record.text
        if state.row or entries.CSV_START.match(line):
            state.row, state.where = (f"{state.row}\n{line}", state.where) if state.row else (line, record.where)
            if state.row.count('"') % 2 == 0:
                row, state.row = state.row, ""
                yield from self._parsed(entries.from_csv, row, state.where, state)
        elif line.startswith("{"):
            yield from self._parsed(entries.from_json, line, record.where, state)
        elif start := entries.TEXT_START.match(line):
            yield from self._begin(start, record.where, state)
        elif state.entry and state.part in ("", "STATEMENT") and line.startswith("\t"):
            field = "statement" if state.part else "message"
            setattr(state.entry, field, f"{getattr(state.entry, field)}\n{line[1:]}")
        else:
            yield _OTHER

    def pause(self, state: State) -> Iterable[Fact]:
        """The server writes each entry whole, so its last one is complete."""
        entry, state.entry = state.entry, None
        return list(self._facts(entry, state.where, state)) if entry else ()

    def _begin(self, start: re.Match[str], where: str, state: State) -> Iterator[Fact]:
        entry = self._prefix.entry(start)
        if entry.error_severity not in entries.PARTS:
            yield from self.pause(state)
            state.entry, state.part, state.where = entry, "", where
            return
        state.part = entry.error_severity
        if state.entry and state.part == "STATEMENT":
            state.entry.statement = entry.message

    def _parsed(self, parse: Callable[[str], Entry], text: str, where: str, state: State) -> Iterator[Fact]:
        try:
            entry = parse(text)
        except ValueError as error:
            raw = re.split(r"(?i)parameters: ", text)[0]
            yield Failure(
                raw=raw, where=where, error="malformed_entry", message=f"not an entry of PostgreSQL's log: {error}"
            )
        else:
            yield from self._facts(entry, where, state)

    def _facts(self, entry: Entry, where: str, state: State) -> Iterator[Fact]:
        session = entry.session_id or str(entry.pid)
        last, ran = state.last.get(session), _RAN.match(entry.message)
        try:
            at = self._time(entry.timestamp)
        except (ValueError, OverflowError) as error:
            yield Failure(raw=entry.timestamp, where=where, error="invalid_time", message=f"the entry's time {error}")
            return
        # The server has ended the transaction by the time that it logs a duration for one of a single statement.
        transaction = "" if entry.vxid.endswith("/0") else entry.vxid
        observation = None
        if ran and entry.error_severity == "LOG":
            started_at = at and at - round(float(ran["millis"] or 0))
            observation = self._observation(entry, where, ran["sql"], started_at, at)
            # Equal records count once, but a second BEGIN in one millisecond is another statement.
            place = last.place + 1 if last and last.started_at == started_at else 0
            observation.raw += f"\n-- statement {place + 1} of that time" if place else ""
            observation.transaction = transaction or where
            kept = "" if len(ran["sql"]) > _LONGEST_KEPT or _ONLY_READS.match(ran["sql"]) else ran["sql"]
            remember(state.last, session, _Last(observation.transaction, kept, started_at, place), _SESSIONS_KEPT)
        elif entry.error_severity in ("ERROR", "FATAL") and (entry.statement or last):
            observation = self._observation(entry, where, entry.statement or "ROLLBACK", at, at)
            is_of_last = last and last.sql.strip() in ("", entry.statement.strip()) and entry.statement
            observation.transaction = transaction or (last.transaction if last and is_of_last else "")
            observation.status = Status.FAILED
        elif last and (lasted := _LASTED.fullmatch(entry.message)):
            if last.sql and float(lasted["millis"]) > _WORTH_CORRECTING:
                observation = self._observation(entry, where, last.sql, last.started_at, at)
                observation.transaction, observation.is_correction = last.transaction, True
        elif last and _CUT_OFF.match(entry.message):
            observation = self._observation(entry, where, "ROLLBACK", at, at)
            observation.transaction = "" if entry.message.startswith("disconnection") else transaction
            del state.last[session]
        yield observation or _OTHER

    def _observation(self, entry: Entry, where: str, sql: str, started_at: int | None, at: int | None) -> Observation:
        session, node = entry.session_id or str(entry.pid), _DBT_NODE.search(sql, 0, 1000)
        application = "" if entry.application_name.lower().startswith(_CLIENTS) else entry.application_name
        return Observation(
            # An error's message and its detail may quote a row, so the evidence is only the statement.
            raw=f"{entry.timestamp} [{entry.pid or session}] {entry.user}@{entry.dbname} {entry.error_severity}: {sql}",
            where=where,
            job=node[1] if node else application,
            user=entry.user,
            started_at=started_at,
            ended_at=at,
            sql=Sql(sql, default_catalog=entry.dbname, session=session),
            connection=session,
        )

    def _time(self, text: str) -> int | None:
        """A zone's abbreviation is ambiguous, so the source's `timezone` stands for it."""
        zone: tzinfo = self.settings.timezone
        if named := _ZONE_NAME.search(text):
            text, zone = text[: named.start()], timezone(timedelta(hours=int(named[2]))) if named[2] else zone
        return read_time(text, zone)
