"""Masks of the simulated chest."""

import dataclasses
import functools

import highdicom
import numpy as np
import pytest
import SimpleITK as sitk
from pydicom.sr.coding import Code

from models.boxes import box_centres, box_sizes
from models.ct_processing import at_one_millimetre
from models.errors import UserError
from realtime.ct.reading.studies import find_studies
from realtime.ct.scan import open_scan
from tests.ct.chest import NODULES, chest, some_slices
from tests.ct.files import dicom_slices, flipped, save_dicom, write_volume
from tests.importers.datasets import Imported, write

CENTRE_MM, DIAMETER_MM, _ = NODULES[0]


@functools.cache
def scan():
    """The slices around the first nodule."""
    middle = round(chest().to_voxels(CENTRE_MM)[2])
    return some_slices(slice(middle - 6, middle + 7))


@functools.cache
def mask():
    points_mm = scan().to_world(np.stack(np.indices(scan().hu.shape)[::-1], -1))
    inside = np.linalg.norm(points_mm - CENTRE_MM, axis=-1) < DIAMETER_MM / 2
    return dataclasses.replace(scan(), hu=inside.astype(np.int16))


def taught(result, name="nodule"):
    """The one taught box, which must be on the nodule."""
    ((image, box),) = [(image, box) for image in result.images.values() for box in image.boxes[~image.ignored]]
    x, y = box_centres(box).astype(int)
    assert image.read()[y - 1 : y + 2, x - 1 : x + 2].min() > 100
    assert np.allclose(box_sizes(box), DIAMETER_MM, atol=1.5)
    assert (image.names, image.pixel_mm) == ([name], 1)
    return image


def test_slices_are_those_of_a_sweep_however_scan_and_mask_are_stored(root):
    write_volume(flipped(scan(), (0, 2)), path := root / "imagesTr" / "lung_001_0000.nii.gz")
    write_volume(flipped(mask(), (1,)), root / "labelsTr" / "lung_001.nii.gz", np.float32)
    result = Imported("masks", root, negatives=13)
    swept = open_scan(find_studies(path)[0], "")
    for index in range(13):
        expected = at_one_millimetre(swept.area.crop(swept.frame(index).examined), swept.volume.pixel_mm)
        assert np.array_equal(result.images[f"imagesTr/{path.name}-{index:04}.png"].read(), expected)
    kinds = [[label[0] for label in labels] for _, labels in sorted(result.labels.items())]
    assert (kinds[0], kinds[6], kinds[-1]) == ([], ["nodule"], [])
    assert ["ignored"] in kinds
    assert all(kinds[index] for index in np.flatnonzero(mask().hu.any((1, 2))))
    taught(Imported("masks", root, negatives=0))


def test_a_slicer_segmentation_is_cropped_layered_and_named(root):
    save_dicom(dicom_slices(scan(), PatientID="P7"), root / "case" / "study" / "series")
    nodule = sitk.ReadImage(write_volume(mask(), root.parent / "whole.nrrd", np.uint8))[20:-20, 20:-20, 2:-2]
    layers = sitk.Compose(nodule * 0 + 1, nodule)
    for number, name in enumerate(("Lung", "Solid")):
        for key, value in {"Name": name, "Layer": number, "LabelValue": 1}.items():
            layers.SetMetaData(f"Segment{number}_{key}", str(value))
    sitk.WriteImage(layers, root / "case" / "Segmentation.seg.nrrd")
    with pytest.raises(UserError, match="if it is an organ"):
        Imported("masks", root)
    result = Imported("masks", root, classes=["lung=background"], negatives=0)
    assert taught(result, "solid").group == "P7"
    assert not result.skipped


def test_dicom_seg_finds_its_series_by_uid(root):
    tags = dict.fromkeys(("PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID"), "")
    slices = dicom_slices(scan(), **tags, StudyDate="20200101", StudyTime="120000", SliceThickness=2.5)
    save_dicom(slices, root / "a")
    save_dicom(dicom_slices(some_slices(slice(3))), root / "b")
    kind = Code("27925004", "SCT", "Nodule")
    segment = highdicom.seg.SegmentDescription(1, "Solid", kind, kind, "MANUAL")
    uids = highdicom.UID(), 2, highdicom.UID(), 1
    segmentation = highdicom.seg.Segmentation(slices, mask().hu > 0, "BINARY", [segment], *uids, *"mmvd")
    segmentation.save_as(root / "1-1.dcm")
    result = Imported("masks", root, negatives=0)
    taught(result, "solid")
    assert list(result.skipped) == ["b"]


def test_a_picture_can_be_the_mask_of_one_slice(root):
    save_dicom(dicom_slices(flipped(scan(), (1,)))[5:8], root / "images")
    result = Imported("masks", write(root, {"masks/0001.png": flipped(mask(), (1,)).hu[6] > 0}))
    taught(result)
    assert sorted(result.skipped) == ["images/0000.dcm", "images/0002.dcm"]


def test_a_mask_that_lost_its_place_is_refused(root):
    write_volume(scan(), root / "a.nii")
    sitk.WriteImage(sitk.GetImageFromArray(mask().hu), root / "a_mask.nii")
    with pytest.raises(UserError, match="does not lie on it"):
        Imported("masks", root)


def test_scans_of_one_name_stay_apart_and_a_copy_is_found(root):
    for case in ("p1", "p2"):
        write_volume(scan(), root / case / "ct.mha")
        write_volume(mask(), root / case / "mask.mhd")
    result = Imported("masks", root, negatives=0)
    assert len({image.seriesuid for image in result.images.values()}) == 2
    assert [row["file"] for row in result.table("duplicates.csv")] == ["p1/ct.mha", "p2/ct.mha"]
    assert not result.skipped
