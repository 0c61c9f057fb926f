"""MSDet's objective: CIoU for the anchors that fit a nodule, and objectness for all."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import box_convert, complete_box_iou_loss

from models.msdet.head import decode
from models.msdet.network import MsDet
from trainer.config import SliceLossConfig
from trainer.dataset import Targets
from trainer.overlap import iou_and_giou
from trainer.sample import IGNORED

MAX_SIDE_RATIO = 2.0  # between a nodule and an anchor that learns it
FOCAL_GAMMA = 2.0
CLASS_WEIGHT = 0.5


def detection_loss(network: MsDet, pictures: Tensor, targets: Targets, config: SliceLossConfig) -> Tensor:
    """Run the network on a batch. The loss is per assigned anchor."""
    raw, priors = network.predict(pictures)
    truth = targets.boxes_cxcywh * pictures.shape[-1]
    with torch.autocast(pictures.device.type, enabled=False):
        predicted = decode(raw, priors)
        owners, counted = assign(priors, truth, targets.labels)

        picture, anchor = (owners >= 0).nonzero(as_tuple=True)
        target = picture, owners[picture, anchor]
        boxes, true_boxes = predicted.boxes_cxcywh[picture, anchor], truth[target]
        box = complete_box_iou_loss(*(box_convert(b, "cxcywh", "xyxy") for b in (boxes, true_boxes)), "sum")
        classes = predicted.class_logits.shape[-1]
        kind = F.cross_entropy(
            predicted.class_logits[picture, anchor], targets.labels[target], ignore_index=classes, reduction="sum"
        )

        fit = iou_and_giou(boxes.detach(), true_boxes)[0]
        score = (objectness(predicted.nodule_logits, (picture, anchor), fit, config) * counted).sum()
    return (score + config.box_weight * box + CLASS_WEIGHT * kind) / max(1, len(boxes))


def objectness(logits: Tensor, assigned: tuple[Tensor, Tensor], fit: Tensor, config: SliceLossConfig) -> Tensor:
    """Nearly all the background's weight goes to the vessels that look most like nodules.

    Varifocal loss (Zhang et al. 2021) does not ease off on a nodule that is nearly learned, as focal loss does.
    """
    is_varifocal = config.score == "varifocal"
    floor = 0.25 if is_varifocal else 0.5  # the goal is not all IoU, which for a tiny nodule is mostly rounding
    goal = torch.zeros_like(logits).index_put(assigned, floor + (1 - floor) * fit)
    weight = (logits.sigmoid() - goal).abs() ** FOCAL_GAMMA
    if is_varifocal:
        weight = torch.where(goal > 0, goal / 2, weight)
    return F.binary_cross_entropy_with_logits(logits, goal, reduction="none") * weight


def assign(priors: Tensor, truth: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """For [N, A]: the box that an anchor learns, or -1; and whether its objectness counts.

    An anchor of about a nodule's size learns it if it lies in the nodule's cell, or in the nearer
    neighbour across or down. Anchors on an ignored region, and no others, go uncounted.
    """
    offsets = (truth[:, :, None, :2] - priors[:, :2]).abs()  # [N, M, A, 2]
    cells = offsets / priors[:, 4:]
    mismatch = (truth[:, :, None, 2:] / priors[:, 2:4]).log().abs().amax(-1)
    allowed = mismatch.amin(-1, keepdim=True).clamp(min=torch.tensor(MAX_SIDE_RATIO).log().item())
    fits = (cells.amax(-1) < 1) & (cells.amin(-1) <= 0.5) & (mismatch <= allowed) & (labels >= 0)[..., None]
    distance, nearest = cells.sum(-1).where(fits, torch.inf).min(1)
    positive = distance.isfinite()
    covered = (offsets < truth[:, :, None, 2:] / 2 + priors[:, 4:] / 2).all(-1) & (labels == IGNORED)[..., None]
    return nearest.where(positive, -1), positive | ~covered.any(1)
