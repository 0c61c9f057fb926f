"""Shares a scan's slices or candidates among the cores. OpenCV and NumPy free the interpreter's lock as they work."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from export.backends.protocol import CORES

MAX_THREADS = 4  # more would only queue for that lock


def in_parallel[T](work: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    """As `map`."""
    with ThreadPoolExecutor(min(CORES, MAX_THREADS)) as pool:
        return list(pool.map(work, *arguments))
