"""Links each picture's detections into tracks, and decides which to show."""

import itertools
import math
from dataclasses import replace

import numpy as np

from models.boxes import box_iou
from models.card import Thresholds
from models.processing import Detections, Region
from realtime.records import TrackedNodule
from realtime.tracking.scene import SceneChange
from realtime.tracking.track import Track

MIN_IOU = 0.3  # between a track and the detection that continues it
WEAK_SHARE = 0.6  # of `keep`: weaker detections do not even bridge a miss
MAX_GAP_S = 2.0  # after longer without a picture, the probe may be anywhere
MIN_STEP_S = 1e-3  # timestamps can repeat


def weakest_score(thresholds: Thresholds) -> float:
    return min(thresholds.show, WEAK_SHARE * thresholds.keep)


class Linker:
    def __init__(self) -> None:
        self._ids = itertools.count(1)
        self.reset()

    def reset(self) -> None:
        """Forget every track. Ids go on counting."""
        self._tracks: list[Track] = []
        self._held: list[tuple[Track, bool]] | None = None  # a freeze's tracks, and whether each was shown before it
        self._time_s = -math.inf

    def follow(
        self, detections: Detections, time_s: float, view: Region, change: SceneChange, thresholds: Thresholds
    ) -> tuple[TrackedNodule, ...]:
        """A frame of live video. A repeated picture is no evidence, for or against."""
        if not change.repeat:
            step_s, self._time_s, self._held = max(time_s - self._time_s, MIN_STEP_S), time_s, None
            self._tracks = [track for track in self._tracks if step_s <= MAX_GAP_S]
            for track in self._tracks:
                track.predict(change.shift, step_s, view)
            self._advance(detections[detections.scores >= weakest_score(thresholds)], step_s, thresholds)
        return tuple(track.as_nodule() for track in self._tracks if track.is_shown)

    def hold(self, detections: Detections, time_s: float, thresholds: Thresholds) -> tuple[TrackedNodule, ...]:
        """A frame of a frozen picture, which the detections on its first frame judge for as long as it lasts."""
        if self._held is None:
            self._held = self._freeze(detections, time_s)
        self._time_s = time_s  # so no track ages
        nodules = []
        for track, was_shown in self._held:
            shown = track.score >= (min(thresholds.keep, thresholds.show) if was_shown else thresholds.show)
            track.set_shown(shown)
            if shown:
                track.id = track.id or next(self._ids)
                nodules.append(track.as_nodule())
        return tuple(nodules)

    def _advance(self, detections: Detections, step_s: float, thresholds: Thresholds) -> None:
        continued, sightings = self._associate(detections), _as_tracks(detections)
        for track in self._tracks:
            if track in continued:
                track.absorb(sightings[continued[track]], step_s, thresholds)
            else:
                track.miss(step_s, thresholds)
            if track.id is None and track.is_proven:
                track.id = next(self._ids)
        self._tracks = [track for track in self._tracks if not track.is_lost] + [
            track
            for index, track in enumerate(sightings)
            if track.score >= thresholds.show and index not in continued.values()
        ]

    def _freeze(self, detections: Detections, time_s: float) -> list[tuple[Track, bool]]:
        """The picture's own detections take the place of the tracks, and inherit their ids."""
        self._tracks = [track for track in self._tracks if track.id and time_s - self._time_s <= MAX_GAP_S]
        continued, held = self._associate(detections), [(track, False) for track in _as_tracks(detections)]
        for track, index in continued.items():
            held[index] = replace(held[index][0], id=track.id), track.is_shown
        unseen = [track for track in self._tracks if track not in continued]
        for track in unseen:
            track.set_shown(False)
        self._tracks = unseen + [track for track, _ in held]
        return held

    def _associate(self, detections: Detections) -> dict[Track, int]:
        """The best overlap and score first. Tracks with an id choose before others, which would take their place."""
        continued: dict[Track, int] = {}
        if self._tracks and len(detections):
            overlap = box_iou(np.array([track.box for track in self._tracks]), detections.boxes)
            merit = overlap * detections.scores
            pairs = np.argwhere(overlap >= MIN_IOU).tolist()
            for row, index in sorted(pairs, key=lambda p: (not self._tracks[p[0]].id, -merit[p[0], p[1]])):
                if index not in continued.values():
                    continued.setdefault(self._tracks[row], index)
        return continued


def _as_tracks(detections: Detections) -> list[Track]:
    rows = zip(detections.boxes, detections.scores.tolist(), detections.class_probabilities, strict=True)
    return list(itertools.starmap(Track, rows))
