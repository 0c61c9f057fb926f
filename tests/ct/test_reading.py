import gzip
import shutil
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import replace

import imagecodecs
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames

from models.errors import UserError
from realtime import storage
from realtime.ct.reading.studies import find_studies, holds_scans
from realtime.ct.volume import AIR_HU
from realtime.dicom import decoders
from tests.ct.files import dicom_slices, enhanced, flipped, noise, save_dicom, write_dicom, write_volume
from tests.realtime.dicom_files import compress
from tests.support import ROOT, SHARED, needs_real_data

VOLUME = noise()
TILTED = replace(VOLUME, steps_mm=np.array([[0.7, 0, 0], [0, 0.8, -0.3]]))
SUFFIXES = [".nii", ".nii.gz", ".mhd", ".mha", ".nrrd", ".nhdr"]
JPEGS = [uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless]


@pytest.fixture(autouse=True)
def nothing_is_printed(capfd, monkeypatch):
    monkeypatch.setattr(decoders, "MAX_DECODERS", 2)
    yield
    assert capfd.readouterr() == ("", "")


def read(path):
    (study,) = find_studies(path)
    return study.series[0].read()


def assert_same(found, expected=VOLUME):
    found = found.axial()
    assert (found.fault, found.hu.dtype) == (None, np.int16)
    np.testing.assert_array_equal(found.hu, expected.hu)
    np.testing.assert_allclose(found.origins_mm, expected.origins_mm, atol=1e-3)
    np.testing.assert_allclose(found.steps_mm, expected.steps_mm, atol=1e-5)


def assert_refused(path, words):
    with pytest.raises(UserError, match=words) as refusal:
        read(path)
    assert "\n" not in str(refusal.value)


def zipped(folder, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, file.relative_to(folder))
    return path


def cut(path, kept_bytes):
    path.write_bytes(path.read_bytes()[:kept_bytes])


def frame_of(dataset):
    return next(generate_frames(dataset.PixelData, number_of_frames=1))


def nifti(path, stored, affine=None, **fields):
    image = nibabel.Nifti1Image(stored, affine)
    for name, value in fields.items():
        image.header[name] = value
    image.to_filename(path)
    return path


@pytest.mark.parametrize("suffix", ["", *SUFFIXES])
def test_every_format_gives_the_same_scan_however_it_is_flipped(tmp_path, suffix):
    for axes in [(), (0,), (1, 2), (0, 1, 2)]:
        path = tmp_path / f"Zoë's scans {len(axes)}" / f"肺 1{suffix}"
        assert_same(read((write_volume if suffix else write_dicom)(flipped(VOLUME, axes), path)))


@pytest.mark.parametrize("suffix", ["", ".mha", ".nrrd"])
def test_a_tilted_gantry_keeps_its_shear(tmp_path, suffix):
    assert_same(read((write_volume if suffix else write_dicom)(TILTED, tmp_path / f"scan{suffix}")), TILTED)


def test_slices_go_by_position_with_copies_dropped_and_gaps_kept(tmp_path):
    slices = dicom_slices(noise(6), InstanceNumber=lambda index: index * 5 % 6)
    save_dicom([slices[index] for index in (5, 0, 2, 1, 0)], tmp_path)
    kept = [0, 1, 2, 5]
    assert_same(read(tmp_path), replace(VOLUME, hu=noise(6).hu[kept], origins_mm=noise(6).origins_mm[kept]))


@pytest.mark.parametrize("pack", [list, lambda slices: [enhanced(slices)]], ids=["classic", "enhanced"])
def test_each_slice_has_its_own_rescale(tmp_path, pack):
    slopes, intercepts = [1, 0.25, 100, 1], [-1024, 0.1, 0, -3000]
    slices = dicom_slices(VOLUME, RescaleSlope=slopes.__getitem__, RescaleIntercept=intercepts.__getitem__)
    hu = (VOLUME.hu + 1024.0) * np.reshape(slopes, (4, 1, 1)) + np.reshape(intercepts, (4, 1, 1))
    assert_same(read(save_dicom(pack(slices[::-1]), tmp_path)), replace(VOLUME, hu=hu.round().clip(AIR_HU, 32767)))


def test_padding_is_air(tmp_path):
    slices = dicom_slices(VOLUME)
    for dataset in slices:
        dataset.add_new("PixelPaddingValue", "SS", 2024)
        dataset.add_new("PixelPaddingRangeLimit", "SS", 2524)
    expected = np.where((VOLUME.hu >= 1000) & (VOLUME.hu <= 1500), AIR_HU, VOLUME.hu)
    assert_same(read(save_dicom(slices, tmp_path)), replace(VOLUME, hu=expected))


@pytest.mark.parametrize("syntax", [*JPEGS, uid.RLELossless, uid.ImplicitVRLittleEndian, uid.ExplicitVRBigEndian])
def test_transfer_syntaxes(tmp_path, syntax):
    assert_same(read(compress(write_dicom(VOLUME, tmp_path), syntax)))


def as_jpeg_ls(stored, **overrides):
    (dataset,) = dicom_slices(noise(1), RescaleIntercept=0, **overrides)
    dataset.PixelData = encapsulate([imagecodecs.jpegls_encode(stored, bitspersample=12)])
    dataset.file_meta.TransferSyntaxUID = uid.JPEGLSLossless
    return dataset


def test_jpeg_ls_of_twelve_signed_bits(tmp_path):
    dataset = as_jpeg_ls(noise(1).hu[0].view(np.uint16) & 0xFFF, BitsStored=12, HighBit=11)
    np.testing.assert_array_equal(read(save_dicom([dataset], tmp_path)).hu, noise(1).hu)


def test_a_jpeg_ls_frame_of_another_size_than_its_header_says(tmp_path):
    assert_refused(save_dicom([as_jpeg_ls(np.zeros((40, 32), np.uint16))], tmp_path), "damaged")


def test_a_compressed_multi_frame_file(tmp_path):
    whole = enhanced(dicom_slices(flipped(VOLUME, [0])))
    whole.compress(uid.RLELossless)
    assert_same(read(save_dicom([whole], tmp_path)))


def test_files_without_suffix_or_preamble(tmp_path):
    for index, dataset in enumerate(dicom_slices(VOLUME)):
        del dataset.file_meta
        dataset.save_as(tmp_path / f"I{index}", implicit_vr=True)
    assert_same(read(tmp_path))


def test_an_unsupported_compression_is_named(tmp_path):
    (dataset,) = dicom_slices(noise(1), PixelData=encapsulate([b"\xff\xd9"]))
    dataset.file_meta.TransferSyntaxUID = uid.MPEG2MPML
    assert_refused(save_dicom([dataset], tmp_path), "MPEG2.*export it uncompressed")


@pytest.mark.parametrize("kept_bytes", [0, 140, 400, 600, 800, -2])
def test_a_cut_off_slice_is_named(tmp_path, kept_bytes):
    cut(write_dicom(VOLUME, tmp_path) / "0003.dcm", kept_bytes)
    assert_refused(tmp_path, "0003.dcm: it is cut off")


def test_a_cut_off_multi_frame_file(tmp_path):
    cut(save_dicom([enhanced(dicom_slices(VOLUME))], tmp_path) / "0000.dcm", -100)
    assert_refused(tmp_path, "cut off")


@pytest.mark.parametrize("syntax", JPEGS)
@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"], ids=["open", "closed"])
def test_half_a_frame_is_never_filled_in(tmp_path, syntax, ending):
    path = compress(write_dicom(noise(1), tmp_path), syntax) / "0000.dcm"
    dataset = pydicom.dcmread(path)
    dataset.PixelData = encapsulate([frame_of(dataset)[:1000] + ending])
    dataset.save_as(path)
    assert_refused(tmp_path, "0000.dcm: it is cut off")


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"ImagePositionPatient": None}, "positions"),
        ({"ImageOrientationPatient": None}, "orientation and pixel spacing"),
        ({"ImageOrientationPatient": [1, 0, 0, 1, 0, 0]}, "orientation and pixel spacing"),
        ({"PixelSpacing": [0, 0]}, "orientation and pixel spacing"),
        ({"ImageOrientationPatient": lambda index: [1, 0, 0, 0, int(index < 3), int(index == 3)]}, "differ"),
        ({"Rows": lambda index: 32 if index < 3 else 16}, "differ"),
        ({"ImagePositionPatient": lambda index: [0, 0, index % 3]}, "multi-phase"),
    ],
)
def test_faulty_geometry_still_gives_voxels(tmp_path, overrides, words):
    volume = read(write_dicom(VOLUME, tmp_path, **overrides)).axial()
    assert words in volume.fault
    np.testing.assert_array_equal(volume.hu[:3], VOLUME.hu[:3])
    assert volume.spacing_mm > 0


def test_a_patient_as_an_archive_delivers_one(tmp_path):
    patient, study = tmp_path / "patient", uid.generate_uid()
    coronal = {"ImageOrientationPatient": [1, 0, 0, 0, 0, -1], "ImagePositionPatient": lambda index: [0, index, 0]}
    for number, (slices, spacing_mm, overrides) in enumerate(
        [
            (2, 0.5, {}),  # bolus tracking
            (10, 1, coronal),
            (10, 1, {"ImageType": ["DERIVED", "SECONDARY", "AXIAL"]}),
            (10, 10, {"SliceThickness": 1}),
            (10, 5, {}),
            (10, 1.25, {}),
            (11, 1.25, {}),
            (1, 1, {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}),
            (1, 1, {"SOPClassUID": uid.SecondaryCaptureImageStorage, "ImagePositionPatient": None}),
            (1, 1, {"SOPClassUID": uid.SegmentationStorage, "Modality": "SEG"}),
            (1, 1, {"SOPClassUID": uid.XRayRadiationDoseSRStorage, "Modality": "SR", "PixelData": None}),
        ]
    ):
        volume = noise(slices, spacing_mm=spacing_mm)
        write_dicom(volume, patient / "DICOM" / str(number), StudyInstanceUID=study, SeriesNumber=number, **overrides)
    for path in list(patient.rglob("*.dcm")):
        path.rename(path.with_suffix(""))
    (patient / "__MACOSX").mkdir()
    for junk in ("DICOMDIR", "LICENSE", "._0000.dcm", "__MACOSX/0000.dcm"):
        (patient / junk).write_text("junk")

    for path in (patient, patient / "DICOMDIR", zipped(patient, tmp_path / "patient.zip")):
        (found,) = find_studies(path)
        assert found.name == "DICOM"
        assert [series.label.split()[1] for series in found.series] == list("6543210")
        assert (found.series[0].label, found.series[0].patient_id) == ("series 6 (1.25 mm, 11 slices)", "P123")
        assert_same(found.series[0].read(), noise(11, spacing_mm=1.25))


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"SOPClassUID": uid.MRImageStorage, "Modality": "MR"}, "no lungs found: it holds MR"),
        ({"SOPClassUID": uid.UltrasoundImageStorage, "Modality": "US"}, "it holds ultrasound, not CT"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "only scouts"),
    ],
)
def test_what_is_no_ct_scan_is_refused_but_not_damaged(tmp_path, overrides, words):
    (study,) = find_studies(write_dicom(VOLUME, tmp_path, **overrides))
    assert (study.series, study.damaged) == ((), False)
    assert words in study.refusal


def test_every_patient_of_a_cohort_is_listed_and_no_file_is_left(tmp_path, monkeypatch):
    cohort, scratch = tmp_path / "cohort", tmp_path / "scratch"
    write_dicom(VOLUME, cohort / "a")
    shutil.copy(write_dicom(noise(1), tmp_path / "other") / "0000.dcm", cohort / "a" / "other.dcm")
    zipped(write_dicom(VOLUME, tmp_path / "b"), cohort / "b.zip")
    (cohort / "c.zip").write_bytes((cohort / "b.zip").read_bytes()[:-30])
    cut(write_dicom(noise(1), cohort / "d") / "0000.dcm", 150)
    write_volume(VOLUME, cohort / "subset0" / "1.3.6.mhd")
    write_volume(VOLUME, cohort / "subset0" / "1.3.7.mhd").with_suffix(".raw").unlink()
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    for path in (cohort, zipped(cohort, tmp_path / "cohort.zip")):
        studies = {study.name: study for study in find_studies(path)}
        assert list(studies) == ["a", "a (2)", "b.zip", "c.zip", "d", "subset0/1.3.6.mhd", "subset0/1.3.7.mhd"]
        assert [name for name, study in studies.items() if study.damaged] == ["c.zip", "d"]
        for name in ("a", "b.zip", "subset0/1.3.6.mhd"):
            assert_same(studies[name].series[0].read())
        assert studies["subset0/1.3.6.mhd"].series[0].uid == "1.3.6"
        with pytest.raises(UserError, match=r"1\.3\.7\.raw, which is missing"):
            studies["subset0/1.3.7.mhd"].series[0].read()
    assert find_studies(scratch) == list(scratch.iterdir()) == []


def test_a_member_named_outside_its_zip_is_read_without_being_written_there(tmp_path, monkeypatch):
    scan, scratch = write_volume(VOLUME, tmp_path / "original.mha"), tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with zipfile.ZipFile(tmp_path / "scan.zip", "w") as archive:
        archive.writestr("../../scan.mha", scan.read_bytes())
    assert_same(read(tmp_path / "scan.zip"))
    assert find_studies(tmp_path / "scan.zip")[0].name == "scan.mha"
    assert {path.name for path in tmp_path.rglob("*")} == {"original.mha", "scratch", "scan.zip"}


def test_limits_are_refused_from_headers(tmp_path, monkeypatch):
    assert_refused(write_dicom(noise(1), tmp_path / "long", NumberOfFrames=10**9), "limit is 5000")
    assert_refused(write_dicom(VOLUME, tmp_path / "wide", Rows=65000, Columns=65000), "5000 pixels a side")
    (tmp_path / "long.mha").write_text(
        "NDims = 3\nDimSize = 9 9 5001\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    )
    assert_refused(tmp_path / "long.mha", "limit is 5000")
    header = nibabel.Nifti1Header()
    header.set_data_shape((4000, 4000, 300))
    (tmp_path / "wide.nii").write_bytes(header.binaryblock)
    assert_refused(tmp_path / "wide.nii", "voxels")
    monkeypatch.setattr(storage, "MAX_UNPACKED_GIB", 1e-6)
    (study,) = find_studies(zipped(tmp_path / "wide", tmp_path / "wide.zip"))
    assert study.damaged
    assert "unpacks to more than" in study.refusal


@pytest.mark.parametrize("suffix", ["", ".nii", ".mha"])
def test_a_caller_may_lower_the_limit_on_voxels(tmp_path, suffix):
    (study,) = find_studies((write_volume if suffix else write_dicom)(VOLUME, tmp_path / f"scan{suffix}"))
    assert_same(study.series[0].read(VOLUME.hu.size))
    with pytest.raises(UserError, match="40×32×4 voxels, and the limit is 5,119"):
        study.series[0].read(VOLUME.hu.size - 1)


def test_nifti_is_ras_and_may_be_scaled_sheared_and_four_dimensional(tmp_path):
    affine = np.array([[-0.7, 0, 0, 20], [0, -0.8, 0, 30], [0, -0.3, 2.5, 100], [0, 0, 0, 1]])
    stored = ((VOLUME.hu.T + 1024) * 2).astype(np.uint16)[..., None]
    assert_same(read(nifti(tmp_path / "scan.nii", stored, affine, scl_slope=0.5, scl_inter=-1024)), TILTED)


def test_nifti_with_only_a_qform(tmp_path):
    image = nibabel.load(write_volume(flipped(VOLUME, [1]), tmp_path / "both.nii"))
    image.header.set_sform(np.eye(4), code=0)
    nibabel.Nifti2Image(np.asarray(image.dataobj), None, image.header).to_filename(tmp_path / "scan.nii")
    assert_same(read(tmp_path / "scan.nii"))


def test_a_volume_file_without_orientation_is_a_fault(tmp_path):
    header = b"NRRD0004\ntype: short\ndimension: 3\nsizes: 40 32 4\nendian: little\nencoding: raw\n\n"
    (tmp_path / "scan.nrrd").write_bytes(header + VOLUME.hu.tobytes())
    for path in (tmp_path / "scan.nrrd", nifti(tmp_path / "scan.nii", VOLUME.hu.T)):
        volume = read(path)
        assert "no orientation" in volume.fault
        np.testing.assert_array_equal(volume.hu, VOLUME.hu)


@pytest.mark.parametrize("suffix", [".nii", ".mha"])
def test_values_beyond_sixteen_bits_are_rounded_and_limited(tmp_path, suffix):
    stored = np.resize([np.nan, -np.inf, np.inf, 1e300, -3024, 40.6, -40.6, 0], VOLUME.hu.shape)
    volume = read(write_volume(replace(VOLUME, hu=stored), tmp_path / f"float{suffix}", np.float64))
    assert volume.hu[0, 0, :8].tolist() == [AIR_HU, AIR_HU, 32767, 32767, AIR_HU, 41, -41, 0]
    stored = np.resize([65535, 7], VOLUME.hu.shape)
    volume = read(write_volume(replace(VOLUME, hu=stored), tmp_path / f"unsigned{suffix}", np.uint16))
    assert volume.hu[0, 0, :2].tolist() == [32767, 7]


@pytest.mark.parametrize("suffix", [".nii", ".mha", ".nrrd"])
def test_only_one_scalar_volume_is_read(tmp_path, suffix):
    def written(shape, vector=False):
        sitk.WriteImage(sitk.GetImageFromArray(np.zeros(shape, np.uint8), vector), tmp_path / f"scan{suffix}")
        return tmp_path / f"scan{suffix}"

    assert read(written((1, 4, 5, 6))).hu.shape == (4, 5, 6)
    assert_refused(written((2, 4, 5, 6)), "holds 2 volumes")
    assert_refused(written((4, 5, 6, 3), vector=True), "vectors")
    assert_refused(written((5, 6)), "not a 3-D volume")


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_cut_off_volume_file(tmp_path, suffix, compressed):
    path = tmp_path / f"scan{suffix}"
    sitk.WriteImage(sitk.GetImageFromArray(VOLUME.hu), path, compressed)
    voxels = max(tmp_path.iterdir(), key=lambda file: file.stat().st_size)
    for kept_bytes in (-100, 100, 0):
        cut(voxels, kept_bytes)
        assert_refused(path, "cut off")


def test_impossible_headers(tmp_path):
    path = write_volume(VOLUME, tmp_path / "scan.mha")
    path.write_bytes(path.read_bytes().replace(b"NDims = 3", b"NDims = -3"))
    assert_refused(path, "damaged")
    flat = nifti(tmp_path / "scan.nii", VOLUME.hu.T, sform_code=1, srow_x=[1, 0, 0, 0], srow_y=[0, 1, 0, 0])
    assert "impossible" in read(flat).axial().fault


def test_a_nifti_that_fails_its_checksum(tmp_path):
    packed = bytearray(gzip.compress(write_volume(VOLUME, tmp_path / "good.nii").read_bytes(), compresslevel=0))
    packed[5000] ^= 1
    (tmp_path / "scan.nii.gz").write_bytes(packed)
    assert_refused(tmp_path / "scan.nii.gz", "damaged")


def test_names_that_itk_cannot_take(tmp_path):
    path = write_volume(VOLUME, tmp_path / "scans" / "scan.mhd")
    assert_same(read(path.rename(path.with_suffix(".MHD"))))
    assert_same(read(path.parent.rename(tmp_path / "caf\udce9")))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a/b/IM1"], True),
        (["subset0/1.mhd"], True),
        (["patient.zip"], True),
        (["1.png", "2.png", "scan.nii.gz"], True),
        (["1.png", "2.png", "DICOM/IM1"], True),
        (["logo.png", "a/IM1"], True),
        (["1.png", "2.png", "originals/IM1", "backup.zip"], False),
        (["train/1.png", "LICENSE", "clip.mp4", "._1.dcm"], False),
    ],
)
def test_which_folders_hold_scans(tmp_path, names, expected):
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(bytes(128) + (b"DICM" if name.endswith("IM1") else b""))
    assert holds_scans(tmp_path) == expected


def test_a_folder_named_dl_where_it_runs_does_not_break_gdcm(tmp_path):
    (tmp_path / "dl").mkdir()
    script = f"import sys; sys.path.append({str(ROOT)!r}); import realtime.dicom.dataset, dl"
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)


def test_no_slow_library_is_imported_to_look(tmp_path):
    write_dicom(VOLUME, tmp_path / "dicom")
    write_volume(VOLUME, tmp_path / "scan.mha")
    script = f"""
import pathlib, sys
from realtime.ct.reading.studies import find_studies, holds_scans
folder = pathlib.Path({str(tmp_path)!r})
assert holds_scans(folder / "dicom") and find_studies(folder / "scan.mha")
assert not {{"pydicom", "SimpleITK", "nibabel"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)


@needs_real_data
def test_one_real_slice_in_four_encodings_is_one_slice():
    classic, multi_frame = (study.series[0].read() for study in find_studies(SHARED / "data/dicom/ct"))
    assert (classic.hu.shape, classic.hu.min(), classic.hu.max(), classic.fault) == ((1, 512, 512), -1024, 1378, None)
    assert (multi_frame.hu.shape, multi_frame.spacing_mm, multi_frame.fault) == ((2, 512, 512), 10, None)


@needs_real_data
def test_a_real_scan_agrees_with_itk():
    folder = SHARED / "data/lidc-scans/train/LIDC-IDRI-0006"
    volume, files = read(folder), sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))
    assert (len(volume.hu), volume.spacing_mm, volume.fault) == (133, 2.5, None)
    for index in (0, 67, 132):
        image = sitk.ReadImage(files[index])
        np.testing.assert_array_equal(volume.hu[index], sitk.GetArrayFromImage(image)[0])
        np.testing.assert_allclose(
            volume.to_world([100, 200, index]), image.TransformIndexToPhysicalPoint([100, 200, 0])
        )
