"""Small generated data sets, and an import of them in this process."""

import csv
import json
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from trainer import prepare
from trainer.coco import read_coco

WIDTH, HEIGHT = 80, 64
BOX = [20, 16, 60, 32]  # x0, y0, x1, y1
OTHER_BOX = [4, 44, 16, 56]
YOLO_BOX = "0.5 0.375 0.5 0.25"


def tissue(seed, size=(WIDTH, HEIGHT)):
    """No two seeds look alike."""
    return cv2.resize(np.random.default_rng(seed).integers(0, 256, (24, 24), np.uint8), size)


def painted(*boxes, value=255, dtype=np.uint8):
    mask = np.zeros((HEIGHT, WIDTH, *np.shape(value)), dtype)
    for x0, y0, x1, y1 in boxes:
        mask[y0:y1, x0:x1] = value
    return mask


def write(root, files):
    """By content: a seed for a picture, an array, a Pillow picture, text, bytes, or a JSON document."""
    for name, content in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        content = tissue(content) if isinstance(content, int) else content
        content = Image.fromarray(content) if isinstance(content, np.ndarray) else content
        content = json.dumps(content) if isinstance(content, dict) else content
        if isinstance(content, Image.Image):
            content.save(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


class Imported:
    """Pictures go by their path in the source folder."""

    def __init__(self, format, folder, **flags):
        siblings = len(list(folder.parent.glob("imported*")))
        self.out = flags.pop("out", folder.with_name(f"imported {siblings}"))
        prepare.main(format, folder, out=self.out, **flags)
        self.images, self.splits = {}, {}
        for path in self.out.glob("*.json"):
            for image in read_coco(path).images:
                name = image.path.relative_to(self.out / "pictures").as_posix()
                self.images[name], self.splits[name] = image, path.stem
        self.skipped = {row["file"]: row["reason"] for row in self.table("skipped.csv")}

    @property
    def labels(self):
        """Each picture's boxes, as sorted [name, x0, y0, x1, y1] in whole pixels."""
        return {
            name: sorted(
                ["ignored" if ignored else label, *box]
                for label, box, ignored in zip(i.names, i.boxes.round().astype(int).tolist(), i.ignored, strict=True)
            )
            for name, i in self.images.items()
        }

    def table(self, name):
        with Path(self.out, name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))
