"""Tells when a video's frame needs no new survey, which costs several times as much as this check."""

import cv2

from models.boxes import Pixels
from realtime.scanner.masks import above, contrast, dilated, eroded, inside
from realtime.scanner.scan_evidence import is_scan
from realtime.scanner.screen_survey import BLACK_MARGIN, INK_CONTRAST, Samples, Survey, find_strokes

MAX_RIM_LOSS = 24  # samples; the space that a short name needs is several times this
MAX_STRAY_STROKES = 3  # samples; less than a letter
_RIM, _EDGE = (11, 11), (7, 7)


class SurveyWatch:
    """A survey holds until the scan's surroundings change, background cuts into it, or writing appears in its dark."""

    def __init__(self, survey: Survey, kept: Pixels) -> None:
        """`kept` is what the scan area shows."""
        self._survey, self._surroundings = survey, ~kept
        self._dark = kept & ~dilated(survey.echoes)
        rim = kept & ~inside(survey.echoes, _RIM)
        self._inner_rim = rim & inside(kept, _EDGE)  # the scan's very edge always borders on black
        self._textured_rim = rim & survey.echoes & above(contrast(survey.grey), survey.noise + 8)

    def still_holds(self, samples: Samples) -> bool:
        survey, grey = self._survey, samples.grey
        if cv2.norm(grey, survey.grey, cv2.NORM_INF, self._surroundings) > INK_CONTRAST / 2:
            return False
        if cv2.countNonZero(self._textured_rim & ~above(contrast(grey), survey.noise)) > MAX_RIM_LOSS:
            return False
        ink = find_strokes(grey) & above(grey, survey.black + INK_CONTRAST)
        on_black = self._inner_rim & ~above(eroded(grey), survey.black + BLACK_MARGIN)
        if cv2.countNonZero(ink & (self._dark | on_black)) > MAX_STRAY_STROKES:
            return False
        return is_scan(*map(survey.box.crop, (*samples, survey.echoes)))
