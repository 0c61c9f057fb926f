"""The FROC curve and its CPM, with bootstrap intervals over scans."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.errors import UserError
from trainer.accuracy.bootstrap import Copies, middle_95, resamples
from trainer.luna16.scoring import ScanOutcome

_STEPS_PER_DOUBLING = 32
RATES = 2 ** np.linspace(-3, 3, 6 * _STEPS_PER_DOUBLING + 1)  # false positives a scan, from 1/8 to 8
CPM_POINTS = {  # the seven rates that the CPM averages, as indices into RATES
    name: doublings * _STEPS_PER_DOUBLING for doublings, name in enumerate(("1/8", "1/4", "1/2", "1", "2", "4", "8"))
}


class Estimate(NamedTuple):
    """A value on the scans as they are, and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Froc:
    scans: int
    nodules: int
    sensitivity: list[Estimate]  # at each of RATES
    cpm: Estimate


def measure_froc(outcomes: list[ScanOutcome]) -> Froc:
    ranking = _Ranking(outcomes)
    if not ranking.nodules.any():
        raise UserError(
            f"the scans to evaluate ({len(outcomes)}) have no annotated nodule, so there is no sensitivity; "
            "check that --annotations names the same series as --series"
        )
    curve = ranking.sensitivity(np.ones(len(outcomes), np.int64))
    with_nodules = (copies for copies in resamples(len(outcomes)) if copies @ ranking.nodules)
    resampled = np.array([ranking.sensitivity(copies) for copies in with_nodules])
    points = list(CPM_POINTS.values())
    return Froc(
        scans=len(outcomes),
        nodules=int(ranking.nodules.sum()),
        sensitivity=[_estimate(value, samples) for value, samples in zip(curve, resampled.T, strict=True)],
        cpm=_estimate(curve[points].mean(), resampled[:, points].mean(axis=1)),
    )


class _Ranking:
    """Every hit and false positive by falling score. Sorted once, so that a resample only reweights them."""

    def __init__(self, outcomes: list[ScanOutcome]) -> None:
        self.nodules = np.array([outcome.nodules for outcome in outcomes])
        self._hits = _by_falling_score([outcome.hit_scores for outcome in outcomes])
        self._false = _by_falling_score([outcome.false_scores for outcome in outcomes])
        # The curve's corners: nothing accepted, then each distinct score, so tied findings enter together.
        thresholds = np.unique(np.concatenate([self._hits.scores, self._false.scores, [np.inf]]))[::-1]
        self._hits_accepted = np.searchsorted(-self._hits.scores, -thresholds, side="right")
        self._false_accepted = np.searchsorted(-self._false.scores, -thresholds, side="right")

    def sensitivity(self, copies: Copies) -> NDArray[np.float64]:
        """At each of RATES, with each scan counted `copies` times.

        The curve is straight between corners, at the top of a vertical step, and level after its end.
        """
        hits = np.cumulative_sum(copies[self._hits.scans], include_initial=True)[self._hits_accepted]
        false = np.cumulative_sum(copies[self._false.scans], include_initial=True)[self._false_accepted]
        allowed = RATES * copies.sum()
        before = np.searchsorted(false, allowed.astype(np.int64), side="right") - 1
        after = np.minimum(before + 1, len(false) - 1)
        slope = (hits[after] - hits[before]) / np.maximum(false[after] - false[before], 1)
        return (hits[before] + slope * (allowed - false[before])) / (copies @ self.nodules)


class _Ranked(NamedTuple):
    scores: NDArray[np.float64]
    scans: NDArray[np.intp]


def _by_falling_score(scores_by_scan: list[NDArray[np.float64]]) -> _Ranked:
    scores = np.concatenate(scores_by_scan)
    scans = np.repeat(np.arange(len(scores_by_scan)), [len(s) for s in scores_by_scan])
    order = np.argsort(-scores)
    return _Ranked(scores[order], scans[order])


def _estimate(value: float, samples: NDArray[np.float64]) -> Estimate:
    return Estimate(float(value), *middle_95(samples).tolist())
