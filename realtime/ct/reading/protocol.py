"""What the rest of the project needs of a scan on disk."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from realtime.ct.volume import Volume

MAX_SLICES = 5000
MAX_SLICE_SIDE = 5000  # a coronal or sagittal slice is as long as the scan
MAX_VOXELS = 2**32
ULTRASOUND_REFUSAL = "no lungs found: it holds ultrasound, not CT; give it alone as --source to examine it"


class Series(Protocol):
    """One stack of slices, of which only the headers have been read."""

    uid: str  # the Series Instance UID, or a volume file's name without its suffixes
    patient_id: str | None
    label: str  # tells a study's series apart, as "series 3 (1.25 mm, 256 slices)"; holds no free text

    @property
    def paths(self) -> Collection[Path]:
        """The files or zips on disk that it is read from."""

    def read(self, max_voxels: int = MAX_VOXELS) -> Volume:
        """As it is stored. Raises `UserError` if it is damaged or, before any voxel is read, past a limit."""


@dataclass(frozen=True)
class Study:
    """One visit to the scanner, or one volume file."""

    name: str  # where it lies, relative to what was searched; unique among the studies found there
    series: tuple[Series, ...]  # those that may be a CT volume, best first
    refusal: str | None = None  # why there are none: the cause, then the remedy
    damaged: bool = False  # whether that is a failure, rather than something that is no CT
