"""What differs between ultrasound scanners and their settings, simulated on a labelled picture.

None of it is the training augmentation's code, so that a model cannot pass by knowing that.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from models.boxes import Floats, Pixels, box_centres, box_cxcywh_to_xyxy, box_sizes
from models.processing import Region, to_grey

MARGIN = 0.05  # of the scan's height, which a crop leaves below the deepest label
_LEVELS = np.arange(256) / 255


@dataclass(frozen=True)
class Still:
    pixels: Pixels
    boxes: Floats
    area: Region  # of the unchanged picture


def gain(still: Still, factor: float) -> Still:
    return _regraded(still, _LEVELS * factor)


def contrast(still: Still, power: float) -> Still:
    """As a change of dynamic range does, it leaves black and the scan's mean grey alone."""
    mean = max(float(to_grey(still.area.crop(still.pixels)).mean()), 1) / 255
    return _regraded(still, mean * (_LEVELS / mean) ** power)


def tint(still: Still, powers_bgr: tuple[float, float, float]) -> Still:
    """A colour map from black to white."""
    return _regraded(replace(still, pixels=to_grey(still.pixels)), _LEVELS[:, None] ** np.array(powers_bgr))


def crop_depth(still: Still, share: float) -> Still:
    """Remove the scan's deepest rows, but none of a label's."""
    area, height = still.area, still.area.size[1]
    cut = round(max(area.y1 - share * height, float(still.boxes[:, 3].max(initial=0)) + MARGIN * height))
    return replace(still, pixels=np.delete(still.pixels, slice(cut, area.y1), 0))


def stretch(still: Still, factor: float) -> Still:
    pixels = np.asarray(cv2.resize(still.pixels, None, fx=factor, fy=1, interpolation=cv2.INTER_CUBIC), np.uint8)
    return replace(still, pixels=pixels, boxes=still.boxes * np.array([factor, 1, factor, 1], np.float32))


def compress(still: Still, quality: int) -> Still:
    _, jpeg = cv2.imencode(".jpg", still.pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return replace(still, pixels=np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_UNCHANGED)))


def calipers_on_labels(still: Still) -> Still:
    return _measured(still, still.boxes)


def calipers_anywhere(still: Still) -> Still:
    """Around a lesion-sized patch, at a place that the picture's content decides."""
    random = np.random.default_rng(zlib.crc32(still.pixels.tobytes()))
    patch = box_cxcywh_to_xyxy(random.uniform((0.25, 0.2, 0.15, 0.1), (0.75, 0.6, 0.35, 0.25)).astype(np.float32))
    return _measured(still, patch[None] * (still.area.size * 2) + still.area[:2] * 2)


def _regraded(still: Still, shares_of_white: np.ndarray) -> Still:
    return replace(still, pixels=(shares_of_white * 255).round().clip(0, 255).astype(np.uint8)[still.pixels])


def _measured(still: Still, boxes: Floats) -> Still:
    """With a cross at each end of each box's width and height, and dots between them."""
    pixels, cross_px, white = still.pixels.copy(), max(still.area.size) // 40, (255, 255, 255)
    for centre, size in zip(box_centres(boxes), box_sizes(boxes), strict=True):
        for reach, marker in zip(np.diag(size / 2), (cv2.MARKER_CROSS, cv2.MARKER_TILTED_CROSS), strict=True):
            dots = np.linspace(centre - reach, centre + reach, 2 + int(reach.max()) // 4).astype(int).tolist()
            for dot in dots:
                cv2.circle(pixels, dot, 1, white, cv2.FILLED)
            for end in (dots[0], dots[-1]):
                cv2.drawMarker(pixels, end, white, marker, cross_px, 2)
    return replace(still, pixels=pixels)


UNCHANGED = "unchanged"
CHANGES: dict[str, Callable[[Still], Still]] = {
    UNCHANGED: lambda still: still,
    "gain -40%": partial(gain, factor=0.6),
    "gain +60%": partial(gain, factor=1.6),
    "less contrast": partial(contrast, power=0.7),
    "more contrast": partial(contrast, power=1.4),
    "depth -25%": partial(crop_depth, share=0.25),
    "width -25%": partial(stretch, factor=0.75),
    "width +33%": partial(stretch, factor=4 / 3),
    "sepia tint": partial(tint, powers_bgr=(1.4, 1.0, 0.8)),
    "blue tint": partial(tint, powers_bgr=(0.7, 1.0, 1.3)),
    "JPEG quality 30": partial(compress, quality=30),
    "calipers on lesions": calipers_on_labels,
    "calipers anywhere": calipers_anywhere,
}
