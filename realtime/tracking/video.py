"""Follows nodules through ultrasound: live video, frozen pictures and stills. See docs/tracking.md."""

from typing import get_args

from models.card import Sensitivity, Thresholds
from realtime.tracking.linking import Linker, weakest_score
from realtime.tracking.protocol import Observation, Verdict
from realtime.tracking.scene import SceneChange, SceneWatch


class VideoTracker:
    def __init__(self, thresholds: Thresholds, sensitivity: Sensitivity = "normal") -> None:
        self.sensitivity = sensitivity
        self._still = {level: thresholds.at(level, "still") for level in get_args(Sensitivity)}
        self._video = {level: thresholds.at(level, "video") for level in get_args(Sensitivity)}
        # For every sensitivity, since it may change while a picture is frozen.
        self.min_score = min(map(weakest_score, (*self._still.values(), *self._video.values())))
        self._scene, self._linker = SceneWatch(), Linker()

    def update(self, observation: Observation) -> Verdict:
        if not observation.still:
            return self.judge(observation, self._scene.update(observation))
        self.reset()
        nodules = self._linker.hold(observation.detections, observation.time_s, self._still[self.sensitivity])
        self.reset()
        return Verdict(nodules)

    def judge(self, observation: Observation, change: SceneChange) -> Verdict:
        """A frame of video whose picture has been looked at, so that a recording can be replayed without pictures."""
        detections, time_s = observation.detections, observation.time_s
        if change.frozen:
            return Verdict(self._linker.hold(detections, time_s, self._still[self.sensitivity]), frozen=True)
        return Verdict(self._linker.follow(detections, time_s, observation.view, change, self._video[self.sensitivity]))

    def reset(self) -> None:
        self._scene = SceneWatch()
        self._linker.reset()
