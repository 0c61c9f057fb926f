"""Chooses each sensitivity's thresholds. From one to the next, the false alarms double."""

import bisect
import functools
import tempfile
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from models.card import Levels, Sensitivities, Thresholds
from realtime.detector import Detector
from trainer.coco import LabelledSet
from trainer.prediction import predict
from trainer.thresholds import scored_hits
from trainer.video.clips import find_clips
from trainer.video.recording import Recording, record
from trainer.video.scoring import false_tracks
from trainer.video.sweep_files import lesion_stills, normal_stills, write_sweeps

FALSE_TRACKS_PER_MINUTE = (1.5, 3.0, 6.0)  # at low, normal and high
LOWEST_SHARE = 0.5  # of `show`: fewer false alarms than allowed are no reason to go below this
MIN_LESION_STILLS, MIN_NORMAL_STILLS = 30, 5  # fewer would choose by chance
MAX_STILLS_PER_SET = 100


def can_sweep(validation: list[LabelledSet]) -> bool:
    return len(lesion_stills(validation)) >= MIN_LESION_STILLS and len(normal_stills(validation)) >= MIN_NORMAL_STILLS


def record_sweeps(detector: Detector, validation: list[LabelledSet]) -> dict[str, Recording]:
    with tempfile.TemporaryDirectory() as folder:
        clips = find_clips(write_sweeps(validation, Path(folder), MAX_STILLS_PER_SET))
        return {clip.path.stem: record(clip, detector) for clip in clips}


def choose_sensitivities(detector: Detector, validation: list[LabelledSet], videos: list[Recording]) -> Thresholds:
    """The card's thresholds, with those of each sensitivity."""
    thresholds = detector.bundle.card.thresholds
    scores, hits = np.hstack([scored_hits(data, predict(detector, data)) for data in validation])
    still = still_levels(scores[hits == 0], thresholds.show)
    return replace(thresholds, sensitivities=Sensitivities(still, video_levels(videos, thresholds)))


def still_levels(false_scores: np.ndarray, show: float) -> Levels:
    """Half and twice as many false boxes as at `show`."""
    allowed, candidates = int(np.count_nonzero(false_scores >= show)), _candidates(show)

    def lowest(limit: float) -> float:
        return next((c for c in candidates if np.count_nonzero(false_scores >= c) <= limit), candidates[-1])

    return Levels(max(show, lowest(allowed / 2)), show, min(show, lowest(allowed * 2)))


def video_levels(videos: list[Recording], thresholds: Thresholds) -> Levels:
    """The lowest thresholds that stay within `FALSE_TRACKS_PER_MINUTE`."""
    minutes, candidates = sum(video.as_run.duration_s for video in videos) / 60, _candidates(thresholds.show)

    @functools.cache
    def false_count(candidate: float) -> int:
        levels = Sensitivities(Levels(*[thresholds.show] * 3), Levels(*[candidate] * 3))
        return sum(len(false_tracks(video.tracked(replace(thresholds, sensitivities=levels)))) for video in videos)

    def lowest(rate: float) -> float:
        return candidates[bisect.bisect_left(candidates[:-1], True, key=lambda c: false_count(c) <= rate * minutes)]

    return Levels(*map(lowest, FALSE_TRACKS_PER_MINUTE))


def _candidates(show: float) -> list[float]:
    return [percent / 100 for percent in range(max(1, round(100 * LOWEST_SHARE * show)), 100)]
