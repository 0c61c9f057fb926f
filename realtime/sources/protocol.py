"""What the pipeline needs of a source."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Protocol

from models.errors import UserError
from realtime.records import Frame

ULTRASOUND_MODEL, CT_MODEL = "ultrasound", "lung-ct"
MAX_FRAME_PIXELS = 8192 * 8192
OVER_THE_LIMIT = "over the limit of 8192x8192 pixels; scale it down"
Frames = Generator[Frame]


@dataclass(frozen=True)
class SourceInfo:
    name: str  # fit to log: without credentials
    kind: str  # fit to pass on: without a path
    live: bool = False  # it does not wait, so only its newest frame matters
    simulated: bool = False
    frame_count: int | None = None  # for the progress bar
    ct: bool = False  # its frames are the slices of a volume
    incomplete: tuple[str, ...] = ()  # why that volume may hide a nodule

    @property
    def default_model(self) -> str:
        return CT_MODEL if self.ct else ULTRASOUND_MODEL


class Source(Protocol):
    info: SourceInfo
    dropped: int = 0  # frames that a newer one overtook before they were asked for
    mode: str | None = None  # a capture device's

    def frames(self) -> Frames:
        """Read the source from its start; closing the generator releases it. Time only increases."""


def check_frame_size(name: object, width: int, height: int) -> None:
    if width * height > MAX_FRAME_PIXELS:
        raise UserError(f"{name} is {width}x{height}, {OVER_THE_LIMIT}")
