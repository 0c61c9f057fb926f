"""Measures a network while it trains."""

from export.backends.eager import run_network
from models.card import Accuracy
from models.networks import Network
from models.processing import Detections, Region, postprocess
from realtime.framing import Framing
from trainer.coco import LabelledImage, LabelledSet
from trainer.metrics import measure

THRESHOLD = 0.5  # for precision and recall only; the bundle's own is chosen at the end


class ValidationSet:
    def __init__(self, data: LabelledSet, framing: Framing) -> None:
        self.data, self._framing = data, framing
        self._areas = [image.area(framing) for image in data.images]  # also finds bad files before training

    def measure(self, network: Network, classes: list[str]) -> Accuracy:
        found = [self._detect(network, *pair) for pair in zip(self.data.images, self._areas, strict=True)]
        return measure(self.data, found, classes, THRESHOLD, self._framing.is_ct)

    def _detect(self, network: Network, image: LabelledImage, area: Region) -> Detections:
        output = run_network(network, self._framing.prepare(image.read(), area, image.pixel_size))
        return postprocess(output, self._framing.view(area, image.pixel_size), network.config.duplicate_iou)
