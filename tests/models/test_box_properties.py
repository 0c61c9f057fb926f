"""What holds for any boxes."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask

from models.boxes import box_centres, box_cxcywh_to_xyxy, box_iou, box_sizes
from models.processing import NetworkOutput, Region, postprocess
from tests.strategies import box_arrays, regions, scores


def as_xywh(boxes):
    return np.concatenate([boxes[:, :2], box_sizes(boxes)], 1).astype(float)


@st.composite
def network_outputs(draw):
    fraction = st.floats(0, 1, width=32)
    queries = np.array(draw(st.lists(st.tuples(scores, *[fraction] * 5), min_size=1, max_size=8)), np.float32)
    return NetworkOutput(queries[:, 0], np.stack([queries[:, 1], 1 - queries[:, 1]], 1), queries[:, 2:])


@given(box_arrays())
def test_a_box_is_its_centre_and_size(boxes):
    rebuilt = box_cxcywh_to_xyxy(np.concatenate([box_centres(boxes), box_sizes(boxes)], 1))
    np.testing.assert_allclose(rebuilt, boxes, atol=1e-3)


@given(box_arrays(min_size=1), box_arrays(min_size=1))
def test_iou_is_pycocotools_own_either_way_round(first, second):
    expected = mask.iou(as_xywh(first), as_xywh(second), [0] * len(second))
    np.testing.assert_allclose(box_iou(first, second), expected, atol=1e-5)
    np.testing.assert_allclose(box_iou(second, first).T, expected, atol=1e-5)
    np.testing.assert_allclose(box_iou(first, first).diagonal(), 1, atol=1e-5)


@given(box_arrays())
def test_a_box_without_area_overlaps_nothing(boxes):
    lines = boxes[:, [0, 1, 0, 3]]
    assert not box_iou(lines, np.concatenate([lines, boxes])).any()


@given(regions(), regions())
def test_a_union_is_the_smallest_region_around_both(first, second):
    corners = np.reshape([first, second], (4, 2))
    assert first.union(second) == second.union(first) == Region(*corners.min(0), *corners.max(0))


@given(network_outputs(), regions())
def test_detections_are_ordered_boxes_within_the_view(output, view):
    found = postprocess(output, view, duplicate_iou=0.5)
    corners = found.boxes.reshape(-1, 2)
    assert ((corners >= np.array(view[:2]) - 0.01) & (corners <= np.array(view[2:]) + 0.01)).all()
    assert (box_sizes(found.boxes) >= -0.01).all()
    assert found.scores[0] == output.scores.max()
    assert (np.diff(found.scores) <= 0).all()
    np.testing.assert_allclose(found.class_probabilities.sum(1), 1, atol=1e-5)


@given(network_outputs(), regions(), scores)
def test_a_threshold_only_removes_detections(output, view, min_score):
    every, strong = postprocess(output, view, 0.5), postprocess(output, view, 0.5, min_score)
    np.testing.assert_allclose(strong.boxes, every.boxes[every.scores >= min_score], atol=0.01)
