"""World coordinates hold for any scanner geometry. The examples are seeded."""

import nibabel
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.transform import Rotation

from realtime.ct.reading.studies import find_studies
from realtime.ct.volume import Volume
from tests.ct.files import write_dicom, write_volume

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=50)
POSES = Rotation.create_group("O").as_matrix()  # axial, coronal and sagittal; prone, on a side, feet first


def triples(low, high):
    return st.tuples(*[st.floats(low, high)] * 3).map(np.array)


@st.composite
def volumes(draw, gaps=False):
    """Turned up to 20 degrees from any pose, in either order, with a tilted gantry. No two voxels are alike."""
    shape = draw(st.tuples(*[st.integers(2, 5)] * 3))
    axes = Rotation.from_rotvec(draw(triples(-0.2, 0.2))).as_matrix() @ POSES[draw(st.integers(0, 23))].T
    steps_mm = axes * draw(triples(0.3, 5))[:, None]
    across_mm = draw(st.sampled_from([-1, 1])) * steps_mm[2]
    across_mm += draw(st.floats(-0.3, 0.3)) * np.linalg.norm(across_mm) * axes[1]
    places = np.cumsum(draw(st.lists(st.integers(1, 4 if gaps else 1), min_size=shape[0], max_size=shape[0])))
    hu = np.arange(np.prod(shape), dtype=np.int16).reshape(shape)
    return Volume(hu, draw(triples(-2000, 2000)) + places[:, None] * across_mm, steps_mm[:2])


def places_by_value(volume):
    """Where each voxel lies in the patient, in the order of their values."""
    voxels = np.indices(volume.hu.shape).reshape(3, -1).T[:, ::-1]
    return volume.to_world(voxels)[np.argsort(volume.hu, None)]


@seeded
@given(volumes(gaps=True), triples(0, 1))
def test_world_and_voxels_are_inverses(volume, shares):
    voxel = shares * (np.array(volume.hu.shape[::-1]) - 1)
    np.testing.assert_allclose(volume.to_voxels(volume.to_world(voxel)), voxel, atol=1e-6)


@seeded
@given(volumes())
def test_the_axial_view_moves_no_voxel_and_runs_left_back_and_up(volume):
    axial = volume.axial()
    np.testing.assert_allclose(places_by_value(axial), places_by_value(volume), atol=1e-6)
    assert (np.diag([*axial.steps_mm, axial.normal]) > 0).all()
    assert axial.fault is None


@seeded
@given(volumes(gaps=True), triples(-0.5, 1.5))
def test_sampling_is_linear_between_voxels_and_level_beyond_them(volume, shares):
    volume.hu[:] = volume.hu.astype(int) ** 2 % 97
    voxel = shares * (np.array(volume.hu.shape[::-1]) - 1)
    expected = ndimage.map_coordinates(volume.hu, voxel[::-1, None], float, order=1, mode="nearest")
    np.testing.assert_allclose(volume.sample(volume.to_world([voxel])), expected, atol=1e-3)


@pytest.mark.parametrize("suffix", ["", ".mha", ".nrrd"])
@settings(seeded, max_examples=15)
@given(data=st.data())
def test_a_file_keeps_every_voxels_place(tmp_path_factory, suffix, data):
    volume, path = data.draw(volumes(gaps=not suffix)), tmp_path_factory.mktemp("scan") / f"scan{suffix}"
    (study,) = find_studies((write_volume if suffix else write_dicom)(volume, path))
    np.testing.assert_allclose(places_by_value(study.series[0].read()), places_by_value(volume), atol=0.01)


@settings(seeded, max_examples=15)
@given(volume=volumes())
def test_so_does_nifti_whose_world_is_ras(tmp_path_factory, volume):
    affine, path = np.eye(4), tmp_path_factory.mktemp("scan") / "scan.nii"
    lps_mm = [*volume.steps_mm, volume.origins_mm[1] - volume.origins_mm[0], volume.origins_mm[0]]
    affine[:3] = (np.array(lps_mm) * (-1, -1, 1)).T
    nibabel.Nifti1Image(volume.hu.T, affine).to_filename(path)
    np.testing.assert_allclose(
        places_by_value(find_studies(path)[0].series[0].read()), places_by_value(volume), atol=0.01
    )
