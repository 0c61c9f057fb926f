"""A scanner profile: how one scanner's screen is captured, cropped and measured."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace

from models.documents import read_document
from models.errors import UserError
from models.processing import Region
from realtime.scanner.layout import Layout

FORMAT_VERSION = 1
MIN_MM_PER_PIXEL, MAX_MM_PER_PIXEL = 0.005, 2.0
MIN_CROP_SIDE = 32
_REMEDY = "save it again with --save-profile"


class Profile(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format_version: Annotated[int, msgspec.Meta(ge=1)] = FORMAT_VERSION
    mode: str | None = None
    crop: Region | None = None
    frame_size: tuple[int, int] | None = None  # that `crop` holds for
    mm_per_pixel: float | None = None
    layout: Layout | None = None  # that `mm_per_pixel` holds for

    def __post_init__(self) -> None:
        if self.crop and (min(self.crop) < 0 or min(self.crop.size) < MIN_CROP_SIDE):
            raise UserError(f"a crop is x0,y0,x1,y1: two corners, at least {MIN_CROP_SIDE} pixels apart each way")
        if self.mm_per_pixel is not None and not MIN_MM_PER_PIXEL <= self.mm_per_pixel <= MAX_MM_PER_PIXEL:
            raise UserError(f"a scale is millimetres per pixel, from {MIN_MM_PER_PIXEL:g} to {MAX_MM_PER_PIXEL:g}")


class _Version(msgspec.Struct):
    format_version: int


def read_profile(path: Path) -> Profile:
    if read_document(path, _Version, _REMEDY).format_version > FORMAT_VERSION:
        raise UserError(f"{path} was saved by a newer Nodulescope; upgrade to use it")
    profile = read_document(path, Profile, _REMEDY)
    if profile.mm_per_pixel and not profile.layout:
        raise UserError(f"{path} has a scale, but not the screen that it holds for; {_REMEDY} and --mm-per-pixel")
    return profile


def chosen_profile(path: str | Path | None, crop: Region | None, mm_per_pixel: float | None) -> Profile:
    """The saved profile, if any, with what is given now in its place. That holds for the screen to come."""
    profile = read_profile(Path(path).expanduser()) if path else Profile()
    if crop is not None:
        profile = replace(profile, crop=Region(*crop), frame_size=None)
    if mm_per_pixel is not None:
        profile = replace(profile, mm_per_pixel=mm_per_pixel, layout=None)
    return profile


def parse_crop(text: str) -> Region:
    try:
        return Region(*map(int, text.strip("[]() ").replace(",", " ").split()))
    except (TypeError, ValueError):
        raise UserError(f"--crop {text} is not four whole numbers; give x0,y0,x1,y1 in the source's pixels") from None
