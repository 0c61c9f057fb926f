"""Runs a detector over a labelled set."""

import dataclasses
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from models.boxes import Pixels
from models.card import ModelCard
from models.command_line import progress_bar
from models.errors import UserError
from models.processing import Detections
from realtime.detector import Detector, NoScanError
from trainer.coco import LabelledImage, LabelledSet

log = logging.getLogger(__name__)


def predict(detector: Detector, data: LabelledSet) -> list[Detections]:
    """Unthresholded detections for each image."""
    return map_images(lambda image: detect(detector, image.read(), image), data, detector)


def detect(detector: Detector, pixels: Pixels, image: LabelledImage, remark: str = "") -> Detections:
    """Unthresholded. A picture without a scan has none, as in a run."""
    try:
        return detector(pixels, min_score=0.0, pixel_mm=image.pixel_mm or 1.0)
    except NoScanError:
        log.warning("NO SCAN in %s%s: any nodules in it count as missed", image.path, remark)
        return Detections.none()


def map_images[T](work: Callable[[LabelledImage], T], data: LabelledSet, detector: Detector) -> list[T]:
    """In a thread for each of the detector's lanes, and one more, which has the next picture ready for them."""
    with ThreadPoolExecutor(detector.backend.lanes + 1) as pool, progress_bar() as progress:
        return list(progress.track(pool.map(work, data.images), len(data.images), description="images"))


def without_training_patients(data: LabelledSet, card: ModelCard) -> LabelledSet:
    unseen = [image for image in data.images if not card.was_trained_on(*image.patient_identifiers)]
    if not unseen:
        raise UserError(f"the model was trained on every patient in {data.path}; give a held-out set")
    if seen := len(data.images) - len(unseen):
        log.warning("left out %d images of patients that the model was trained on", seen)
    return dataclasses.replace(data, images=unseen)
