import numpy as np
import pytest

from models.processing import NetworkOutput, Region, postprocess, preprocess


def output(scores, boxes_cxcywh):
    classes = np.eye(2)[np.arange(len(scores)) % 2]
    return NetworkOutput(*(np.array(field, np.float32) for field in (scores, classes, boxes_cxcywh)))


def test_boxes_land_in_source_pixels_and_stay_inside_the_scan_area():
    found = postprocess(
        output([0.4, 0.9], [[0.5, 0.25, 0.2, 0.1], [0.95, 0.8, 0.3, 0.2]]), Region(100, 50, 600, 250), 0.5
    )
    np.testing.assert_allclose(found.boxes, [[500, 190, 600, 230], [300, 90, 400, 110]], atol=1e-3)
    np.testing.assert_allclose(found.scores, [0.9, 0.4])


def test_duplicates_merge_towards_the_better_one_whatever_the_threshold():
    queries = output([0.8, 0.4, 0.1], [[0.5, 0.5, 0.4, 0.4], [0.55, 0.5, 0.4, 0.4], [0.1, 0.1, 0.1, 0.1]])
    everything, confident = (postprocess(queries, Region(0, 0, 100, 100), 0.5, score) for score in (0, 0.5))
    assert (len(everything), len(confident)) == (2, 1)
    np.testing.assert_allclose(confident.boxes, [[31, 30, 71, 70]], atol=1e-3)
    np.testing.assert_allclose(confident.boxes, everything.boxes[:1])
    np.testing.assert_allclose(confident.class_probabilities, [[0.8, 0.2]], atol=1e-6)
    assert postprocess(queries, Region(0, 0, 100, 100), 0.5, 0.9).boxes.shape == (0, 4)


@pytest.mark.parametrize("shape", [(600, 720), (2160, 2900), (450, 448, 3)])
def test_shrinking_averages_speckle_instead_of_aliasing_it(shape):
    speckle = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    picture = preprocess(speckle, 224)
    assert picture.shape == (224, 224)
    assert picture.std() < 0.4 * speckle.std()
