"""What moves through the pipeline."""

import time
from dataclasses import dataclass, field

from models.boxes import Pixels
from models.card import Sensitivity
from models.ct_processing import PixelSize
from models.processing import Region
from realtime.calibration import CalibratedRegion


@dataclass(frozen=True, slots=True)
class Frame:
    image: Pixels  # grey [H, W] or BGR [H, W, 3]
    time_s: float  # since the source's first frame
    name: str | None = None  # of the file, where each of a source's files stands alone: a still, or a DICOM loop
    captured_s: float = field(default_factory=time.perf_counter)
    still: bool = False  # unrelated to the frames around it
    has_signal: bool = True  # False: a live source is down, and `image` is blank
    calibration: tuple[CalibratedRegion, ...] = ()
    # Only a slice of a CT volume has these:
    area: Region | None = None  # the same for every slice
    mask: Pixels | None = None  # 255 on the lungs
    pixel_mm: PixelSize | None = None

    @property
    def examined(self) -> Pixels:
        return self.image if self.mask is None else self.image & self.mask


@dataclass(frozen=True, slots=True)
class TrackedNodule:
    id: int  # from 1, never reused
    box: tuple[float, float, float, float]  # x0, y0, x1, y1 in source pixels
    score: float
    class_probabilities: tuple[float, ...]  # in the order of the model card's classes
    size_mm: tuple[float, float] | None = None  # width and height, where an ultrasound picture's scale is known


@dataclass(frozen=True, slots=True)
class TrackedFrame:
    index: int  # counts processed frames from 0
    frame: Frame
    scan_area: Region | None  # None: the frame holds no scan, and was not examined
    nodules: tuple[TrackedNodule, ...]
    frozen: bool = False  # the picture has stopped changing, so it is judged as a still and counted once
    doppler: bool = False  # it shows colour flow, which the model was not trained on
    sensitivity: Sensitivity = "normal"
