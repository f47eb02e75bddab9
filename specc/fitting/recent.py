"""A small memory of recent results, bounded in bytes."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    def __init__(self, size: Callable[[T], int], most_bytes: int = 64 << 20, most_items: int = 256) -> None:
        self._size, self._most_bytes, self._most_items = size, most_bytes, most_items
        self._items: OrderedDict[Hashable, T] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            item = self._items.pop(key, None)
        item = make() if item is None else item
        with self._lock:
            self._items[key] = item
            while (
                len(self._items) > self._most_items
                or sum(map(self._size, self._items.values())) > self._most_bytes
            ):
                self._items.popitem(last=False)
        return item
