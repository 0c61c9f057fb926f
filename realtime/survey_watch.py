"""Tells when a video's frame needs no new survey, which costs several times as much as this check."""

import cv2
import numpy as np

from models.boxes import Pixels
from realtime.scan_evidence import is_scan
from realtime.screen_survey import BLACK_MARGIN, INK_CONTRAST, NEIGHBOURS, Samples, Survey

MAX_RIM_LOSS = 24  # samples; the space that a short name needs is several times this
_RIM = np.ones((11, 11), np.uint8)


class SurveyWatch:
    """An outline changes only if something appears outside it, or background eats into its rim."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._surroundings = ~cv2.dilate(survey.echoes, NEIGHBOURS)
        rim = survey.echoes & ~cv2.erode(survey.echoes, _RIM, borderValue=0)
        self._lit_rim = rim & survey.brighter_than(3 * BLACK_MARGIN)
        self._textured_rim = rim & cv2.compare(_contrast(survey.grey), survey.noise + 8, cv2.CMP_GT)

    def still_holds(self, samples: Samples) -> bool:
        survey, grey = self._survey, samples.grey
        if cv2.norm(grey, survey.grey, cv2.NORM_INF, self._surroundings) > INK_CONTRAST / 2:
            return False
        gone_black = self._lit_rim & cv2.inRange(grey, 0, survey.black + BLACK_MARGIN)
        gone_flat = self._textured_rim & cv2.inRange(_contrast(grey), 0, survey.noise)
        return cv2.countNonZero(gone_black | gone_flat) <= MAX_RIM_LOSS and is_scan(
            *map(survey.box.crop, (*samples, survey.echoes))
        )


def _contrast(grey: Pixels) -> Pixels:
    return np.asarray(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, NEIGHBOURS))
