"""Moved to `realtime.storage`."""

from realtime.storage import StoredFile, is_junk, printable

__all__ = ["StoredFile", "is_junk", "printable"]
