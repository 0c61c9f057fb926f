"""LUNA16's rules for judging one scan's findings (Setio et al. 2017)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trainer.luna16.tables import Marks

MAX_FINDINGS = 100  # a scan
UNKNOWN_DIAMETER_MM = 10.0  # for an excluded finding listed with diameter -1


@dataclass(frozen=True)
class ScanOutcome:
    nodules: int
    hit_scores: NDArray[np.float64]  # for each nodule found, the best score on it
    false_scores: NDArray[np.float64]
    ignored: int  # findings on an excluded finding, and on no nodule
    doubles: int  # findings on a nodule, beyond its first
    over_limit: int


def judge_scan(findings: Marks, nodules: Marks, excluded: Marks) -> ScanOutcome:
    """A finding that lies in two nodules finds both."""
    kept = _within_limit(findings)
    scores = kept[:, 3]
    in_nodule = _inside(kept, nodules)
    on_nodule, on_excluded = in_nodule.any(axis=0), _inside(kept, excluded).any(axis=0)
    hit_scores = np.array([scores[inside].max() for inside in in_nodule if inside.any()])
    return ScanOutcome(
        nodules=len(nodules),
        hit_scores=hit_scores,
        false_scores=scores[~on_nodule & ~on_excluded],
        ignored=int((on_excluded & ~on_nodule).sum()),
        doubles=int(in_nodule.sum()) - len(hit_scores),
        over_limit=len(findings) - len(kept),
    )


def _within_limit(findings: Marks) -> Marks:
    """Findings that tie across the limit all go, so the file's order never matters."""
    if len(findings) <= MAX_FINDINGS:
        return findings
    scores = findings[:, 3]
    return findings[scores > np.sort(scores)[-MAX_FINDINGS - 1]]


def _inside(findings: Marks, spheres: Marks) -> NDArray[np.bool_]:
    """[spheres, findings]; the surface is outside."""
    radii_mm = np.where(spheres[:, 3] < 0, UNKNOWN_DIAMETER_MM, spheres[:, 3]) / 2
    offsets_mm = spheres[:, None, :3] - findings[None, :, :3]
    return np.linalg.norm(offsets_mm, axis=2) < radii_mm[:, None]
