"""The folder that an import writes: pictures, and a COCO file for each split."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from models.documents import write_json
from models.errors import UserError
from realtime.storage import is_junk
from trainer.importers.duplicates import Fingerprint
from trainer.importers.records import Box, Picture, Split

PICTURES = "pictures"


class StoredPicture(NamedTuple):
    record: dict[str, object]  # COCO's, without an id or a group
    boxes: list[Box]


@dataclass(frozen=True, eq=False)
class StoredCase:
    """All that stays in memory of a case."""

    path: Path
    name: str
    pictures: list[StoredPicture]
    fingerprint: Fingerprint
    split: Split | None
    patient: str | None

    @property
    def classes(self) -> set[str]:
        return {box.name for picture in self.pictures for box in picture.boxes if not box.ignored}


@contextmanager
def filling(out: Path) -> Iterator[Path]:
    """A folder whose contents move to `out` only if the block succeeds."""
    existed = out.exists()
    if existed and not (out.is_dir() and all(is_junk(entry.name) for entry in out.iterdir())):
        raise UserError(f"{out} is not empty, and nothing is ever overwritten; choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as partial:
            yield Path(partial)
            for entry in sorted(Path(partial).iterdir()):  # the labels after their pictures
                entry.rename(out / entry.name)
    finally:
        if not existed and not any(out.iterdir()):
            out.rmdir()


def store_picture(out: Path, source: Path, name: str, picture: Picture) -> StoredPicture:
    """A picture file is copied as it is; a frame or slice becomes a PNG."""
    name = name.replace("\\", "_") if picture.number is None else f"{name}-{picture.number:04}.png"
    target = out / PICTURES / name
    while target.exists():  # names that differ only in what this file system or JSON cannot hold
        target = target.with_stem(target.stem + "_")
    target.parent.mkdir(parents=True, exist_ok=True)
    if picture.number is None:
        shutil.copyfile(source, target)
    else:
        target.write_bytes(cv2.imencode(".png", picture.pixels)[1].tobytes())
    height, width = picture.pixels.shape[:2]
    record = {"file_name": target.relative_to(out).as_posix(), "width": width, "height": height}
    return StoredPicture({**record, **picture.fields}, picture.boxes)


def write_coco(path: Path, pictures: Iterable[tuple[str, StoredPicture]], classes: list[str]) -> None:
    """Each picture comes with its group."""
    ids = {name: number for number, name in enumerate(classes, 1)}
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for group, (record, boxes) in pictures:
        images.append({"id": len(images) + 1, **record, "group": group})
        for name, (x0, y0, x1, y1), ignored in boxes:
            bbox = [round(float(pixels), 2) for pixels in (x0, y0, x1 - x0, y1 - y0)]
            owners = {"id": len(annotations) + 1, "image_id": len(images), "category_id": ids[name]}
            annotations.append(owners | {"bbox": bbox, "area": round(bbox[2] * bbox[3], 2), "iscrowd": int(ignored)})
    categories = [{"id": number, "name": name} for name, number in ids.items()]
    write_json(path, {"info": {}, "images": images, "annotations": annotations, "categories": categories})
