"""The training objective: focal + L1 + GIoU on every decoder layer, plus the nodule's class."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import sigmoid_focal_loss

from models.prior_detr.head import Prediction
from models.prior_detr.network import PriorDetr
from trainer.config import LossConfig, PriorDetrRecipe
from trainer.dataset import Targets
from trainer.overlap import iou_and_giou
from trainer.prior_detr.denoising import make_denoising_queries
from trainer.prior_detr.matcher import FOCAL_ALPHA, FOCAL_GAMMA, UNMATCHED, match
from trainer.sample import IGNORED

IGNORED_IOU = 0.3
IOU_AWARE_GAMMA = 1.5
LABEL_SMOOTHING = 0.1


def detection_loss(network: PriorDetr, pictures: Tensor, targets: Targets, config: PriorDetrRecipe) -> Tensor:
    """Run the network on a batch and sum the loss of all its predictions."""
    classes = network.label_embedding.num_embeddings - 1
    denoising, recovers, real = make_denoising_queries(targets, config.denoising, classes, config.model.queries)
    layers, proposals = network.predict(pictures, denoising)

    def matched_loss(prediction: Prediction, per_box: int) -> Tensor:
        assigned = match(prediction, targets, per_box)
        counted = (assigned != UNMATCHED) | ~_on_ignored_region(prediction, targets)
        return prediction_loss(prediction, targets, assigned, counted, config.loss)

    noisy, ordinary = slice(real.shape[1]), slice(real.shape[1], None)
    losses = [matched_loss(layer.queries(ordinary), config.loss.queries_per_box) for layer in layers]
    losses += [prediction_loss(layer.queries(noisy), targets, recovers, real, config.loss) for layer in layers]
    if proposals is not None:
        losses.append(matched_loss(proposals, config.loss.proposals_per_box))
    return torch.stack(losses).sum()


def prediction_loss(
    prediction: Prediction, targets: Targets, assigned: Tensor, counted: Tensor, config: LossConfig
) -> Tensor:
    """The loss per matched query. `assigned` and `counted` are [N, Q].

    Queries are masked and not selected, since selecting waits for a GPU to say how many there are.
    """
    positive, box_index = assigned != UNMATCHED, assigned.clamp(min=0)
    boxes, true_boxes = prediction.box_logits.sigmoid(), targets.boxes_cxcywh.take_along_dim(box_index[..., None], 1)
    iou, giou = iou_and_giou(boxes, true_boxes)

    logits = prediction.nodule_logits
    if config.score == "focal":
        score = sigmoid_focal_loss(logits, positive.float(), FOCAL_ALPHA, FOCAL_GAMMA)
    else:  # DEIM's matchability-aware loss: the score learns how well the box fits
        goal = positive * iou.detach() ** IOU_AWARE_GAMMA
        weight = torch.where(positive, 1.0, logits.detach().sigmoid() ** IOU_AWARE_GAMMA)
        score = F.binary_cross_entropy_with_logits(logits, goal, weight, reduction="none")

    unknown_kind = prediction.class_logits.shape[-1]
    kind = F.cross_entropy(
        prediction.class_logits.flatten(0, 1),
        targets.labels.gather(1, box_index).where(positive, unknown_kind).flatten(),
        ignore_index=unknown_kind,
        reduction="sum",
        label_smoothing=LABEL_SMOOTHING,
    )
    box = config.l1_weight * (boxes - true_boxes).abs().sum(-1) + config.giou_weight * (1 - giou)
    total = (config.score_weight * score * counted + box * positive).sum() + config.class_weight * kind
    return total / positive.sum().clamp(min=1)


@torch.no_grad()
def _on_ignored_region(prediction: Prediction, targets: Targets) -> Tensor:
    iou, _ = iou_and_giou(prediction.box_logits.sigmoid()[:, :, None], targets.boxes_cxcywh[:, None])
    return ((iou > IGNORED_IOU) & (targets.labels == IGNORED)[:, None]).any(-1)
