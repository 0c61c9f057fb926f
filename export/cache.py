"""The per-user cache of things that are slow to build."""

import contextlib
import hashlib
from pathlib import Path

import platformdirs

from models.replacing import replacing

DIGEST_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    return platformdirs.user_cache_path("nodulescope")


class CacheEntry:
    """A file named after all that its content depends on, so that it cannot be stale.

    It starts with a digest of that identity and the content. A half-written or foreign file counts as missing.
    """

    def __init__(self, name: str, *identity: object) -> None:
        """`name` has a {} for the key."""
        self._key = hashlib.sha256(repr(identity).encode()).hexdigest()
        self.path = cache_folder() / name.format(self._key[:24])

    def read(self) -> bytes | None:
        with contextlib.suppress(OSError):
            stored = self.path.read_bytes()
            if self._digest(content := stored[DIGEST_BYTES:]) == stored[:DIGEST_BYTES]:
                return content
        return None

    def write(self, content: bytes) -> None:
        with contextlib.suppress(OSError):  # a read-only home only costs time
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(self.path) as partial:
                partial.write_bytes(self._digest(content) + content)

    def _digest(self, content: bytes) -> bytes:
        digest = hashlib.sha256(self._key.encode())
        digest.update(content)
        return digest.digest()
