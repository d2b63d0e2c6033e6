"""What `doctor` finds."""

from __future__ import annotations

from enum import StrEnum

from msgspec import Struct


class State(StrEnum):
    OK = "ok"
    WARNING = "warning"
    BROKEN = "broken"


class Check(Struct, frozen=True):
    subject: str
    state: State
    detail: str
    fix: str = ""
