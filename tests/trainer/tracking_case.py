"""A small video with every kind of tracking error, whose figures TrackEval has computed."""

import numpy as np

from realtime.records import TrackedNodule
from trainer.video.labels import Label
from trainer.video.scoring import Showing


def contested_video(seed):
    """Three lesions that cross, under boxes that wander, drop out, double and change id."""
    rng, labels, shown = np.random.default_rng(seed), [], []
    for frame in range(40):
        nodules = []
        for id_, left in enumerate((10 + 4 * frame, 150 - 3 * frame, 90), 1):
            box = np.array([left, 20, left + 60, 80.0])
            if frame >= 5 * id_:
                labels.append(Label(frame, id_, tuple(box), ignored=frame < 5 * id_ + 3))
            for track, chance in ((id_ + 10 * (frame // (12 * id_)), 0.8), (100 + id_, 0.2)):
                if rng.random() < chance:
                    nodules.append(TrackedNodule(track, tuple(box + rng.normal(0, 7, 4)), 1.0, ()))
        shown.append(tuple(nodules))
    return Showing(labels, [frame / 10 for frame in range(40)], shown)
