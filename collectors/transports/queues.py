"""The contract of a message queue, whose partitions several running services can share."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from collectors.model.format import AnyFormat
from collectors.model.records import Transport


class QueueClient(Transport, Protocol):
    """A transport whose connection outlives a pass."""

    # Whether messages are waiting for it.
    is_behind: bool

    def rewind(self) -> None: ...

    def close(self) -> None: ...


class Queue(Protocol):
    def reader(self, format: AnyFormat, source: str) -> QueueClient:
        """Reads all partitions, for a pass that is made while the members stand aside."""

    def member(self, format: AnyFormat, source: str) -> QueueClient:
        """Reads the partitions that fall to this service."""

    def overseer(
        self,
        format: AnyFormat,
        source: str,
        load_cursors: Callable[[], Mapping[str, Any]],
        member_error: Callable[[], str],
        patience_seconds: float,
    ) -> QueueClient:
        """Reads nothing itself. Its pass ends when the members have stored all that there is."""
