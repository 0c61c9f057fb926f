"""Ultrasound augmentation: what changes between probes, scanners and their settings.

Pictures are never turned upside down, since shadows and enhancement lie below a nodule.
"""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from models.boxes import Floats, Pixels, box_centres, box_cxcywh_to_xyxy, box_sizes
from trainer.sample import IGNORED, Sample

MIN_VISIBLE = 0.4  # a nodule cut down further than this is ignored
SEAM = 0.08  # of the picture's width, over which spliced scan lines fade into each other
DEFORMATION = 0.03  # of the picture's side: the spread of the shifts at a 4×4 grid of places


def flip(sample: Sample) -> Sample:
    x0, y0, x1, y1 = sample.boxes.T
    return Sample(sample.picture[:, ::-1].copy(), np.stack([1 - x1, y0, 1 - x0, y1], 1), sample.labels)


def reframe(sample: Sample, rng: Generator, view_range: tuple[float, float], width_share: float = 1.0) -> Sample:
    """Zoom, pan and tilt. The view tends to keep the skin line, as a probe does."""
    height, width = sample.picture.shape
    view = np.exp(rng.uniform(*np.log(view_range)) + rng.uniform(-0.18, 0.18, 2)) * (width_share, 1)
    centre = view / 2 + (1 - view) * (rng.random(), rng.random() ** 2)
    angle = np.radians(rng.normal(0, 5))
    tilt = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = tilt / view[:, None]  # fractions of the picture → fractions of the view

    old_size, new_size = np.array([width, height]), np.maximum((view * (width, height)).round(), 1)
    in_pixels = linear * new_size[:, None] / old_size
    shift = (new_size - 1) / 2 - in_pixels @ (centre * old_size - 0.5)
    picture = cv2.warpAffine(sample.picture, np.column_stack([in_pixels, shift]), new_size.astype(int).tolist())

    # Nodules are round: the box of the tilted ellipse is tighter than that of the tilted box.
    centres = (box_centres(sample.boxes) - centre) @ linear.T + 0.5
    sizes = np.sqrt(box_sizes(sample.boxes) ** 2 @ (linear**2).T)
    boxes = box_cxcywh_to_xyxy(np.hstack([centres, sizes]).astype(np.float32)).clip(0, 1)
    visible = box_sizes(boxes).prod(1) / sizes.prod(1)
    labels = np.where(visible < MIN_VISIBLE, IGNORED, sample.labels)
    return Sample(np.asarray(picture), boxes[visible > 0], labels[visible > 0])


def deform(sample: Sample, rng: Generator) -> Sample:
    """Bend a square picture smoothly, so that a nodule never has the same outline twice."""
    side = len(sample.picture)
    knots = rng.normal(0, DEFORMATION * side, (4, 4, 2)).astype(np.float32)
    shifts = cv2.resize(knots, (side, side), interpolation=cv2.INTER_CUBIC)  # from a new pixel to its old place
    sources = shifts + np.indices((side, side), np.float32)[::-1].transpose(1, 2, 0)
    picture = cv2.remap(sample.picture, *cv2.split(sources), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)]) / 2
    moved = outlines = (box_centres(sample.boxes)[:, None] + box_sizes(sample.boxes)[:, None] * circle) * side
    for _ in range(3):  # solves moved + shifts[moved] = outlines
        columns, rows = np.moveaxis(moved.astype(int).clip(0, side - 1), -1, 0)
        moved = outlines - shifts[rows, columns]
    boxes = (np.hstack([moved.min(1), moved.max(1)]) / side).clip(0, 1).astype(np.float32)
    inside = box_sizes(boxes).prod(1) > 0
    return Sample(np.asarray(picture), boxes[inside], sample.labels[inside])


def splice(sample: Sample, other: Sample, rng: Generator) -> Sample:
    """Swap a band of scan lines for another picture's, cutting through no nodule.

    A nodule keeps its depth and its shadow, but gets new neighbours; or it goes, which leaves a normal picture.
    """
    width = sample.picture.shape[1]
    columns = (np.arange(width) + 0.5) / width
    x0, _, x1, _ = np.vstack([sample.boxes, other.boxes]).T[..., None]
    free = columns[~((x0 - SEAM / 2 < columns) & (columns < x1 + SEAM / 2)).any(0)]
    if not len(free):
        return sample
    cut = rng.choice(free)
    left, right = sorted([cut, rng.choice([rng.choice(free), rng.choice([-1, 2])])])  # it may reach an edge
    share = (np.minimum(columns - left, right - columns) / SEAM + 0.5).clip(0, 1).astype(np.float32)

    def in_band(boxes: Floats) -> NDArray[np.bool_]:
        return (left < boxes[:, 0]) & (boxes[:, 0] < right)

    return _mixed(sample, other, share, np.hstack([~in_band(sample.boxes), in_band(other.boxes)]))


def overlay(sample: Sample, other: Sample, rng: Generator) -> Sample:
    """Mixup: both pictures' nodules are there, but faint, as isoechoic ones are."""
    return _mixed(sample, other, np.float32(rng.uniform(0.4, 0.6)), slice(None))


def _mixed(sample: Sample, other: Sample, share: Floats | np.float32, kept: NDArray[np.bool_] | slice) -> Sample:
    picture = (sample.picture * (1 - share) + other.picture * share).round().astype(np.uint8)
    return Sample(picture, np.vstack([sample.boxes, other.boxes])[kept], np.hstack([sample.labels, other.labels])[kept])


def side_by_side(left: Sample, right: Sample) -> Sample:
    """Two equally sized views on one screen, as scanners show them. It also doubles the positives."""
    boxes = np.vstack([left.boxes, right.boxes + np.array([1, 0, 1, 0], np.float32)])
    boxes[:, ::2] /= 2
    return Sample(np.hstack([left.picture, right.picture]), boxes, np.hstack([left.labels, right.labels]))


def add_calipers(sample: Sample, rng: Generator) -> Sample:
    """Measuring marks at random places. Published stills have them on lesions; a live feed has none."""
    picture = sample.picture.copy()
    size = np.array(picture.shape[::-1])
    centre, radii = rng.uniform(0.15, 0.85, 2) * size * (1, 0.7), rng.uniform(0.04, 0.22, 2) * size
    first_angle, marker = rng.normal(0, 0.4), int(rng.choice([cv2.MARKER_CROSS, cv2.MARKER_TILTED_CROSS]))
    for angle in (first_angle, first_angle + np.pi / 2)[: rng.integers(1, 3)]:
        reach = radii * (np.cos(angle), np.sin(angle))
        for x, y in (centre - reach, centre + reach):
            cv2.drawMarker(picture, (int(x), int(y)), 255, marker, int(size.max() / 45), int(rng.integers(1, 3)))
        if rng.random() < 0.6:
            for x, y in np.linspace(centre - reach, centre + reach, int(np.hypot(*reach) / 3)):
                cv2.circle(picture, (int(x), int(y)), 1, 230, -1)
    return sample._replace(picture=picture)


def add_body_mark(sample: Sample, rng: Generator) -> Sample:
    """The diagram of the probe's place that scanners draw low in the picture. Its ring resembles a cyst."""
    picture = sample.picture.copy()
    size = np.array(picture.shape[::-1])
    centre, radius = rng.uniform((0.05, 0.7), 0.95) * size, rng.uniform(0.03, 0.08) * size.max()
    shade = int(rng.integers(170, 256))
    cv2.circle(picture, centre.astype(int).tolist(), int(radius), shade, int(rng.integers(1, 3)), cv2.LINE_AA)
    strokes = centre + radius * rng.uniform(-1.3, 1.3, (rng.integers(2, 6), 2, 2))
    cv2.polylines(picture, list(strokes.astype(np.int32)), False, shade, 1, cv2.LINE_AA)
    return sample._replace(picture=picture)


def retone(picture: Pixels, rng: Generator, strength: float) -> Pixels:
    """Gain, dynamic range, depth gain, focus, speckle and compression."""
    x = (picture.astype(np.float32) / 255) ** float(np.exp(strength * rng.uniform(-0.4, 0.4)))
    depth_gain = np.interp(np.linspace(0, 3, len(x)), range(4), rng.normal(rng.normal(0, 0.15), 0.12, 4))
    x = x * np.exp(strength * depth_gain, dtype=np.float32)[:, None] + strength * rng.uniform(-0.06, 0.06)
    if rng.random() < 0.3 * strength:  # blur, or sharpen
        x += rng.uniform(-0.8, 1) * (cv2.GaussianBlur(x, (0, 0), rng.uniform(0.6, 0.6 + 0.7 * strength)) - x)
    if rng.random() < 0.3 * strength:
        x *= 1 + strength * rng.uniform(0, 0.12) * rng.standard_normal(x.shape, np.float32)
    toned = (x * 255).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.15 * strength:
        _, jpeg = cv2.imencode(".jpg", toned, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))])
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
    return toned
