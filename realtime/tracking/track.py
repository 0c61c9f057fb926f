"""One nodule, followed through a video. Every duration is in seconds, so the frame rate matters little."""

import math
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from models.boxes import Floats
from models.card import Thresholds
from models.processing import Region
from realtime.records import TrackedNodule

CONFIRM_S = 0.09  # seen for at least this long before it is shown: a box on one picture is mostly speckle
EVIDENCE = 0.05  # score above the threshold × seconds: a clear nodule is shown at once, a doubtful one later
MAX_STEP_S = 0.2  # no picture counts for longer, however slow the source
COAST_S = 0.15  # a missed nodule stays on screen this long, so its box does not flicker
FORGET_S = 1.0  # and keeps its id this long
BOX_SMOOTHING_S = 0.15
DRIFT_SMOOTHING_S = 0.3
SCORE_SMOOTHING_S = 0.1
BORDER_SHARE = 0.01  # of the view; a box's edge this near its border is where the view cuts the nodule


@dataclass(slots=True, eq=False)
class Track:
    box: Floats
    score: float
    class_probabilities: Floats
    id: int | None = None  # given when first shown
    drift: Floats = field(default_factory=lambda: np.zeros(4, np.float32))  # pixels a second, against the tissue
    evidence: float = 0.0
    seen_s: float = 0.0
    missed_s: float = 0.0  # since its last detection
    doubted_s: float = 0.0  # since its score was last good enough to keep it

    def predict(self, shift: tuple[float, float], step_s: float, view: Region) -> None:
        """Move with the tissue. A cut edge stays on the border."""
        border = np.array(view, np.float32)
        free = np.abs(self.box - border) > BORDER_SHARE * max(view.size)
        moved = self.box + free * (np.array(shift * 2, np.float32) + self.drift * min(step_s, MAX_STEP_S))
        self.box = np.minimum(np.maximum(moved, border[[0, 1, 0, 1]]), border[[2, 3, 2, 3]])

    def absorb(self, sighting: Self, step_s: float, thresholds: Thresholds) -> None:
        """An alpha-beta filter: steady motion is predicted, so smoothing does not trail it."""
        unseen_s = self.missed_s + step_s
        correction = _gain(unseen_s, BOX_SMOOTHING_S) * (sighting.box - self.box)
        slip = (correction[:2] + correction[2:]) * (_gain(unseen_s, DRIFT_SMOOTHING_S) / unseen_s / 2)
        self.box, self.drift = self.box + correction, self.drift + np.concatenate([slip, slip])
        gain = _gain(unseen_s, SCORE_SMOOTHING_S)
        self.score += gain * (sighting.score - self.score)
        self.class_probabilities = (1 - gain) * self.class_probabilities + gain * sighting.class_probabilities
        self.seen_s, self.missed_s = self.seen_s + step_s, 0.0
        self._weigh(sighting.score, step_s, thresholds)

    def miss(self, step_s: float, thresholds: Thresholds) -> None:
        self.missed_s += step_s
        self.drift = self.drift * (1 - _gain(step_s, DRIFT_SMOOTHING_S))
        self._weigh(0.0, step_s, thresholds)

    def _weigh(self, score: float, step_s: float, thresholds: Thresholds) -> None:
        """A cumulative sum (Page's test) of what each picture says for or against it."""
        self.evidence = max(0.0, self.evidence + (score - thresholds.show) * min(step_s, MAX_STEP_S))
        # A box that has faded needs the full score to come back, or it would blink.
        kept = self.score >= thresholds.show or (self.doubted_s <= COAST_S and self.score >= thresholds.keep)
        self.doubted_s = 0.0 if kept and not self.missed_s else self.doubted_s + step_s

    def set_shown(self, shown: bool) -> None:
        """Overrule the evidence, as a frozen picture does."""
        self.doubted_s = 0.0 if shown else max(self.doubted_s, math.nextafter(COAST_S, math.inf))

    def as_nodule(self) -> TrackedNodule:
        assert self.id is not None
        return TrackedNodule(self.id, tuple(self.box.tolist()), self.score, tuple(self.class_probabilities.tolist()))

    @property
    def is_proven(self) -> bool:
        return self.evidence >= EVIDENCE and self.seen_s >= CONFIRM_S and not self.doubted_s

    @property
    def is_shown(self) -> bool:
        return self.id is not None and self.doubted_s <= COAST_S

    @property
    def is_lost(self) -> bool:
        x0, y0, x1, y1 = self.box.tolist()
        refuted = self.id is None and self.missed_s > 0 and not self.evidence
        return refuted or self.doubted_s > FORGET_S or x1 <= x0 or y1 <= y0


def _gain(elapsed_s: float, smoothing_s: float) -> float:
    return -math.expm1(-elapsed_s / smoothing_s)
