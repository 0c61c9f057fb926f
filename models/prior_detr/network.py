"""Prior-Guided DETR, assembled."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from models.prior_detr.backbone import Backbone
from models.prior_detr.config import PriorDetrConfig
from models.prior_detr.decoder import Decoder, Queries
from models.prior_detr.dfi import FeatureInteraction
from models.prior_detr.encoder import Encoder
from models.prior_detr.head import Prediction
from models.prior_detr.msffm import MSFFM
from models.prior_detr.queries import EncoderProposals, LearnedAnchors

GREY_MEAN, GREY_STD = 114.0, 58.0  # ImageNet's, which the pretrained backbone expects


def normalised(pictures: Tensor) -> Tensor:
    return (pictures.float() - GREY_MEAN) / GREY_STD


class DenoisingQueries(NamedTuple):
    """Noisy copies of the true boxes, decoded ahead of the ordinary queries in training."""

    labels: Tensor  # [N, D]; `classes` stands for a nodule of unknown kind
    box_logits: Tensor  # [N, D, 4]
    visible: Tensor  # [N, 1, D + Q, D + Q]


class Predictions(NamedTuple):
    layers: list[Prediction]  # one per decoder layer, denoising queries first
    proposals: Prediction | None  # one per encoder token, where queries come from the encoder


class PriorDetr(nn.Module):
    """Figure 2: backbone with SDFPR → MSFFM → encoder → DFI → decoder."""

    def __init__(self, config: PriorDetrConfig, classes: int, pretrained: bool = False) -> None:
        super().__init__()
        self.config = config
        level_sizes = [math.ceil(config.input_size / (8 << level)) for level in range(config.levels)]
        self.backbone = Backbone(config, pretrained)
        self.msffm = MSFFM(self.backbone.channels, config)
        self.encoder = Encoder(config, level_sizes)
        self.interaction = FeatureInteraction(config)
        self.queries = LearnedAnchors(config) if config.query_source == "anchors" else EncoderProposals(config, classes)
        self.label_embedding = nn.Embedding(classes + 1, config.width)
        self.decoder = Decoder(config, level_sizes, classes)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """uint8 [N, 1, S, S] → scores [N, Q], class probabilities [N, Q, classes], cxcywh [N, Q, 4]."""
        final = self.predict(pictures).layers[-1]
        return final.nodule_logits.sigmoid(), final.class_logits.softmax(-1), final.box_logits.sigmoid()

    def predict(self, pictures: Tensor, denoising: DenoisingQueries | None = None) -> Predictions:
        """Everything that the loss needs."""
        maps = self.msffm(self.backbone(normalised(pictures)))
        levels = [level.flatten(1, 2) for level in maps]
        fine = levels[: self.config.first_encoded_level]
        encoded = self.encoder(fine, torch.cat(levels[len(fine) :], 1))
        memories = [torch.cat([*fine, memory], 1) for memory in self.interaction(encoded)]
        queries, proposals = self.queries(encoded[-1], self.encoder.cells)
        if denoising is None:
            return Predictions(self.decoder(queries, memories, None), proposals)
        queries = Queries(
            torch.cat([self.label_embedding(denoising.labels), queries.content], 1),
            torch.cat([denoising.box_logits, queries.box_logits], 1),
        )
        return Predictions(self.decoder(queries, memories, denoising.visible), proposals)
