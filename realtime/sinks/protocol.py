"""What a run needs of a sink."""

from typing import Protocol

from realtime.records import TrackedFrame


class Sink(Protocol):
    def write(self, tracked: TrackedFrame) -> None: ...

    def close(self) -> None:
        """Leave valid files behind. Called however the run ends."""
