"""Measures a network while it trains."""

from export.backends.eager import run_network
from models.card import Accuracy
from models.prior_detr.network import PriorDetr
from models.processing import postprocess, preprocess
from trainer.coco import LabelledSet
from trainer.dataset import scan_area_of
from trainer.metrics import measure

THRESHOLD = 0.5  # for precision and recall only; the bundle's own is chosen at the end


class ValidationSet:
    def __init__(self, data: LabelledSet) -> None:
        self.data = data
        self._areas = [scan_area_of(image) for image in data.images]  # also finds bad files before training

    def measure(self, network: PriorDetr, classes: list[str]) -> Accuracy:
        found = [
            postprocess(run_network(network, preprocess(area.crop(image.read()), network.config.input_size)), area)
            for image, area in zip(self.data.images, self._areas, strict=True)
        ]
        return measure(self.data, found, classes, THRESHOLD)
