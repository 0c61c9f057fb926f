"""A picture file with its boxes, both as a viewer shows the picture."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from models.errors import UserError
from realtime.sources.pictures import read_picture
from trainer.importers.records import Box, Contents, Picture

Size = tuple[int, int]
# The EXIF orientations that swap the axes, and whether each then mirrors x and y.
_MIRRORED_AFTER_SWAP = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


def read_labelled(
    path: Path, boxes: list[Box], drawn_on: Size | None = None, fields: Mapping[str, object] | None = None
) -> Contents:
    """`drawn_on` is the picture's size according to the labels, if they give one."""
    pixels = read_picture(path)
    size = pixels.shape[1], pixels.shape[0]
    if drawn_on and drawn_on != size:
        with Image.open(path) as picture:
            mirrored = _MIRRORED_AFTER_SWAP.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
        if not mirrored or drawn_on != size[::-1]:
            raise size_mismatch(size, drawn_on)
        boxes = [_turned(box, size, mirrored) for box in boxes]  # the labelling tool ignored the orientation
    return Contents([Picture(pixels, boxes, fields=fields or {})], pixels)


def size_mismatch(size: tuple[int, ...], drawn_on: tuple[int, ...]) -> UserError:
    actual, stated = ("x".join(map(str, each)) for each in (size, drawn_on))
    return UserError(f"it is {actual}, but its labels are for {stated}; export the pictures and labels together")


def _turned(box: Box, size: Size, mirrored: tuple[bool, bool]) -> Box:
    swapped = np.reshape(box.corners, (2, 2))[:, ::-1]
    return Box.around(box.name, np.where(mirrored, size - swapped, swapped), box.ignored)
