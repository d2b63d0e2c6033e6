"""The HTTP paths on which a format's producers expect to find their own system's server."""

from collections.abc import Callable, Mapping
from typing import NamedTuple


class ProducerApi(NamedTuple):
    # Each path that takes records, with the status that acknowledges them.
    posts: Mapping[str, int]
    # Each path that a producer asks before it starts, with the headers of the answer.
    probes: Mapping[str, list[tuple[str, str]]] = {}
    # Why a body of this content type cannot be read, or None if it can.
    refusal: Callable[[str], str | None] = lambda _: None
