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
    sample = augment.flip(augment.reframe(original, rng, (0.6, 1.2)))
    blank = augment.Sample(np.zeros_like(sample.picture), original.boxes[:0], original.labels[:0])
    sample = augment.side_by_side(blank, sample)
    x, y, width, height = cv2.boundingRect((sample.picture > 127).view(np.uint8))
    np.testing.assert_allclose(
        sample.boxes[0] * (sample.picture.shape[::-1] * 2), [x, y, x + width, y + height], atol=4
    )


def test_a_sliver_of_a_nodule_is_ignored_rather_than_taught():
    rng, slivers = np.random.default_rng(0), 0
    for _ in range(200):
        sample = augment.reframe(ellipse_sample(), rng, (0.6, 1.2), width_share=0.3)
        if len(sample.labels) and (sample.picture > 127).sum() < 0.15 * np.pi * 60 * 30:
            assert sample.labels[0] == augment.IGNORED
            slivers += 1
    assert slivers > 3


def assert_boxes_fit_the_bright_shapes(sample, atol):
    _, _, shapes, _ = cv2.connectedComponentsWithStats((sample.picture > 127).view(np.uint8))
    expected = np.array(sorted([x, y, x + width, y + height] for x, y, width, height, _ in shapes[1:])).reshape(-1, 4)
    boxes = sample.boxes[sample.boxes[:, 0].argsort()] * (sample.picture.shape[::-1] * 2)
    np.testing.assert_allclose(boxes, expected, atol=atol)


def test_boxes_follow_a_deformed_nodule():
    original = ellipse_sample()
    square = original._replace(picture=cv2.resize(original.picture, (224, 224)))
    samples = [augment.deform(square, np.random.default_rng(seed)) for seed in range(20)]
    for sample in samples:
        assert_boxes_fit_the_bright_shapes(sample, atol=2)
    assert np.std([sample.boxes for sample in samples], 0).min() * 224 > 2


def test_splicing_keeps_or_drops_each_nodule_whole():
    rng, outcomes = np.random.default_rng(0), set()
    sample = ellipse_sample()
    other = augment.Sample(np.roll(sample.picture, 200, 1), sample.boxes + np.float32([0.4, 0] * 2), np.array([0]))
    for _ in range(60):
        spliced = augment.splice(sample, other, rng)
        assert_boxes_fit_the_bright_shapes(spliced, atol=0.01)
        outcomes.add(tuple(spliced.labels))
    assert outcomes == {(), (0,), (1,), (1, 0)}


def test_an_overlay_shows_both_pictures_nodules():
    sample = ellipse_sample()
    mixed = augment.overlay(sample, augment.flip(sample), np.random.default_rng(0))
    assert len(mixed.boxes) == len(mixed.labels) == 2
    assert all(100 < mixed.picture[120, x] < 155 for x in (200, 300))


def test_a_body_mark_is_drawn_low_and_is_no_nodule():
    sample = ellipse_sample()
    marked = augment.add_body_mark(sample, np.random.default_rng(0))
    rows, _ = np.nonzero(marked.picture != sample.picture)
    assert rows.mean() > 0.6 * len(sample.picture)
    np.testing.assert_array_equal(marked.boxes, sample.boxes)
