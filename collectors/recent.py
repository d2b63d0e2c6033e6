"""A cache that is bounded by memory, and not by a number of values."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    """Forgets the least recently used values once their estimated bytes pass a budget."""

    def __init__(self, budget: int) -> None:
        self._room = budget
        self._items: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            found = self._items.get(key)
            if found is None:
                return None
            self._items.move_to_end(key)
            return found[0]

    def put(self, key: Hashable, value: T, size: int) -> None:
        with self._lock:
            if old := self._items.pop(key, None):
                self._room += old[1]
            self._items[key] = value, size
            self._room -= size
            while self._room < 0:
                self._room += self._items.popitem(last=False)[1][1]
