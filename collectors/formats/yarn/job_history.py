"""A MapReduce job's history file and its conf."""

import html
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote_plus

import msgspec
from msgspec import Struct

from collectors.formats.yarn.paths import job_write, lasting, table_at
from collectors.model.facts import Basis, Fact, Failure, Observation, Read, Skip, Sql, Status
from collectors.model.records import Record
from collectors.secrets import excerpt
from collectors.sql.text.classify import implied_schema

_PART = Skip("part of a job's history or conf")

_VERSIONS = ("Avro-Json", "Avro-Binary")
# id-submitted-user-name-finished-maps-reduces-status-queue[-started]. A "-" inside a part is escaped.
_FILE_NAME = re.compile(r"job_\d+_\d+-(\d+)-([^-/]*)-[^-/]*-(\d+)-\d+-\d+-([A-Z]+)[-.]")
_JOB_ID = re.compile(r"job_\d+_\d+")
_ENDINGS = ("JOB_FINISHED", "JOB_FAILED", "JOB_KILLED", "JOB_ERROR")
# The rest of a conf is never kept, as it may hold passwords.
_PROPERTIES = {
    "hive.query.id": "query_id",
    "hive.query.string": "sql",
    "mapreduce.input.fileinputformat.inputdir": "inputs",
    "mapred.input.dir": "inputs",
    "mapreduce.input.multipleinputs.dir.formats": "typed_inputs",
    "mapred.input.dir.formats": "typed_inputs",
    "mapreduce.output.fileoutputformat.outputdir": "output",
    "mapred.output.dir": "output",
}
_PROPERTY_NAME = re.compile(r"<name>\s*([^<]*?)\s*</name>")
_PROPERTY_VALUE = re.compile(r"(?>.*?<value>)(?:<!\[CDATA\[(.*?)\]\]>|([^<]*))</value>", re.DOTALL)
_PROPERTY_TAG = re.compile(r"(</?property>)")
_LISTED_PATH = re.compile(r"(?:[^,\\{]|\\.|\{[^}]{0,4000}\})+")


class _Event(Struct):
    type: str = ""
    event: dict[str, dict[str, Any]] = {}


class JobHistory(Struct, omit_defaults=True):
    """The two files come in either order, and at times in different passes."""

    id: str = ""
    where: str = ""
    user: str = ""
    started_at: int | None = None
    ended_at: int | None = None
    status: Status = Status.STARTED
    # The history file has begun, and its last event is still to come.
    is_open: bool = False
    conf: dict[str, str] | None = None
    # The lines of the property that is being read, and whether they are of use.
    property_lines: list[str] | None = None
    is_wanted: bool = True
    # Something was read since the last pause.
    has_news: bool = False

    def read_history(self, record: Record, name: str) -> Fact:
        self._note(record, name)
        text = record.text.strip()
        if text in _VERSIONS:
            named = self._read_name(name)
            self.is_open = text == "Avro-Json" or not named
        elif text:
            try:
                self._read_event(msgspec.json.decode(text, type=_Event))
            except (msgspec.DecodeError, RecursionError, ValueError, KeyError, TypeError):
                message = "the line is not a job history event; was it cut off?"
                return Failure(raw=record.text, where=record.where, error="invalid_event", message=message)
        return _PART

    def read_conf(self, record: Record, name: str) -> Fact:
        self._note(record, name)
        conf = self.conf = self.conf or {}
        for piece in _PROPERTY_TAG.split(f"{record.text}\n"):
            if piece == "<property>":
                self.property_lines, self.is_wanted = [], True
            elif piece == "</property>":
                conf.update(_setting("".join(self.property_lines or ())))
                self.property_lines = None
            elif self.property_lines is not None and self.is_wanted:
                self.property_lines.append(piece)
                if (key := _PROPERTY_NAME.search(piece)) and key[1] not in _PROPERTIES:
                    self.property_lines, self.is_wanted = [], False
        return _PART

    def facts(self) -> Iterator[Fact]:
        if not self.has_news:
            return
        self.has_news = False
        if self.is_open:
            yield self._failure("truncated", "the job's history file does not say how the job ended")
        if self.property_lines is not None:
            yield self._failure("truncated", "the job's conf ends in the middle of a property")
        elif self.status is Status.STARTED:
            if not self.is_open:
                yield self._failure("missing_history", "the job's .jhist file, which says how it ended, was not found")
        elif self.conf is None and self.status is Status.SUCCEEDED:
            yield self._failure("missing_conf", "the job's _conf.xml, which names what it wrote, was not found")
        else:
            yield self._observation(self.conf or {})

    def _note(self, record: Record, name: str) -> None:
        self.has_news = True
        if not self.where:
            self.where, self.id = record.where, job_in(name) or name

    def _read_name(self, name: str) -> bool:
        if match := _FILE_NAME.search(name):
            self.started_at, self.user = int(match[1]), unquote_plus(match[2])
            self._end(int(match[3]), match[4] == "SUCCEEDED")
        return match is not None

    def _read_event(self, event: _Event) -> None:
        for fields in event.event.values():
            if event.type == "JOB_SUBMITTED":
                self.started_at, self.user = int(fields["submitTime"]), str(fields["userName"])
            elif event.type in _ENDINGS:
                self._end(int(fields["finishTime"]), event.type == "JOB_FINISHED")

    def _end(self, at: int, succeeded: bool) -> None:
        self.ended_at, self.is_open = at, False
        self.status = Status.SUCCEEDED if succeeded else Status.FAILED

    def _failure(self, error: str, message: str) -> Failure:
        return Failure(raw=self.id, where=self.where, error=error, message=message, at=self.ended_at)

    def _observation(self, conf: dict[str, str]) -> Observation:
        inputs = [*_paths(conf.get("inputs", "")), *(p.partition(";")[0] for p in _paths(conf.get("typed_inputs", "")))]
        sql, query_id = conf.get("sql", ""), conf.get("query_id", "")
        # Hive's jobs write to a staging folder, so only the SQL has the target.
        writes = () if sql else job_write(conf.get("output", ""), inputs)
        reads = () if sql or writes else tuple(map(Read, sorted(set(filter(None, map(lasting, inputs))))))
        return Observation(
            raw=msgspec.json.encode({"job": self.id, "status": self.status, **conf}).decode(),
            where=self.where,
            basis=Basis.HOOK if any(map(lasting, inputs)) else Basis.WITNESS,
            status=self.status,
            # The jobs of one Hive query are one run, which failed if any of them did.
            run_id=query_id or self.id,
            engine_run_id=query_id or self.id,
            engine="hive" if sql else "mapreduce",
            user=self.user,
            started_at=self.started_at,
            ended_at=self.ended_at,
            sql=Sql(sql, default_schema=implied_schema(sql, filter(None, map(table_at, inputs)))) if sql else None,
            writes=writes,
            reads=reads,
        )


def job_in(name: str) -> str:
    found = _JOB_ID.findall(name.rpartition("/")[2])
    return found[0] if found else ""


def version_problem(head: str) -> str | None:
    version = head.partition("\n")[0].strip()
    return None if version in _VERSIONS else f'it is a job history of the unknown version "{excerpt(version, 40)}"'


def _setting(xml: str) -> dict[str, str]:
    name, value = _PROPERTY_NAME.search(xml), _PROPERTY_VALUE.match(xml)
    if not (name and value and name[1] in _PROPERTIES):
        return {}
    key, text = _PROPERTIES[name[1]], value[1] or html.unescape(value[2] or "")
    # Some versions of Hive URL-encode the query, which leaves no blank in it.
    is_encoded = key == "sql" and len(text.split(maxsplit=1)) == 1
    return {key: unquote_plus(text) if is_encoded else text}


def _paths(listed: str) -> list[str]:
    return [re.sub(r"\\(.)", r"\1", path) for path in _LISTED_PATH.findall(listed)]
