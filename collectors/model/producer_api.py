"""The HTTP paths on which a format's producers expect to find their own system's server."""

from collections.abc import Callable, Mapping
from typing import NamedTuple


class ProducerApi(NamedTuple):
    # This maps each path that takes records to the status that acknowledges them.
    posts: Mapping[str, int]
    # This maps each path that a producer asks before it starts to the headers of the answer.
    probes: Mapping[str, list[tuple[str, str]]] = {}
    # Why a body of this content type cannot be read, or None if it can.
    refusal: Callable[[str], str | None] = lambda _: None
