"""Where a network looks in a picture, and what it is given."""

from dataclasses import dataclass

import cv2
import numpy as np

from models.boxes import Pixels
from models.card import Architecture
from models.ct_processing import PixelSize, millimetre_view
from models.msdet.config import MsDetConfig
from models.processing import Region, preprocess, to_grey
from realtime.ct.slice_area import find_slice_area
from realtime.scanner.scan_area import find_scan_area


@dataclass(frozen=True)
class Framing:
    """An ultrasound scan area is stretched over the input. A CT slice keeps its scale, on black."""

    architecture: Architecture

    @property
    def is_ct(self) -> bool:
        return isinstance(self.architecture, MsDetConfig)

    def find_area(self, image: Pixels) -> Region | None:
        return find_slice_area(image) if self.is_ct else find_scan_area(image)

    def view(self, area: Region, pixel_mm: PixelSize | None = None) -> Region:
        """The part of the picture's plane that the input spans. It holds `area`."""
        return millimetre_view(area, pixel_mm or (1.0, 1.0), self.architecture.input_size) if self.is_ct else area

    def prepare(self, image: Pixels, area: Region, pixel_mm: PixelSize | None = None) -> Pixels:
        return self.prepare_view(image, area, self.view(area, pixel_mm))

    def prepare_view(self, image: Pixels, area: Region, view: Region) -> Pixels:
        scan = area.crop(image)
        if view != area:
            left, top, right, bottom = np.abs(np.subtract(view, area)).tolist()
            scan = np.asarray(cv2.copyMakeBorder(to_grey(scan), top, bottom, left, right, cv2.BORDER_CONSTANT))
        return preprocess(scan, self.architecture.input_size)
