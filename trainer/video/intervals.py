"""Bootstrap intervals for the share of lesions tracked and the false tracks a minute."""

import numpy as np

from trainer.accuracy.bootstrap import Copies, Estimate, bootstrap, share
from trainer.video.scoring import Showing, VideoAccuracy
from trainer.video.simulation import PASS_S

MIN_VIDEOS = 10  # fewer are too few to draw from
STRETCH_S = PASS_S  # so that a stretch of a simulated sweep holds one still


class Stretches:
    """What is drawn: whole videos, or else equal stretches of them. A lesion or track belongs where it begins."""

    def __init__(self, videos: list[Showing]) -> None:
        self._whole = len(videos) >= MIN_VIDEOS
        counts = np.array([1 if self._whole else max(1, round(video.duration_s / STRETCH_S)) for video in videos])
        frames = np.array([len(video.times_s) for video in videos])
        within = np.concatenate([np.arange(n) * count // n for n, count in zip(frames, counts, strict=True)])
        self._of_frame = within + np.repeat(counts.cumsum() - counts, frames)
        frame_minutes = np.repeat([video.duration_s / 60 for video in videos] / frames, frames)
        self._minutes = np.bincount(self._of_frame, frame_minutes)

    def __str__(self) -> str:
        return f"{len(self._minutes)} " + ("videos" if self._whole else f"stretches of about {STRETCH_S:g} s")

    def estimates(self, accuracy: VideoAccuracy) -> list[Estimate]:
        """The share of lesions tracked, and the false tracks a minute."""
        lesions, tracked, false = (self._of_frame[frames] for frames in accuracy.beginnings)

        def figures(copies: Copies) -> dict[str, float | None]:
            return {
                "tracked": share(copies[tracked].sum(), copies[lesions].sum()),
                "false": share(copies[false].sum(), float(copies @ self._minutes)),
            }

        return list(bootstrap(figures, range(len(self._minutes))).values())
