"""Simulated scanner screens: probes' shapes, rulers, planted names and compression."""

import functools
import io

import av
import cv2
import numpy as np

from realtime.sources.phantom import SCAN_AREA
from tests.support import NODULE_FRAME, PHANTOM

SIZE = (960, 600)
NAME = "DOE^JANE 1961"


def rectangle(x0, y0, x1, y1):
    mask = np.zeros(SIZE[::-1], bool)
    mask[y0:y1, x0:x1] = True
    return mask


def fan(apex, near, far, half_angle):
    y, x = np.mgrid[: SIZE[1], : SIZE[0]] - np.reshape(apex[::-1], (2, 1, 1))
    radius = np.hypot(x, y)
    return (radius >= near) & (radius < far) & (np.abs(np.degrees(np.arctan2(x, y))) < half_angle)


SHAPES = {
    "linear": rectangle(*SCAN_AREA),
    "convex": fan((480, -90), 190, 640, 33),
    "sector": fan((480, 70), 0, 480, 42),
    "trapezoid": fan((480, -700), 0, 2000, 15) & rectangle(0, 70, 960, 550),
    "two views": rectangle(90, 70, 400, 550) | rectangle(560, 70, 870, 550),
    "two fans": fan((290, 70), 0, 440, 28) | fan((670, 70), 0, 440, 28),
}


@functools.cache
def _tissue(frame):
    return cv2.resize(SCAN_AREA.crop(PHANTOM.screen(frame))[:400], SIZE)


def screen(shape, frame=NODULE_FRAME, gain=1.0, background=0, banner_px=44):
    """A BGR screen with tissue where `shape` is set."""
    tissue = _tissue(frame)
    grey = np.full(SIZE[::-1], background, np.uint8)
    grey[:banner_px] = 45
    return cv2.cvtColor(np.where(shape, cv2.convertScaleAbs(tissue, alpha=gain), grey), cv2.COLOR_GRAY2BGR)


def write(picture, text, corner, colour=(230, 230, 230), scale=0.5):
    """Write on `picture`, and return where the ink went."""
    before = picture.copy()
    cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 1, cv2.LINE_AA)
    return cv2.absdiff(before, picture).reshape(*picture.shape[:2], -1).max(2) > 8


def shown(area, picture):
    """Which of the picture's pixels the area lets through."""
    mask = np.zeros(picture.shape[:2], bool)
    mask[area.y0 : area.y1, area.x0 : area.x1] = area.crop(np.ones(picture.shape[:2], np.uint8))
    return mask


def jpeg(picture, quality=50):
    return cv2.imdecode(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_UNCHANGED)


def h264(pictures, crf=28):
    file, (height, width) = io.BytesIO(), pictures[0].shape[:2]
    with av.open(file, "w", "h264") as container:
        options = {"crf": str(crf), "preset": "veryfast"}
        stream = container.add_stream("libx264", 30, options, width=width, height=height)
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        container.mux(stream.encode(None))
    with av.open(io.BytesIO(file.getvalue()), format="h264") as container:
        return [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]


@functools.cache
def _noise(shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def grabbed(picture, sigma=2, lift=10):
    """Through an analogue grabber."""
    return (sigma * _noise(picture.shape) + lift + picture).clip(0, 255).astype(np.uint8)


RULER_STYLES = {  # the first tick, the line's direction, a tick's half-width, and where its numeral goes
    "dashes on the right": ("linear", (815, 72), (0, 1), 5, 12),
    "dots on the left": ("linear", (194, 72), (0, 1), 1, -26),
    "inside": ("linear", (790, 72), (0, 1), 4, None),
    "comb at the screen's edge": ("convex", (945, 72), (0, 1), 6, -32),
    "along a fan": ("sector", (494, 72), (0.669, 0.743), 1, 10),
}


def ruled_screen(style, depth_cm=5.0, tick_cm=1.0, unit=1, last_cm=99, **screen_options):
    shape, start, direction, half_width, numeral_offset = RULER_STYLES[style]
    picture = screen(SHAPES[shape], **screen_options)
    if style.startswith("comb"):
        cv2.line(picture, (start[0] + half_width, 70), (start[0] + half_width, 550), (255,) * 3, 1)
    for centimetres in np.arange(0, min(depth_cm, last_cm) + 0.01, tick_cm):
        x, y = np.add(start, np.multiply(direction, 470 * centimetres / depth_cm)).round().astype(int).tolist()
        cv2.rectangle(picture, (x - half_width, y - 1), (x + half_width, y + 1), (255,) * 3, cv2.FILLED)
        if numeral_offset and centimetres % 1 == 0:
            write(picture, f"{centimetres * unit:g}", (x + numeral_offset, y + 5))
    return picture
