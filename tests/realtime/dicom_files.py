"""Writes ultrasound DICOM as scanners do. Every file carries `IDENTITY`."""

import io

import numpy as np
from PIL import Image
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate

from realtime.sources.choice import open_source

IDENTITY = {
    "PatientName": "QUIXOTE^DULCINEA",
    "PatientID": "MRN8675309",
    "PatientBirthDate": "19470613",
    "StudyDate": "20190824",
    "InstitutionName": "Toboso Infirmary",
    "StudyDescription": "Thyroid of Dulcinea Quixote",
    "StudyInstanceUID": "1.2.826.0.1.3680043.8.498.424242",
}
M_MODE, SPECTRAL, WAVEFORM = 2, 3, 4


def item(**values):
    """A dataset of these keywords, without those that are None."""
    dataset = Dataset()
    dataset.update({keyword: value for keyword, value in values.items() if value is not None})
    return dataset


def region(x0, y0, x1, y1, pixel_mm, **overrides):
    """2-D tissue. `x1` and `y1` are inclusive."""
    values = {
        "RegionSpatialFormat": 1,
        "RegionDataType": 1,
        "RegionLocationMinX0": x0,
        "RegionLocationMinY0": y0,
        "RegionLocationMaxX1": x1,
        "RegionLocationMaxY1": y1,
        "PhysicalUnitsXDirection": 3,
        "PhysicalUnitsYDirection": 3,
        "PhysicalDeltaX": pixel_mm / 10,
        "PhysicalDeltaY": pixel_mm / 10,
    }
    return item(**values | overrides)


def ultrasound(pictures, syntax=uid.ExplicitVRLittleEndian, encoded=None, **overrides):
    """A still or, of several grey or RGB `pictures`, a loop at 25 fps.

    `encoded` holds the frames in a compressed `syntax`. An override is a keyword's value, or None to leave it out.
    """
    pixels = np.asarray(pictures)
    is_loop, is_colour, bits = len(pixels) > 1, pixels.ndim == 4, 8 * pixels.itemsize
    values = IDENTITY | {
        "SOPClassUID": uid.UltrasoundMultiFrameImageStorage if is_loop else uid.UltrasoundImageStorage,
        "SOPInstanceUID": uid.generate_uid(),
        "SeriesInstanceUID": IDENTITY["StudyInstanceUID"] + ".1",
        "Modality": "US",
        "NumberOfFrames": len(pixels) if is_loop else None,
        "FrameTime": 40 if is_loop else None,
        "Rows": pixels.shape[1],
        "Columns": pixels.shape[2],
        "SamplesPerPixel": 3 if is_colour else 1,
        "PhotometricInterpretation": "RGB" if is_colour else "MONOCHROME2",
        "PlanarConfiguration": 0 if is_colour else None,
        "BitsAllocated": bits,
        "BitsStored": bits,
        "HighBit": (overrides.get("BitsStored") or bits) - 1,
        "PixelRepresentation": int(pixels.dtype.kind == "i"),
        "PixelData": encapsulate(encoded, has_bot=False) if encoded else pixels.tobytes(),
    }
    dataset = item(**values | overrides)
    if "PixelData" in dataset:
        dataset["PixelData"].VR = "OB" if encoded or bits == 8 else "OW"
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def jpeg(picture, **options):
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", **{"quality": 95} | options)
    return file.getvalue()


def jpeg_loop(pictures, **overrides):
    """Baseline JPEG, the commonest kind."""
    encoded = [jpeg(picture, subsampling="4:2:2") for picture in pictures]
    colour = {"PhotometricInterpretation": "YBR_FULL_422"} if pictures[0].ndim == 3 else {}
    return ultrasound(pictures, uid.JPEGBaseline8Bit, encoded, **colour | overrides)


def save(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_ultrasound(path, pictures, **overrides):
    return save(ultrasound(pictures, **overrides), path)


def compress(folder, syntax):
    """Each file of the folder, in place, by GDCM."""
    import gdcm

    for path in folder.iterdir():
        reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
        reader.SetFileName(str(path))
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.GetTSType(str.__str__(syntax))))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        writer.SetFileName(str(path))
        assert writer.Write()
    return folder


def greys(count, shape=(24, 32)):
    """Flat pictures, each 10 brighter than the last."""
    return [np.full(shape, 10 * (index + 1) % 250, np.uint8) for index in range(count)]


def frames_of(path):
    return list(open_source(path).frames())
