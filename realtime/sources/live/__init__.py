"""Sources that do not wait: a capture device, and a network stream."""

from realtime.sources.live.device import Device
from realtime.sources.live.stream import Stream

__all__ = ["Device", "Stream"]
