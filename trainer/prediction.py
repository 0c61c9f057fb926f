"""Runs a detector over a labelled set."""

import logging
from concurrent.futures import ThreadPoolExecutor

from models.command_line import progress_bar
from models.processing import Detections
from realtime.detector import Detector, NoScanError
from trainer.coco import LabelledImage, LabelledSet

log = logging.getLogger(__name__)


def predict(detector: Detector, data: LabelledSet) -> list[Detections]:
    """Unthresholded detections for each image. One without a scan has none, as in a run."""

    def detect(image: LabelledImage) -> Detections:
        try:
            return detector(image.read(), min_score=0.0, pixel_mm=image.pixel_mm or 1.0)
        except NoScanError:
            log.warning("NO SCAN in %s: any nodules in it count as missed", image.path)
            return Detections.none()

    with ThreadPoolExecutor(detector.backend.lanes) as pool, progress_bar() as progress:
        return list(progress.track(pool.map(detect, data.images), len(data.images), description="images"))
