"""Decodes JPEG-LS in this process: imagecodecs' CharLS frees the interpreter's lock, and raises on a damaged frame."""

from typing import Any

import numpy as np
from imagecodecs import jpegls_decode, jpegls_info
from pydicom.pixels import get_decoder
from pydicom.uid import ExplicitVRLittleEndian


def decode_jpeg_ls(data: bytes, options: dict[str, Any]) -> np.ndarray:
    """`options` are pydicom's. It then gives the samples their sign and colours, as if they had been stored plainly."""
    stream = jpegls_info(data)
    if stream["shape"][:2] != (options["rows"], options["columns"]):  # only the header's size has been checked
        raise ValueError("the frame's size is not the header's")
    samples = jpegls_decode(data)
    layout = {
        "pixel_keyword": "PixelData",
        "bits_allocated": 8 * samples.itemsize,
        "bits_stored": stream["bitspersample"],
        "planar_configuration": 0,
        "photometric_interpretation": options["photometric_interpretation"].removesuffix("_422"),  # decoded whole
    }
    return get_decoder(ExplicitVRLittleEndian).as_array(samples.data.cast("B"), **options | layout)[0]
