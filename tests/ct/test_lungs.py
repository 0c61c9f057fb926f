import dataclasses

import numpy as np
import pytest
from scipy import ndimage

from models.ct_processing import from_window, to_window
from realtime.ct.coverage import shortcomings
from realtime.ct.lungs import NoLungsError, find_lungs
from realtime.ct.parts import label_parts
from tests.ct.chest import chest, head, some_slices


def changed(hu):
    return dataclasses.replace(chest(), hu=hu.astype(np.int16))


def places_mm():
    return chest().to_world(np.moveaxis(np.indices(chest().hu.shape)[::-1], 0, -1))


@pytest.mark.parametrize("share", [0, 0.2, 0.35, 0.6, 1])
@pytest.mark.parametrize("shape", [(1, 9, 7), (12, 15, 17), (9, 1, 1)])
def test_connected_parts_are_those_that_scipy_finds(shape, share):
    stack = np.random.default_rng(0).random(shape) < share
    (expected, count), labels = ndimage.label(stack), label_parts(stack)
    assert len(set(zip(labels, expected[stack], strict=True))) == len(set(labels)) == count


def test_the_window_runs_from_minus_1000_to_400():
    assert to_window(np.array([[-1024, -1000, -302, 400, 3000]], np.int16)).tolist() == [[0, 0, 127, 255, 255]]
    assert from_window(np.array([0, 255], np.uint8)).tolist() == [-1000, 400]


@pytest.mark.parametrize("diameter_mm", [10, 30, 60])
def test_the_mask_keeps_a_mass_on_the_chest_wall_and_leaves_out_the_rest_of_the_body(diameter_mm):
    places = places_mm()
    inside = (np.linalg.norm(places - (-130 + diameter_mm / 4, -5, 0), axis=-1) < diameter_mm / 2) & (chest().hu < -400)
    mask = find_lungs(changed(np.where(inside, 30, chest().hu))).mask(48) > 0
    assert mask[inside[48]].mean() > 0.8
    assert not mask[np.abs(places[48, ..., 0]) > 138].any()


def test_a_lung_that_the_field_of_view_cuts_open_is_kept_and_reported():
    cut = dataclasses.replace(chest(), hu=chest().hu[:, :, :260])
    lungs = find_lungs(cut)
    assert lungs.mask(48)[120, 255]
    assert shortcomings(cut, lungs) == ["partial coverage: the lungs run past the side of the scan"]


def test_so_is_one_that_a_round_field_of_view_cuts():
    radii_mm = np.linalg.norm(places_mm()[..., :2], axis=-1)
    cut = changed(np.where(radii_mm < 90, chest().hu, -1024))
    lungs = find_lungs(cut)
    assert lungs.mask(48)[radii_mm[48] < 90][chest().hu[48][radii_mm[48] < 90] < -400].all()
    assert shortcomings(cut, lungs) == ["partial coverage: the lungs run past the side of the scan"]


@pytest.mark.parametrize(
    "make",
    [
        head,
        lambda: changed(chest().hu + 1024),
        lambda: changed(np.where(chest().hu < -400, -960, 30)),
        lambda: changed(np.full_like(chest().hu, -1000)),
    ],
    ids=["head", "MR", "bowel gas", "empty"],
)
def test_a_volume_without_lungs_is_refused(make):
    with pytest.raises(NoLungsError, match="no lungs found"):
        find_lungs(make())


@pytest.mark.parametrize(
    ("make", "reasons"),
    [
        (chest, []),
        (lambda: some_slices(np.r_[:40, 44:96]), ["slices are missing between z = -22.5 and -10.0 mm"]),
        (lambda: some_slices(np.s_[30:]), ["partial coverage: the lungs run past the bottom of the scan"]),
        (lambda: some_slices(np.s_[1::2]), ["thick slices (5 mm) can hide small nodules"]),
        (
            lambda: changed(np.where((places_mm()[..., 0] < 0) & (chest().hu > -960), 30, chest().hu)),
            ["only the left lung was found"],
        ),
        (
            lambda: changed(np.where((places_mm()[..., :2] < (0, 20)).all(-1) & (chest().hu > -960), 30, chest().hu)),
            ["much of the right lung is missing or holds no air, and was not examined"],
        ),
    ],
)
def test_each_shortcoming_is_named(make, reasons):
    volume = make()
    assert shortcomings(volume, find_lungs(volume)) == reasons
