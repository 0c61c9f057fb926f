"""Measures a network while it trains."""

import numpy as np
import torch

from models.card import Accuracy
from models.networks import Network
from models.processing import Detections, NetworkOutput, postprocess
from realtime.framing import Framing
from trainer.coco import LabelledSet
from trainer.metrics import measure

THRESHOLD = 0.5  # for precision and recall only; the bundle's own is chosen at the end
BATCH_SIZE = 16


class ValidationSet:
    """Its pictures are prepared once, which also finds bad files before training."""

    def __init__(self, data: LabelledSet, framing: Framing) -> None:
        self.data, self._is_ct = data, framing.is_ct
        framed = [(image, image.area(framing)) for image in data.images]
        self._views = [framing.view(area, image.pixel_size) for image, area in framed]
        pictures = [framing.prepare(image.read(), area, image.pixel_size) for image, area in framed]
        self._pictures = torch.from_numpy(np.stack(pictures))[:, None]

    def measure(self, network: Network, classes: list[str]) -> Accuracy:
        return measure(self.data, self._detect(network), classes, THRESHOLD, self._is_ct)

    @torch.no_grad()
    def _detect(self, network: Network) -> list[Detections]:
        device = next(network.parameters()).device
        batches = [network(pictures.to(device)) for pictures in self._pictures.split(BATCH_SIZE)]
        fields = [torch.cat(field).cpu().numpy() for field in zip(*batches, strict=True)]
        return [
            postprocess(NetworkOutput(*output), view, network.config.duplicate_iou)
            for view, *output in zip(self._views, *fields, strict=True)
        ]
