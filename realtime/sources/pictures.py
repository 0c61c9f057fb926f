"""A picture, or a folder of them."""

import re
import warnings
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from models.boxes import Pixels
from models.errors import UserError
from realtime.records import Frame
from realtime.sources.protocol import OVER_THE_LIMIT, Frames, Source, SourceInfo, check_frame_size

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")


def read_picture(path: Path) -> Pixels:
    """Grey or BGR, as a viewer shows it. Pillow reads it, since OpenCV fills in a cut-off file."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as picture:
            check_frame_size(path, *picture.size)
            if picture.format != "MPO" and getattr(picture, "n_frames", 1) > 1:
                raise UserError(f"{path} holds several pictures; save each as a file in one folder")
            ImageOps.exif_transpose(picture, in_place=True)
            if picture.mode.startswith(("I", "F")):
                return to_eight_bits(np.asarray(picture))
            if picture.mode == "L":
                return np.asarray(picture)
            return np.asarray(cv2.cvtColor(np.asarray(picture.convert("RGB")), cv2.COLOR_RGB2BGR))
    except Image.DecompressionBombError as error:  # Pillow's own limit is higher
        raise UserError(f"{path} is {OVER_THE_LIMIT}") from error
    except (OSError, SyntaxError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "it is empty, cut off or not a picture"
        raise UserError(f"cannot read {path}: {cause}; replace or remove it") from error


def to_eight_bits(deep: np.ndarray) -> Pixels:
    """Exporters put 8, 10, 12 or 16 bits in a 16-bit file, and do not say which."""
    brightest = float(deep.max())
    white = next((level for level in (1, 255, 1023, 4095, 65535) if brightest <= level), brightest)
    return (deep * (255 / white)).round().clip(0, 255).astype(np.uint8)


def pictures_in(folder: Path) -> list[Path]:
    pictures = (p for p in folder.iterdir() if p.suffix.lower() in PICTURE_SUFFIXES and p.is_file())
    return sorted((p for p in pictures if not p.name.startswith(".")), key=_natural_order)


class Pictures(Source):
    """Unrelated stills a second apart or, with `fps`, a sequence. Both go in natural name order."""

    def __init__(self, path: Path, fps: float | None = None) -> None:
        self._paths, self._fps = pictures_in(path) if path.is_dir() else [path], fps
        if not self._paths:
            raise UserError(
                f"{path} holds no pictures (subfolders are not searched); give a folder of PNG or JPEG files"
            )
        kind = "picture sequence" if fps else "stills"
        self.info = SourceInfo(str(path), kind, frame_count=len(self._paths))

    def frames(self) -> Frames:
        for index, path in enumerate(self._paths):
            name = path.name.encode(errors="replace").decode()  # Linux allows names that are not text
            image = read_picture(path)
            yield Frame(image, index / self._fps) if self._fps else Frame(image, float(index), name, still=True)


def _natural_order(path: Path) -> tuple[list[int | str], str]:
    """frame2 comes before frame10."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name.lower())], path.name
