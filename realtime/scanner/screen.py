"""Where the scan is on each frame of a scanner's screen, and at what scale."""

import logging
import math

from msgspec.structs import replace

from models.boxes import Pixels
from models.errors import UserError
from models.processing import Region
from realtime.calibration import CalibratedRegion
from realtime.records import Frame
from realtime.scanner.layout import Layout
from realtime.scanner.profile import Profile
from realtime.scanner.scan_area import ScanAreaFollower, find_scan_area

log = logging.getLogger(__name__)
MIN_FILLED_SHARE = 0.5  # of a crop


class Screen:
    """A crop or a scale that was given by hand is tied to the first screen it meets, and holds for no other."""

    def __init__(self, profile: Profile | None = None) -> None:
        self.profile = profile or Profile()
        self._follower = ScanAreaFollower()
        self._name: str | None = None
        self._found: Region | None = None  # by the search, on the latest frame
        self._said: set[str] = set()

    def area(self, frame: Frame) -> Region | None:
        if frame.name != self._name:  # another of an exam's loops
            self._follower, self._name = ScanAreaFollower(), frame.name
        self._found = find_scan_area(frame.image) if frame.still else self._follower.update(frame.image)
        if (crop := self._crop_for(frame.image)) is None:
            return self._found
        # A worklist may fill the crop too. Either search can miss a scan that the other finds.
        return crop if _fills(self._found, crop) or find_scan_area(crop.crop(frame.image)) else None

    def calibration(self, frame: Frame, area: Region) -> tuple[CalibratedRegion, ...]:
        """For the frame that `area` was last asked about. The scanner's own figures come before the user's."""
        if not (mm := self.profile.mm_per_pixel):
            return frame.calibration
        scan = self._found or area  # a crop stays as it is when the layout changes
        if self.profile.layout is None:
            self.profile = replace(self.profile, layout=(layout := Layout.of(frame.image, scan)))
            if not layout.rulers:
                self._say_once("no depth ruler was found on the screen, so the scale may outlast a change of depth")
        elif not frame.calibration and not self.profile.layout.matches(frame.image, scan):
            self._say_once("the screen's depth or layout is not the scale's; sizes are in pixels while that lasts")
            return ()
        return frame.calibration or (CalibratedRegion(area, (mm, mm)),)

    def _crop_for(self, image: Pixels) -> Region | None:
        crop, (width, height) = self.profile.crop, Region.whole(image).size
        if crop is None:
            return None
        if self.profile.frame_size is None:
            self.profile = replace(self.profile, frame_size=(width, height))
        if self.profile.frame_size != (width, height):
            self._say_once("the picture's size is not the crop's; the scan area is searched for while that lasts")
            return None
        if crop.x1 > width or crop.y1 > height:
            raise UserError(f"the crop reaches beyond the {width}x{height} picture; give x0,y0,x1,y1 inside it")
        return crop

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning(message)


def _fills(scan: Region | None, crop: Region) -> bool:
    if scan is None:
        return False
    width, height = min(scan.x1, crop.x1) - max(scan.x0, crop.x0), min(scan.y1, crop.y1) - max(scan.y0, crop.y0)
    return max(0, width) * max(0, height) >= MIN_FILLED_SHARE * math.prod(crop.size)
