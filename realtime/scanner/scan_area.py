"""Finds the ultrasound picture inside a scanner's screen, and leaves the screen's writing out of it."""

import math

import cv2
import numpy as np

from models.boxes import Pixels
from models.processing import Region
from realtime.scanner.masks import dilated
from realtime.scanner.outlined_region import OutlinedRegion
from realtime.scanner.screen_survey import INK_CONTRAST, Samples, Survey
from realtime.scanner.survey_watch import SurveyWatch

MIN_KEPT_SHARE = 0.4  # a scan that shrinks further than this has a new layout
MAX_CUT_FRAMES = 20  # a sharp edge that stays longer is the scan's own, not a shadow's
MAX_BLANKED_STROKES = 8  # samples; fewer are blanked where they lie
MIN_WORD_STROKES = 30  # samples; fewer, in a picture with no screen around it, are a marker or echoes
_WORD = (7, 15)  # samples: what lies this near to ink may be writing that the samples missed
_SLACK = (5, 5)


def find_scan_area(image: Pixels) -> Region | None:
    """The rectangle around the scan in a grey or BGR picture, or None if it shows no scan.

    Where the scan does not fill the rectangle, the result's `crop` blanks the rest.
    """
    samples = Samples.of(image)
    survey = Survey.of(samples) if samples else None
    if survey is None:
        return None
    field = _field_of_view(survey)
    return _area(field, _kept(survey, field), image)


class ScanAreaFollower:
    """Checks every frame, but keeps the area still while shadows come and go at its edges."""

    def __init__(self) -> None:
        self._field: Pixels | None = None  # in samples: everywhere that this layout's scan has reached
        self._area: Region | None = None
        self._watch: SurveyWatch | None = None
        self._shape: tuple[int, ...] = ()
        self._cut_frames = 0

    def update(self, image: Pixels) -> Region | None:
        if (samples := Samples.of(image)) is None:
            return None
        if image.shape[:2] != self._shape:
            self._field, self._watch, self._shape = None, None, image.shape[:2]
        if self._watch and self._watch.still_holds(samples):
            return self._area
        if (survey := Survey.of(samples)) is None:
            return None
        field = _field_of_view(survey)
        if self._field is not None and self._is_shadowed(survey, field, self._field):
            field |= self._field
        else:
            self._cut_frames = 0
        kept = _kept(survey, field)
        self._field, self._watch = field, None if self._cut_frames else SurveyWatch(survey, kept)
        area = _area(field, kept, image)
        if not _is_same(area, self._area):  # the old one has its mask ready
            self._area = area
        return self._area

    def _is_shadowed(self, survey: Survey, field: Pixels, held: Pixels) -> bool:
        """Whether what the scan has lost of the `held` field is shadow, rather than gone with the old layout."""
        lost = held & ~field
        if not cv2.hasNonZero(lost) or not cv2.hasNonZero(lost := lost & ~dilated(field, _SLACK)):
            self._cut_frames = 0
            return True
        now, before = _bounds(field), _bounds(held)
        bright = survey.brighter_than(INK_CONTRAST)
        if math.prod(now.size) < MIN_KEPT_SHARE * math.prod(now.union(before).size):
            return False
        if cv2.countNonZero(lost & bright & survey.strokes) > MAX_BLANKED_STROKES:
            return False  # something is written where the scan was
        rim = survey.echoes & dilated(lost, (9, 9))
        is_cut = cv2.countNonZero(rim & bright) > min(now.size) / 2  # shadows fade instead
        self._cut_frames = self._cut_frames + 1 if is_cut else 0
        left, top, right, _ = np.abs(np.subtract(now, before)) > 2
        return not (is_cut and (top or (left and right) or self._cut_frames > MAX_CUT_FRAMES))


def _field_of_view(survey: Survey) -> Pixels:
    """A linear probe's rectangle, or the hull of any other's echoes. Either holds the dark places at its edges."""
    field, box, hull = np.zeros_like(survey.grey), survey.box, survey.hull
    near_top = hull[hull[..., 1] <= box.y0 + 0.12 * box.size[1], 0]
    is_linear = np.ptp(near_top) >= 0.93 * box.size[0]
    rows, columns = field.shape
    if box.y0 <= 0.03 * rows and box.size[0] >= 0.95 * columns:  # already cropped; its black depths are scan too
        box = Region.whole(field)
        ends = np.array([[(columns // 2, 0)], [(0, rows - 1)], [(columns - 1, rows - 1)]], np.int32)
        hull = cv2.convexHull(np.concatenate([hull, ends]))
    if is_linear:
        box.crop(field)[:] = 255
        return field
    return np.asarray(cv2.fillConvexPoly(field, hull, 255))


def _area(field: Pixels, kept: Pixels, image: Pixels) -> Region:
    box = _bounds(field)
    scales = (image.shape[1] / field.shape[1], image.shape[0] / field.shape[0]) * 2
    rectangle = Region(*(round(edge * scale) for edge, scale in zip(box, scales, strict=True)))
    outline = box.crop(kept)
    return rectangle if outline.all() else OutlinedRegion.of(rectangle, outline)


def _kept(survey: Survey, field: Pixels) -> Pixels:
    """The field, without the surroundings of whatever is written above, below or between the scan's echoes."""
    kept, scan = dilated(field), dilated(survey.echoes)
    ink = survey.strokes & survey.brighter_than(INK_CONTRAST) & ~scan
    is_only_scan = cv2.countNonZero(ink) < MIN_WORD_STROKES and field.all()
    if is_only_scan or not cv2.hasNonZero(dilated(ink, _WORD) & kept & ~scan):
        return kept
    beside = ~(_filled_downwards(scan) & _filled_downwards(scan[::-1])[::-1])
    return kept & ~(dilated(ink & beside, _WORD) & beside)


def _filled_downwards(mask: Pixels) -> Pixels:
    filled = mask.copy()
    for doubling in range(len(mask).bit_length()):
        filled[1 << doubling :] |= filled[: -(1 << doubling)]
    return filled


def _bounds(mask: Pixels) -> Region:
    x, y, width, height = cv2.boundingRect(mask)
    return Region(x, y, x + width, y + height)


def _is_same(area: Region, other: Region | None) -> bool:
    if isinstance(area, OutlinedRegion) and isinstance(other, OutlinedRegion):
        return area == other and np.array_equal(area.outline, other.outline)
    return area == other and type(area) is type(other)
