"""For what cannot serve every visitor at once."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from models.errors import UserError


@contextmanager
def taking_turn(turns: threading.Lock | threading.Semaphore, refusal: str) -> Iterator[None]:
    """Refuses at once, since a page that waits in silence looks broken."""
    if not turns.acquire(blocking=False):
        raise UserError(refusal)
    try:
        yield
    finally:
        turns.release()
