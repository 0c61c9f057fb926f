import math

import numpy as np
import pytest

from realtime.ct.judging import judge
from realtime.ct.linking import SliceBoxes, link
from realtime.ct.volume import Volume

MIDDLE_MM = np.array([32.0, 32, 30])


def volume_of(depth_mm, spacing_mm=1.0):
    """`depth_mm` says how far each offset from the middle lies inside tissue."""
    count = round(60 / spacing_mm)
    offsets = np.moveaxis(np.indices((count, 64, 64))[::-1], 0, -1) * (1, 1, spacing_mm) - MIDDLE_MM
    hu = -850 + 880 * (0.5 + depth_mm(offsets) / 1.5).clip(0, 1)
    return Volume(hu.astype(np.int16), np.arange(count)[:, None] * [0, 0, spacing_mm], np.eye(2, 3))


def ball(diameter_mm):
    return lambda offsets: diameter_mm / 2 - np.linalg.norm(offsets, axis=-1)


def boxes(slices, side=6, x=32.5):
    box = [x - side / 2, 32.5 - side / 2, x + side / 2, 32.5 + side / 2]
    return SliceBoxes(np.array(slices), np.float32([box] * len(slices)), np.full(len(slices), 0.8, np.float32))


@pytest.mark.parametrize("spacing_mm", [0.5, 2.5])
@pytest.mark.parametrize("diameter_mm", [6, 14, 36])
def test_a_ball_is_centred_and_measured_in_the_volume_whatever_its_box(diameter_mm, spacing_mm):
    found = boxes([round(30 / spacing_mm)], side=1.25 * diameter_mm, x=33.5)
    ((nodule, _),) = judge(found, volume_of(ball(diameter_mm), spacing_mm))
    assert math.dist(nodule.centre_mm, MIDDLE_MM) < 0.3
    assert (nodule.diameter_mm, nodule.score) == (pytest.approx(diameter_mm, abs=0.5), pytest.approx(0.8))


@pytest.mark.parametrize("heading", [(0, 0, 1), (0.6, 0, 0.8), (0.48, 0.6, 0.64)])
def test_a_vessel_with_the_same_section_is_rejected(heading):
    vessel = volume_of(lambda offsets: 3 - np.linalg.norm(np.cross(offsets, heading), axis=-1))
    assert max(nodule.score for nodule, _ in judge(boxes([29, 30, 31]), vessel)) < 0.4


@pytest.mark.parametrize(
    "attachment",
    [
        lambda offsets: offsets[..., 0] - 3,
        lambda offsets: np.minimum(1.2 - np.hypot(offsets[..., 0], offsets[..., 1]), offsets[..., 2]),
    ],
    ids=["wall", "feeding vessel"],
)
def test_an_attached_nodule_keeps_its_score_and_size(attachment):
    ((nodule, _),) = judge(boxes([30], side=10), volume_of(lambda o: np.maximum(ball(10)(o), attachment(o))))
    assert (nodule.diameter_mm, nodule.score) == (pytest.approx(10, abs=1), pytest.approx(0.8))


def test_the_top_of_the_diaphragm_is_rejected():
    dome = volume_of(lambda offsets: 100 - np.linalg.norm(offsets + np.array([0, 0, 99]), axis=-1))
    assert judge(boxes([30], side=28), dome)[0].nodule.score < 0.5


@pytest.mark.parametrize(
    ("spacing_mm", "slices", "count"), [(0.5, [56, 61], 1), (0.5, [50, 61], 2), (2.5, [10, 12], 1), (2.5, [10, 13], 2)]
)
def test_gaps_are_measured_in_millimetres(spacing_mm, slices, count):
    assert len(list(link(boxes(slices, side=12), volume_of(ball(12), spacing_mm)))) == count


def test_two_candidates_in_one_mass_are_one_nodule():
    assert len(judge(boxes([25, 35], side=28), volume_of(ball(30)))) == 1
