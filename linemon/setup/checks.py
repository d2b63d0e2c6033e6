"""What `doctor` finds."""

from enum import StrEnum

from msgspec import Struct


class Severity(StrEnum):
    OK = "ok"
    WARNING = "warning"
    BROKEN = "broken"


class Diagnosis(Struct, frozen=True):
    subject: str
    state: Severity
    detail: str
    fix: str = ""
