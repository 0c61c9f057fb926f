"""The bounded queue between two stages."""

import threading
from collections import deque
from collections.abc import Iterator


class Channel[T](Iterator[T]):
    """When full, it makes the sender wait or, with `keep_newest`, drops its oldest item.

    Once it is closed, readers get what it still holds, and then the sender's error, if any.
    """

    def __init__(self, capacity: int, keep_newest: bool = False) -> None:
        self.dropped = 0
        self._capacity, self._keep_newest = capacity, keep_newest
        self._items: deque[T] = deque()
        self._changed = threading.Condition()
        self._closed = False
        self._error: BaseException | None = None

    def put(self, item: T) -> bool:
        """False if the channel is closed, which tells the sender to stop."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._keep_newest or len(self._items) < self._capacity)
            if self._closed:
                return False
            if len(self._items) == self._capacity:
                self._items.popleft()
                self.dropped += 1
            self._items.append(item)
            self._changed.notify_all()
            return True

    def close(self, error: BaseException | None = None) -> None:
        with self._changed:
            if not self._closed:
                self._closed, self._error = True, error
                self._changed.notify_all()

    def take(self, count: int) -> list[T]:
        """`count` items, which must fit in the channel. Once it is closed: fewer, and then none."""
        with self._changed:
            self._changed.wait_for(lambda: len(self._items) >= count or self._closed)
            if self._error and not self._items:
                raise self._error
            self._changed.notify_all()
            return [self._items.popleft() for _ in range(min(count, len(self._items)))]

    def __next__(self) -> T:
        if items := self.take(1):
            return items[0]
        raise StopIteration
