"""Made-up labels and detections, with ties, ignored regions, and boxes on the borders between COCO's sizes."""

from pathlib import Path

import numpy as np

from models.processing import Detections
from trainer.coco import LabelledImage, LabelledSet

CLASSES = ["benign", "malignant"]


def labelled(number, boxes, names, ignored=False, group=None):
    boxes, nowhere = np.float32(boxes).reshape(-1, 4), np.empty((0, 2), np.float32)
    ignored = np.broadcast_to(ignored, len(boxes)).astype(bool)
    return LabelledImage(number, Path(f"{number}.png"), (400, 400), group, boxes, names, ignored, None, None, nowhere)


def labelled_set(images):
    return LabelledSet(Path("made-up/val.json"), images, {"benign": 7, "malignant": 3})


def found(boxes, scores, benign=1.0):
    benign = np.broadcast_to(np.float32(benign), len(scores))
    return Detections(np.float32(boxes).reshape(-1, 4), np.float32(scores), np.stack([benign, 1 - benign], 1))


def random_case(seed, images=40, strays=4, score_steps=20):
    rng = np.random.default_rng(seed)

    def boxes(count):
        corners = rng.integers(0, 4, (count, 2)) * 8
        return np.hstack([corners, corners + rng.choice([16, 32, 40, 96, 120], (count, 1))])

    labels, detections = [], []
    for number in rng.permutation(images).tolist():
        truth = boxes(count := rng.integers(4))
        labels.append(labelled(number, truth, rng.choice(CLASSES, count).tolist(), rng.random(count) < 0.2))
        near = np.repeat(truth, rng.integers(3, size=count), 0)
        guesses = np.vstack([near + rng.integers(-3, 4, near.shape), boxes(rng.integers(strays + 1))])
        scores = np.sort(rng.integers(1, score_steps, len(guesses)) / score_steps)[::-1]
        detections.append(found(guesses, scores, rng.choice([0.25, 0.5, 0.75], len(guesses))))
    return labelled_set(labels), detections
