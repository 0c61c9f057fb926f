import cv2
import numpy as np
import pytest

from trainer.prior_detr import augment


def ellipse_sample():
    picture = np.zeros((300, 500), np.uint8)
    cv2.ellipse(picture, (200, 120), (60, 30), 0, 0, 360, 255, -1)
    return augment.Sample(picture, np.array([[140, 90, 261, 151]], np.float32) / (500, 300, 500, 300), np.array([1]))


@pytest.mark.parametrize("seed", range(20))
def test_boxes_follow_their_nodule(seed):
    rng, original = np.random.default_rng(seed), ellipse_sample()
    sample = augment.flip(augment.reframe(original, rng))
    blank = augment.Sample(np.zeros_like(sample.picture), original.boxes[:0], original.labels[:0])
    sample = augment.side_by_side(blank, sample)
    x, y, width, height = cv2.boundingRect((sample.picture > 127).view(np.uint8))
    np.testing.assert_allclose(
        sample.boxes[0] * (sample.picture.shape[::-1] * 2), [x, y, x + width, y + height], atol=4
    )


def test_a_sliver_of_a_nodule_is_ignored_rather_than_taught():
    rng, slivers = np.random.default_rng(0), 0
    for _ in range(200):
        sample = augment.reframe(ellipse_sample(), rng, width_share=0.3)
        if len(sample.labels) and (sample.picture > 127).sum() < 0.15 * np.pi * 60 * 30:
            assert sample.labels[0] == augment.IGNORED
            slivers += 1
    assert slivers > 3
