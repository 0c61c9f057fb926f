"""A mask that is a picture → its labels → their boxes."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from models.errors import UserError
from realtime.damage import reporting_damage
from realtime.sources.protocol import check_frame_size
from trainer.importers.picture_file import read_labelled
from trainer.importers.records import Box, Contents

Mask = NDArray[np.bool_]
Segments = list[tuple[str, Mask]]  # each label's name, and where it is
MIN_PIXELS = 16  # a smaller part is a slip of the brush
MAX_LABELS = 32  # more levels than this are shades
WHITE = "255"


def read_mask(path: Path, legend: Mapping[str, str]) -> Segments:
    """A label is named by `legend`, or else by its value or #rrggbb. An empty mask gives one empty segment."""
    with reporting_damage(path.name), Image.open(path) as picture:
        check_frame_size(path.name, *picture.size)
        if getattr(picture, "n_frames", 1) > 1:
            raise UserError(f"{path.name} holds several pictures; save each as a file, or all as NIfTI")
        if any(";16" in str(tile.args) for tile in picture.tile) and not picture.mode.startswith("I"):
            # Pillow keeps only the high byte of these, so small labels would read as an empty mask.
            raise UserError(f"{path.name} has 16 bits for each colour; save the mask as grey, or with 8-bit colours")
        lossy = picture.format == "JPEG"
        values = _values(ImageOps.exif_transpose(picture), by_colour=any(key.startswith("#") for key in legend))
    strength = values.max(2) if values.ndim == 3 else values
    if not strength.any():
        return [(WHITE, strength > 0)]
    if lossy or _has_soft_edges(strength):
        return [(legend.get(WHITE, WHITE), _thresholded(strength, path.name))]
    codes = values if values.ndim == 2 else values @ np.array([1 << 16, 1 << 8, 1])
    spelling = "{}" if values.ndim == 2 else "#{:06x}"
    names = {code: spelling.format(code) for code in np.unique(codes[strength > 0]).tolist()}
    if len(names) > MAX_LABELS:
        raise _not_a_mask(path.name)
    return [(_named(name, legend), codes == code) for code, name in names.items()]


def mask_boxes(segments: Iterable[tuple[str, Mask]]) -> list[Box]:
    """One for each 8-connected part."""
    boxes, marked = [], False
    for name, mask in segments:
        if mask[0, 0] and mask[0, -1] and mask[-1, 0] and mask[-1, -1]:
            raise UserError(
                f"label {name} fills its mask's corners; invert the mask, or use --classes {name}=background"
            )
        parts = cv2.connectedComponentsWithStats(np.ascontiguousarray(mask).view(np.uint8))[2][1:].tolist()
        boxes += [Box(name, (x, y, x + w, y + h)) for x, y, w, h, pixels in parts if pixels >= MIN_PIXELS]
        marked |= bool(parts)
    if marked and not boxes:
        raise UserError(f"its mask holds only specks of under {MIN_PIXELS} pixels; paint the nodule, or clear the mask")
    return boxes


def read_masked(path: Path, segments: Segments) -> Contents:
    sizes = {(mask.shape[1], mask.shape[0]) for _, mask in segments}
    if len(sizes) > 1:
        raise UserError("its masks differ in size; export them together")
    return read_labelled(path, mask_boxes(segments), sizes.pop())


def read_known_nodule(path: Path, masks: list[Path], name: str) -> Contents:
    """A picture that its publisher says holds a nodule of this class, so that an empty mask is a fault."""
    segments = [(name, mask) for file in masks for _, mask in read_mask(file, {})]
    if not any(mask.any() for _, mask in segments):
        raise UserError("it should hold a nodule, but its mask is missing or empty; download it again")
    return read_masked(path, segments)


def _values(picture: Image.Image, by_colour: bool) -> np.ndarray:
    """[H, W] whole numbers or, if the mask has colours, [H, W, RGB]. 0 is the background."""
    if picture.mode.startswith(("I", "F")):
        return np.asarray(picture).round().astype(np.int32)
    if picture.mode in ("1", "L"):
        return np.asarray(picture.convert("L"))
    rgba = np.asarray(picture.convert("RGBA"))
    colours, opacity = rgba[..., :3], rgba[..., 3]
    if opacity.min() < opacity.max():  # painted on a clear layer, in any colour, black included
        colours = colours * (opacity > opacity.max() // 2)[..., None]
        if not colours.any():
            return opacity
    if picture.mode == "P" and not colours.any() and np.ptp(indices := np.asarray(picture)):
        return indices  # saved without a palette, so every label looks black
    if (colours[..., 0] == colours[..., 1]).all() and (colours[..., 0] == colours[..., 2]).all():
        return colours[..., 0]
    if picture.mode == "P" and not by_colour and ((np.asarray(picture) > 0) == colours.any(2)).all():
        return np.asarray(picture)
    return colours


def _named(name: str, legend: Mapping[str, str]) -> str:
    """A legend of colours may hold a grey."""
    grey = "#" + f"{int(name):02x}" * 3 if name.isdecimal() else name
    return legend.get(grey) or legend.get(name, name)


def _has_soft_edges(strength: np.ndarray) -> bool:
    """Whether its lower levels are only the rim that resizing or a soft brush leaves."""
    lower = (strength > 0) & (strength < strength.max())
    if strength.max() < 128 or not lower.any():
        return False
    return len(np.unique(strength[lower])) > MAX_LABELS or not _has_interior(lower)


def _thresholded(strength: np.ndarray, name: str) -> Mask:
    brightest = int(strength.max())
    if brightest < 64:
        raise UserError(f"{name} is too dark to tell its labels from JPEG's noise; save the mask as PNG")
    if _has_interior((strength > 0.25 * brightest) & (strength < 0.6 * brightest)):
        raise _not_a_mask(name)
    return strength > brightest / 2


def _has_interior(mask: Mask) -> bool:
    return bool(np.any(cv2.erode(mask.view(np.uint8), np.ones((5, 5)))))


def _not_a_mask(name: str) -> UserError:
    return UserError(f"{name} has too many shades for a mask; save one value or colour for each class, as PNG")
