"""Writes a volume in each format that is read."""

import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from realtime.ct.volume import Volume

INTERCEPT = -1024


def noise(slices=4, seed=0, spacing_mm=2.5):
    """A tiny volume in which no two axes, and no two slices, are alike."""
    hu = np.random.default_rng(seed).integers(-1024, 2000, (slices, 32, 40), np.int16)
    origins_mm = np.array([-20.0, -30, 100]) + np.arange(slices)[:, None] * [0, 0, spacing_mm]
    return Volume(hu, origins_mm, np.array([[0.7, 0, 0], [0, 0.9, 0]]))


def flipped(volume, axes):
    """The same patient, stored backwards along these axes of `volume.hu`: 0 slices, 1 rows, 2 columns."""
    origins_mm, steps_mm = volume.origins_mm, volume.steps_mm.copy()
    for axis in axes:
        if axis == 0:
            origins_mm = origins_mm[::-1]
        else:
            origins_mm = origins_mm + (volume.hu.shape[axis] - 1) * steps_mm[2 - axis]
            steps_mm[2 - axis] *= -1
    return Volume(np.flip(volume.hu, tuple(axes)), origins_mm, steps_mm, volume.thickness_mm)


def dicom_slices(volume, **overrides):
    """A new study and series, unless `overrides` name them.

    An override is a DICOM keyword's value, None to leave it out, or a function of the slice's index.
    """
    series = {
        "SOPClassUID": uid.CTImageStorage,
        "StudyInstanceUID": uid.generate_uid(),
        "SeriesInstanceUID": uid.generate_uid(),
        "FrameOfReferenceUID": uid.generate_uid(),
        "Modality": "CT",
        "ImageType": ["ORIGINAL", "PRIMARY", "AXIAL"],
        "PatientName": "DOE^JANE",
        "PatientID": "P123",
        "SeriesDescription": "Chest of Jane Doe",
        "SeriesNumber": 3,
        "SliceThickness": round(volume.thickness_mm or volume.spacing_mm, 6),
        "PixelSpacing": _decimals(volume.pixel_mm[::-1]),
        "ImageOrientationPatient": _decimals(volume.steps_mm / np.array(volume.pixel_mm)[:, None]),
        "RescaleSlope": 1,
        "RescaleIntercept": INTERCEPT,
    }
    datasets = []
    for index, (hu, origin_mm) in enumerate(zip(volume.hu, volume.origins_mm, strict=True)):
        dataset = Dataset()
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        dataset.set_pixel_data(np.ascontiguousarray(hu - INTERCEPT, np.int16), "MONOCHROME2", 16)
        own = {"InstanceNumber": index + 1, "ImagePositionPatient": _decimals(origin_mm)}
        for keyword, override in (series | own | overrides).items():
            if (value := override(index) if callable(override) else override) is not None:
                setattr(dataset, keyword, value)
        datasets.append(dataset)
    return datasets


def enhanced(datasets):
    """The slices as one multi-frame file."""
    groups = {
        "PlanePositionSequence": ["ImagePositionPatient"],
        "PixelValueTransformationSequence": ["RescaleSlope", "RescaleIntercept"],
    }
    shared = {"PlaneOrientationSequence": ["ImageOrientationPatient"], "PixelMeasuresSequence": ["PixelSpacing"]}

    def moved(dataset, sequences):
        group = Dataset()
        for sequence, keywords in sequences.items():
            item = Dataset()
            for keyword in keywords:
                item.add(dataset[keyword])
                delattr(dataset, keyword)
            setattr(group, sequence, [item])
        return group

    whole = datasets[0]
    whole.PerFrameFunctionalGroupsSequence = [moved(dataset, groups) for dataset in datasets]
    whole.SharedFunctionalGroupsSequence = [moved(whole, shared)]
    whole.PixelData = b"".join(dataset.PixelData for dataset in datasets)
    whole.SOPClassUID, whole.NumberOfFrames = uid.EnhancedCTImageStorage, len(datasets)
    return whole


def save_dicom(datasets, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for index, dataset in enumerate(datasets):
        dataset.save_as(folder / f"{index:04}.dcm", enforce_file_format=True)
    return folder


def write_dicom(volume, folder, **overrides):
    """As 0000.dcm, 0001.dcm and so on. See `dicom_slices` for the overrides."""
    return save_dicom(dicom_slices(volume, **overrides), folder)


def write_volume(volume, path, dtype=np.int16):
    """In the format that the suffix names. The slices must be evenly spaced."""
    import SimpleITK as sitk

    across_mm = volume.origins_mm[1] - volume.origins_mm[0] if len(volume.hu) > 1 else volume.normal
    steps_mm = np.vstack([volume.steps_mm, across_mm])
    spacing_mm = np.linalg.norm(steps_mm, axis=1)
    image = sitk.GetImageFromArray(volume.hu.astype(dtype))
    image.SetOrigin(volume.origins_mm[0].tolist())
    image.SetSpacing(spacing_mm.tolist())
    image.SetDirection((steps_mm.T / spacing_mm).ravel().tolist())
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, path)
    return path


def _decimals(numbers):
    return np.round(numbers, 8).ravel().tolist()
