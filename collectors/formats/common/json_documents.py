"""Joins the lines of JSON files that share a stream with a log, and so come a line at a time."""

from collections.abc import Iterator

from msgspec import Struct

from collectors.framing.framer import MAX_RECORD_SIZE
from collectors.framing.json_values import is_json
from collectors.model.facts import Failure
from collectors.model.records import EVIDENCE_LENGTH, Record
from collectors.secrets import excerpt


def file_of(where: str) -> str:
    return where.rpartition(":")[0]


class Documents(Struct, omit_defaults=True):
    """A pretty-printed object runs from a "{" on a line of its own to a "}" on one."""

    lines: list[str] = []
    where: str = ""
    size: int = 0

    def takes(self, record: Record) -> bool:
        return record.text.rstrip() == "{" or self._continues(record)

    def add(self, record: Record) -> Iterator[Record | Failure]:
        """The documents that this line ends."""
        if not self._continues(record):
            yield from self.close()
            self.where, self.size = record.where, 0
        line = record.text.strip()
        self.size += len(line)
        if self.size <= MAX_RECORD_SIZE:
            self.lines.append(line)
        elif len(self.lines) > 1:
            # One line is kept, so that the rest of the file is still taken to belong to this document.
            raw, self.lines = excerpt("".join(self.lines), EVIDENCE_LENGTH), ["{"]
            message = f"the JSON file is longer than {MAX_RECORD_SIZE >> 20} MB"
            yield Failure(raw=raw, where=self.where, error="too_large", message=message)
        if record.text.rstrip() == "}" and self.size > MAX_RECORD_SIZE:
            self.lines = []
        elif record.text.rstrip() == "}":
            text, self.lines = "".join(self.lines), []
            yield Record(text, self.where)

    def close(self) -> Iterator[Record | Failure]:
        """Ends the open document when no more of it has come."""
        text, self.lines = "".join(self.lines), []
        if not text or self.size > MAX_RECORD_SIZE:
            return
        # A last line without a line ending is held back until its file has rested.
        if is_json(f"{text}}}".encode(errors="replace")):
            yield Record(f"{text}}}", self.where)
        else:
            message = "the JSON file is cut off"
            yield Failure(raw=excerpt(text, EVIDENCE_LENGTH), where=self.where, error="invalid_json", message=message)

    def _continues(self, record: Record) -> bool:
        return bool(self.lines) and record.text.rstrip() != "{" and file_of(record.where) == file_of(self.where)
