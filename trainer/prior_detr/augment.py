"""Ultrasound augmentation: what changes between probes, scanners and their settings.

Pictures are never turned upside down, since shadows and enhancement lie below a nodule.
"""

import cv2
import numpy as np
from numpy.random import Generator

from models.boxes import Pixels, box_centres, box_cxcywh_to_xyxy, box_sizes
from trainer.sample import IGNORED, Sample

MIN_VISIBLE = 0.4  # a nodule cut down further than this is ignored


def flip(sample: Sample) -> Sample:
    x0, y0, x1, y1 = sample.boxes.T
    return Sample(sample.picture[:, ::-1].copy(), np.stack([1 - x1, y0, 1 - x0, y1], 1), sample.labels)


def reframe(sample: Sample, rng: Generator, width_share: float = 1.0) -> Sample:
    """Zoom, pan and tilt. The view tends to keep the skin line, as a probe does."""
    height, width = sample.picture.shape
    view = np.exp(rng.uniform(np.log(0.6), np.log(1.2)) + rng.uniform(-0.18, 0.18, 2)) * (width_share, 1)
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


def retone(picture: Pixels, rng: Generator) -> Pixels:
    """Gain, dynamic range, depth gain, focus, speckle and compression."""
    x = (picture.astype(np.float32) / 255) ** float(np.exp(rng.uniform(-0.4, 0.4)))
    depth_gain = np.interp(np.linspace(0, 3, len(x)), range(4), rng.normal(rng.normal(0, 0.15), 0.12, 4))
    x = x * np.exp(depth_gain, dtype=np.float32)[:, None] + rng.uniform(-0.06, 0.06)
    if rng.random() < 0.3:  # blur, or sharpen
        x += rng.uniform(-0.8, 1) * (cv2.GaussianBlur(x, (0, 0), rng.uniform(0.6, 1.3)) - x)
    if rng.random() < 0.3:
        x *= 1 + rng.uniform(0, 0.12) * rng.standard_normal(x.shape, np.float32)
    toned = (x * 255).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.15:
        _, jpeg = cv2.imencode(".jpg", toned, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))])
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
    return toned
