"""What a run needs of a sink."""

from collections.abc import Callable
from typing import Protocol

from realtime.records import TrackedFrame

type Watcher = Callable[[TrackedFrame], object]  # sees each frame, and outlasts a run's files


class Sink(Protocol):
    def write(self, tracked: TrackedFrame) -> None: ...

    def close(self) -> None:
        """Leave valid files behind. Called however the run ends."""
