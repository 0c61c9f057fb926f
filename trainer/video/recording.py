"""One pass of the pipeline over a labelled video, kept so that other thresholds can be tried without the network."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from models.card import Sensitivity, Thresholds
from models.command_line import progress_bar
from models.errors import UserError
from realtime.detector import Detector
from realtime.pipeline import Pipeline
from realtime.records import TrackedNodule
from realtime.tracking.protocol import Observation, Verdict
from realtime.tracking.scene import SceneChange
from realtime.tracking.stills import StillsTracker
from realtime.tracking.video import VideoTracker
from trainer.video.clips import Clip
from trainer.video.scoring import Showing

MIN_SCORE = 0.05  # of the detections kept
_NO_PICTURE = np.empty((0, 0), np.uint8)


@dataclass(frozen=True)
class _Step:
    observation: Observation  # without its picture
    change: SceneChange
    after_reset: bool


@dataclass(frozen=True)
class Recording:
    as_run: Showing  # at the card's normal sensitivity
    steps: dict[float, _Step]  # by time; a frame without a scan has none

    def tracked(self, thresholds: Thresholds, sensitivity: Sensitivity = "normal") -> Showing:
        tracker = VideoTracker(thresholds, sensitivity)

        def nodules(step: _Step) -> tuple[TrackedNodule, ...]:
            if step.after_reset:
                tracker.reset()
            return tracker.judge(step.observation, step.change).nodules

        return self._showing({time_s: nodules(step) for time_s, step in self.steps.items()})

    def untracked(self, threshold: float) -> Showing:
        """Each frame judged as a still, so every box has an id of its own."""
        tracker = StillsTracker(threshold)

        def nodules(observation: Observation) -> tuple[TrackedNodule, ...]:
            found = observation.detections
            return tracker.update(observation._replace(detections=found[found.scores >= threshold])).nodules

        return self._showing({time_s: nodules(step.observation) for time_s, step in self.steps.items()})

    def _showing(self, shown: dict[float, tuple[TrackedNodule, ...]]) -> Showing:
        return self.as_run._replace(shown=[shown.get(time_s, ()) for time_s in self.as_run.times_s])


class _RecordingTracker(VideoTracker):
    def __init__(self, thresholds: Thresholds) -> None:
        super().__init__(thresholds)
        self.min_score = min(self.min_score, MIN_SCORE)
        self.steps: dict[float, _Step] = {}
        self._was_reset = False

    def judge(self, observation: Observation, change: SceneChange) -> Verdict:
        self.steps[observation.time_s] = _Step(observation._replace(picture=_NO_PICTURE), change, self._was_reset)
        self._was_reset = False
        return super().judge(observation, change)

    def reset(self) -> None:
        super().reset()
        self._was_reset = True


def record(clip: Clip, detector: Detector) -> Recording:
    if detector.framing.is_ct:
        raise UserError(f"{detector.bundle.name} is a CT model; give an ultrasound one, or use trainer.froc")
    pipeline = Pipeline(clip.source, detector)
    pipeline.tracker = tracker = _RecordingTracker(detector.bundle.card.thresholds)
    times_s, shown = [], []
    with closing(pipeline.pipelined()) as frames, progress_bar() as progress:
        for tracked in progress.track(frames, clip.source.info.frame_count, description="frames"):
            times_s.append(tracked.frame.time_s)
            shown.append(tracked.nodules)
    clip.check_length(len(shown))
    if len(tracker.steps) < 2:
        raise UserError(f"{clip.path} is a still, or shows no scan; give an ultrasound video")
    return Recording(Showing(clip.labels, times_s, shown), tracker.steps)
