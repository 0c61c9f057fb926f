"""Denoising queries (DN-DETR), optionally with DINO's negatives."""

import torch
from torch import Tensor

from models.prior_detr.network import DenoisingQueries
from trainer.config import DenoisingConfig
from trainer.dataset import Targets
from trainer.prior_detr.matcher import UNMATCHED


def make_denoising_queries(
    targets: Targets, config: DenoisingConfig, classes: int, queries: int
) -> tuple[DenoisingQueries, Tensor, Tensor]:
    """Noisy copies of the boxes; the box each must recover, or UNMATCHED; and which are real."""
    device, slots = targets.labels.device, targets.labels.shape[1]
    copies = 2 if config.negatives else 1
    position = torch.arange(config.groups * copies * slots, device=device)
    box_index, negative = position % slots, position // slots % copies == 1
    real = targets.is_nodule[:, box_index]

    labels = targets.labels[:, box_index].clamp(min=0)
    flipped = torch.rand(labels.shape, device=device) < config.label_flip
    labels = torch.where(flipped, torch.randint_like(labels, classes + 1), labels)

    centres, sizes = targets.boxes_cxcywh[:, box_index].chunk(2, -1)
    noise = (torch.rand(*labels.shape, 4, device=device) * 2 - 1) * config.box_noise
    shift, growth = noise.chunk(2, -1)
    shift = torch.where(negative[:, None], shift + shift.sign(), shift) / 2  # negatives: by half a box
    boxes = torch.cat([centres + shift * sizes, sizes * (1 + growth)], -1)

    # A group sees itself and the ordinary queries; those must not see any group's answers.
    group = torch.cat([position // (copies * slots), position.new_full((queries,), -1)])
    seen = torch.cat([real, real.new_ones(len(real), queries)], 1)
    visible = ((group[:, None] == group) | (group == -1)) & seen[:, None, None]
    assigned = torch.where(real & ~negative, box_index, UNMATCHED)
    return DenoisingQueries(labels, boxes.logit(eps=1e-3), visible), assigned, real
