"""A capture device's modes: how they are typed, and which is best."""

import re
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from models.errors import UserError

# V4L2's codes with FFmpeg's names, best first. Plain pixels need no decoding; grey ones would hide colour Doppler.
COLOUR_FORMATS = {
    **{"YUYV": "yuyv422", "UYVY": "uyvy422", "YVYU": "yvyu422", "422P": "yuv422p", "BGR3": "bgr24", "RGB3": "rgb24"},
    **{"YU12": "yuv420p", "NV12": "nv12", "NV21": "nv21", "NV16": "nv16", "NV24": "nv24"},
    **{"XR24": "bgr0", "AR24": "bgra", "BGR4": "bgr0"},
}
CODECS = {"MJPG": "mjpeg", "JPEG": "mjpeg", "H264": "h264", "HEVC": "hevc"}
FORMATS = {**COLOUR_FORMATS, **CODECS, "RGBP": "rgb565le", "GREY": "gray", "Y16 ": "gray16le"}

TARGET_FPS, SMOOTH_FPS, USABLE_FPS = 30, 24, 10
USABLE_PIXELS, TARGET_PIXELS = 640 * 480, 1920 * 1080  # more costs time, and the network sees no more
RATE_TOLERANCE = 0.002  # 30 also means 29.97
TYPED = re.compile(r"(?:(\d{1,5})[x×](\d{1,5}))?(?:@(\d+(?:\.\d+)?)(?:fps)?)?(?:(?:^|:)(\w+))?")

Size = tuple[int, int]


class Mode(NamedTuple):
    size: Size
    fps: Fraction | None  # None: the driver does not say
    fourcc: str

    @property
    def rate_text(self) -> str:
        return f"{round(float(self.fps), 2):g}" if self.fps else ""

    @property
    def format_text(self) -> str:
        return "mjpeg" if self.fourcc == "MJPG" else self.fourcc.strip().lower()

    def __str__(self) -> str:
        return f"{self.size[0]}x{self.size[1]}{'@' if self.fps else ''}{self.rate_text}:{self.format_text}"


class Wish(NamedTuple):
    """The parts of a mode that the user gave."""

    size: Size | None = None
    fps: float | None = None
    fourccs: Sequence[str] = tuple(FORMATS)

    def allows(self, mode: Mode) -> bool:
        rate_fits = self.fps is None or abs((mode.fps or 0) - self.fps) <= max(RATE_TOLERANCE * self.fps, 0.01)
        return rate_fits and self.size in (None, mode.size) and mode.fourcc in self.fourccs


def parse_mode(text: str | None) -> Wish:
    if match := TYPED.fullmatch("".join((text or "").lower().split())):
        width, height, fps, name = match.groups()
        if fourccs := [code for code in FORMATS if name in (None, code.strip().lower(), FORMATS[code])]:
            return Wish((int(width), int(height)) if width else None, float(fps) if fps else None, fourccs)
    raise UserError(
        f"{text!r} is not a mode; type it like 1920x1080@30:mjpeg, with any part left out, "
        "as `python -m realtime.devices` lists them"
    )


def best_mode(modes: Sequence[Mode], wish: Wish) -> Mode | None:
    return max(filter(wish.allows, modes), key=lambda mode: _merit(mode, wish.fps or TARGET_FPS), default=None)


def _merit(mode: Mode, target_fps: float) -> tuple[float, ...]:
    """Smooth motion comes before size, unless it is only to be had in a thumbnail."""
    pixels, fps = mode.size[0] * mode.size[1], float(mode.fps or TARGET_FPS)
    return (
        pixels >= USABLE_PIXELS and fps >= USABLE_FPS,
        min(round(fps), SMOOTH_FPS),
        pixels if pixels <= TARGET_PIXELS else -pixels,
        min(round(fps), round(target_fps)),
        -round(fps),
        -list(FORMATS).index(mode.fourcc),
        -abs(fps - target_fps),
    )


def summarise(modes: Sequence[Mode]) -> list[str]:
    """Entries like `1280x720@60,30:yuyv,mjpeg`, from the largest size down."""
    rates: dict[tuple[Size, str], list[str]] = defaultdict(list)
    for mode in sorted(modes, key=lambda mode: (mode.size, mode.fps or 0), reverse=True):
        rates[mode.size, mode.format_text].append(mode.rate_text)
    formats: dict[str, list[str]] = defaultdict(list)
    for ((width, height), name), texts in rates.items():
        formats[f"{width}x{height}@{','.join(dict.fromkeys(texts))}".rstrip("@")].append(name)
    return [f"{start}:{','.join(names)}" for start, names in formats.items()]
