"""Hungarian matching of queries to true boxes."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from models.prior_detr.head import Prediction
from trainer.dataset import Targets
from trainer.overlap import iou_and_giou

UNMATCHED = -1
FOCAL_ALPHA, FOCAL_GAMMA = 0.25, 2.0
SCORE_COST, L1_COST, GIOU_COST = 2.0, 5.0, 2.0


@torch.no_grad()
def match(prediction: Prediction, targets: Targets, queries_per_box: int) -> Tensor:
    """For each query [N, Q], the index of its box, or UNMATCHED, at the least total cost."""
    logits = prediction.nodule_logits[..., None]
    as_nodule = FOCAL_ALPHA * (-logits).sigmoid() ** FOCAL_GAMMA * F.softplus(-logits)
    as_background = (1 - FOCAL_ALPHA) * logits.sigmoid() ** FOCAL_GAMMA * F.softplus(logits)
    predicted, true = prediction.box_logits.sigmoid()[:, :, None], targets.boxes_cxcywh[:, None]
    costs = (
        SCORE_COST * (as_nodule - as_background)
        + L1_COST * (predicted - true).abs().sum(-1)
        - GIOU_COST * iou_and_giou(predicted, true)[1]
    )  # [N, Q, M]
    assigned = np.full(costs.shape[:2], UNMATCHED)
    tables = costs.where(targets.is_nodule[:, None], torch.inf).cpu().numpy()  # one wait for a GPU
    for row, cost in zip(assigned, tables, strict=True):
        boxes = np.flatnonzero(np.isfinite(cost).all(0))
        # With too few queries for all the copies, an easy box must not crowd out a hard one.
        boxes = np.tile(boxes, max(1, min(queries_per_box, len(row) // max(1, len(boxes)))))
        queries, chosen = linear_sum_assignment(cost[:, boxes])
        row[queries] = boxes[chosen]
    return torch.from_numpy(assigned).to(costs.device, non_blocking=True)
