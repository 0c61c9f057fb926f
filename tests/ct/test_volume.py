from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from realtime.ct.volume import Volume
from tests.ct.files import flipped, noise

VOLUME = noise()
UNEVEN = replace(VOLUME, origins_mm=noise(6).origins_mm[[0, 1, 2, 5]])
TILTED = replace(UNEVEN, steps_mm=np.array([[0.7, 0, 0], [0, 0.8, -0.3]]))


def restacked(order):
    """`VOLUME` with the axes of its array in another order."""
    steps_mm = np.array([[0, 0, 2.5], *VOLUME.steps_mm[::-1]])[list(order)]
    hu = VOLUME.hu.transpose(order)
    return Volume(hu, VOLUME.origins_mm[0] + np.arange(len(hu))[:, None] * steps_mm[0], steps_mm[:0:-1])


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0)])
def test_every_way_of_storing_a_scan_has_one_axial_view(order):
    for axes in (axes for count in range(4) for axes in combinations(range(3), count)):
        axial = flipped(restacked(order), axes).axial()
        np.testing.assert_array_equal(axial.hu, VOLUME.hu)
        np.testing.assert_allclose(axial.origins_mm, VOLUME.origins_mm)
        np.testing.assert_allclose(axial.steps_mm, VOLUME.steps_mm, atol=1e-9)
        assert axial.fault is None


def test_a_gap_moves_the_slices_beyond_it_but_not_the_usual_spacing():
    assert UNEVEN.depths_mm.tolist() == [0, 2.5, 5, 12.5]
    assert UNEVEN.spacing_mm == 2.5
    np.testing.assert_allclose(UNEVEN.to_world([10, 20, 2.5]), [-13, -12, 108.75])


@pytest.mark.parametrize("volume", [TILTED, flipped(TILTED, (0, 1))])
def test_world_and_voxels_are_inverses_under_tilt_and_gaps(volume):
    voxels = np.random.default_rng(0).uniform(0, 3, (2, 5, 3)) * [10, 10, 1]
    np.testing.assert_allclose(volume.to_voxels(volume.to_world(voxels)), voxels, atol=1e-9)


def test_uneven_coronal_slices_are_a_fault():
    coronal = restacked((1, 0, 2))
    kept = [0, 1, 2, 3, 9]
    assert "evenly spaced" in Volume(coronal.hu[kept], coronal.origins_mm[kept], coronal.steps_mm).axial().fault


def test_a_single_slice_is_as_deep_as_it_is_thick():
    single = flipped(replace(noise(slices=1), thickness_mm=5), [1]).axial()
    assert single.spacing_mm == 5
    np.testing.assert_allclose(single.to_voxels([-13, -21, 101]), [10, 10, 0])
