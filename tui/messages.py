"""What widgets tell the app, and the subjects that it can open a screen on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from textual.message import Message

from monitor.queries.evidence import Claim
from monitor.queries.lineage import Direction, LineageNode
from monitor.queries.view import View
from monitor.service.backend import Backend


@dataclass
class Asked(Message):
    """The user wants something done. `deed` runs in a thread, and returns what to tell them."""

    deed: Callable[[Backend], str]
    # Shown while it runs, if it may take long.
    doing: str = ""


@dataclass
class Commanded(Message):
    """What was typed after `:`."""

    line: str


@dataclass
class ReadFailed(Message):
    error: Exception


class Walk(NamedTuple):
    start: LineageNode
    direction: Direction


class Claims(NamedTuple):
    """The raw records behind something that is said of a table."""

    table: str
    topic: str
    find: Callable[[View], Sequence[Claim | None]]
    # A name to point out in them.
    marked: str = ""
