import itertools

import pytest
import torch
from torch.testing import assert_close
from torchvision.ops import box_convert, box_iou, generalized_box_iou

from models.prior_detr.head import Prediction
from models.prior_detr.network import PriorDetr
from tests.support import TINY
from trainer.config import DenoisingConfig, LossConfig, PriorDetrRecipe
from trainer.dataset import PADDING, Targets
from trainer.overlap import iou_and_giou
from trainer.prior_detr.denoising import make_denoising_queries
from trainer.prior_detr.loss import detection_loss, prediction_loss
from trainer.prior_detr.matcher import UNMATCHED, match
from trainer.sample import IGNORED


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def corners(boxes):
    return box_convert(boxes, "cxcywh", "xyxy")


def random_prediction(queries):
    return Prediction(torch.randn(1, queries), torch.randn(1, queries, 2), torch.randn(1, queries, 4))


def random_targets(*labels):
    return Targets(0.2 + 0.5 * torch.rand(1, len(labels), 4), torch.tensor([labels]))


def test_overlap_matches_torchvision():
    a, b = torch.rand(40, 4), torch.rand(30, 4)
    expected = box_iou(corners(a), corners(b)), generalized_box_iou(corners(a), corners(b))
    assert_close(iou_and_giou(a[:, None], b[None]), expected)


def test_matching_is_the_cheapest_assignment():
    prediction, targets = random_prediction(6), random_targets(0, 1, 2, IGNORED, PADDING)
    p, boxes, true = prediction.nodule_logits[0].sigmoid(), prediction.box_logits[0].sigmoid(), targets[0][0]
    focal = -0.25 * (1 - p) ** 2 * p.log() + 0.75 * p**2 * (1 - p).log()
    cost = 2 * focal[:, None] + 5 * torch.cdist(boxes, true, 1) - 2 * generalized_box_iou(corners(boxes), corners(true))
    best = min(itertools.permutations(range(6), 3), key=lambda queries: cost[list(queries), [0, 1, 2]].sum())
    assert match(prediction, targets, 1)[0].tolist() == [best.index(q) if q in best else UNMATCHED for q in range(6)]
    assert sorted(match(prediction, targets, 5)[0].tolist()) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("score", ["focal", "iou-aware"])
def test_the_loss_is_the_weighted_sum_of_its_terms(score):
    prediction, targets = random_prediction(3), random_targets(1)
    (hit, miss, _), box, true = prediction[0][0].sigmoid(), prediction.box_logits[0, :1].sigmoid(), targets[0][0]
    goal = box_iou(corners(box), corners(true)).item() ** 1.5
    score_loss = {
        "focal": -0.25 * (1 - hit) ** 2 * hit.log() - 0.75 * miss**2 * (1 - miss).log(),
        "iou-aware": -goal * hit.log() - (1 - goal) * (1 - hit).log() - miss**1.5 * (1 - miss).log(),
    }[score]
    kind = -(prediction.class_logits[0, 0].log_softmax(0) * torch.tensor([0.05, 0.95])).sum()
    box_loss = 5 * (box - true).abs().sum() + 2 * (1 - generalized_box_iou(corners(box), corners(true)).item())

    assigned, counted = torch.tensor([[0, UNMATCHED, UNMATCHED]]), torch.tensor([[True, True, False]])
    config, unknown_kind = LossConfig(score=score), targets._replace(labels=torch.tensor([[2]]))
    assert_close(prediction_loss(prediction, targets, assigned, counted, config), score_loss + box_loss + kind)
    assert_close(prediction_loss(prediction, unknown_kind, assigned, counted, config), score_loss + box_loss)


def test_denoising_queries_lie_near_their_boxes_and_leak_nothing():
    targets, config = random_targets(0, 1, PADDING), DenoisingConfig(groups=2, negatives=True)
    denoising, assigned, real = make_denoising_queries(targets, config, 2, TINY.queries)
    assert assigned[0].tolist() == [0, 1, *[UNMATCHED] * 4] * 2
    assert real[0].tolist() == [True, True, False] * 4
    iou, _ = iou_and_giou(denoising.box_logits[0].sigmoid(), targets.boxes_cxcywh[0].repeat(4, 1))
    assert iou[[0, 1, 6, 7]].min() > iou[[3, 4, 9, 10]].max()
    assert not denoising.visible[0, 0, :6, 6:12].any()

    network, pictures = PriorDetr(TINY, 2).eval(), torch.randint(256, (1, 1, 96, 96), dtype=torch.uint8)
    with_answers = network.predict(pictures, denoising).layers[-1].queries(slice(12, None))
    assert_close(with_answers, network.predict(pictures).layers[-1])


@pytest.mark.parametrize("groups", [0, 2])
def test_a_batch_of_normal_pictures_pushes_scores_down(groups):
    network, pictures = PriorDetr(TINY, 2), torch.randint(256, (2, 1, 96, 96), dtype=torch.uint8)
    targets = Targets(torch.full((2, 1, 4), 0.5), torch.full((2, 1), PADDING))
    detection_loss(
        network, pictures, targets, PriorDetrRecipe(model=TINY, denoising=DenoisingConfig(groups))
    ).backward()
    assert network.decoder.heads[-1].scores.bias.grad[0] > 0
