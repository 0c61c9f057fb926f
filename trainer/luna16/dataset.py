"""Writes labelled slices as a folder that `trainer.train` reads."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2

from models.boxes import box_sizes
from models.card import ANY_NODULE, patient_key
from models.documents import write_json
from trainer.luna16.slices import LabelledSlice


class SliceFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.images: dict[str, list[dict[str, Any]]] = defaultdict(list)  # this and the annotations: by split
        self.annotations: dict[str, list[dict[str, Any]]] = defaultdict(list)

    def add(self, split: str, seriesuid: str, patient: str, slices: Iterable[LabelledSlice]) -> None:
        (self._folder / "images").mkdir(parents=True, exist_ok=True)
        images, annotations = self.images[split], self.annotations[split]
        for number, picture, boxes, ignored, hard_negatives in slices:
            name = f"images/{patient_key(seriesuid)}-{number:04}.png"
            (self._folder / name).write_bytes(cv2.imencode(".png", picture)[1].tobytes())
            image = {"id": len(images) + 1, "file_name": name, "width": picture.shape[1], "height": picture.shape[0]}
            origin = {"group": patient, "seriesuid": seriesuid, "pixel_mm": 1.0}
            images.append(image | origin | {"hard_negatives": hard_negatives.astype(float).round(1).tolist()})
            for box, size, crowd in zip(boxes.tolist(), box_sizes(boxes).tolist(), ignored.tolist(), strict=True):
                ids = {"id": len(annotations) + 1, "image_id": image["id"], "category_id": 1}
                bbox = [round(pixels, 2) for pixels in (*box[:2], *size)]
                annotations.append(ids | {"bbox": bbox, "area": round(size[0] * size[1], 2), "iscrowd": int(crowd)})

    def save(self) -> None:
        """A split with no slices gets no file."""
        for split, images in self.images.items():
            if images:
                labels = {"annotations": self.annotations[split], "categories": [{"id": 1, "name": ANY_NODULE}]}
                write_json(self._folder / f"{split}.json", {"info": {}, "images": images} | labels)
