"""A thread-safe LRU cache that is bounded by an estimate of its memory."""

import threading
from collections.abc import Hashable
from contextlib import suppress
from operator import itemgetter
from typing import Generic, TypeVar

from cachetools import LRUCache

T = TypeVar("T")


class SizedCache(Generic[T]):
    def __init__(self, budget: int) -> None:
        self._items: LRUCache[Hashable, tuple[T, int]] = LRUCache(budget, getsizeof=itemgetter(1))
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            try:
                return self._items[key][0]
            except KeyError:
                return None

    def put(self, key: Hashable, value: T, size: int) -> None:
        """A value that is larger than the whole budget is not kept."""
        with self._lock, suppress(ValueError):
            self._items[key] = value, size
