"""What the outbox holds."""

from msgspec import Struct

from monitor.model.incidents import Impact, acknowledged_in_words, briefing

# The kind of the alert that tries a route out.
TEST = "test"


class Alert(Struct, frozen=True, kw_only=True):
    """An incident as it was at one change of its state."""

    id: int
    key: str
    kind: str
    source: str
    producer: str
    severity: str
    state: str
    since: int
    opened_at: int
    resolved_at: int | None
    evidence: str
    tables: tuple[str, ...]
    table_count: int
    impact: Impact = Impact()
    acknowledged_by: str = ""
    note: str = ""

    @property
    def briefing(self) -> list[tuple[str, str]]:
        return briefing(
            self.impact, self.tables, self.table_count, acknowledged_in_words(self.acknowledged_by, self.note)
        )

    @property
    def is_resolved(self) -> bool:
        return self.state == "resolved"

    @property
    def is_muted(self) -> bool:
        return self.state in ("acknowledged", "silenced")

    @property
    def summary(self) -> str:
        subject = f"{self.source} ({self.producer})" if self.producer else self.source
        return f"{self.kind}: {subject}" if subject else self.kind


class StateChange(Struct, frozen=True, tag="change"):
    alert: Alert
    # What this route was last told of the incident.
    previous: Alert | None = None


class Message(Struct, frozen=True, tag="message"):
    key: str
    title: str
    text: str
    html: str
    # This is a short form, for chat.
    brief: str = ""


Notification = StateChange | Message


class Undelivered(Exception):
    """Its text is stored and shown, so it never holds a URL."""


class Rejected(Undelivered):
    """The receiver is there, and may well take other notifications."""
