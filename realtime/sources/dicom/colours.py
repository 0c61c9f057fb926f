"""Stored values as the grey or BGR that a viewer shows."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from pydicom.dataset import Dataset
from pydicom.pixels import apply_color_lut

from models.boxes import Pixels
from realtime.dicom.dataset import number, numbers
from realtime.sources.pictures import to_eight_bits

GREYS, PALETTE = ("MONOCHROME1", "MONOCHROME2"), "PALETTE COLOR"
RGB, LUMA_CHROMA, JPEG_2000_TRANSFORMS = "RGB", ("YBR_FULL", "YBR_FULL_422"), ("YBR_RCT", "YBR_ICT")


def samples_to_bgr(samples: np.ndarray, bits: int, luma_chroma: bool) -> Pixels:
    """`samples` [H, W, 3] are RGB or YCbCr."""
    if samples.dtype != np.uint8:
        samples = (samples >> max(0, bits - 8)).astype(np.uint8)
    if not luma_chroma:
        return np.asarray(cv2.cvtColor(samples, cv2.COLOR_RGB2BGR))
    luma, blue, red = cv2.split(samples)
    return np.asarray(cv2.cvtColor(cv2.merge((luma, red, blue)), cv2.COLOR_YCrCb2BGR))


def shading(dataset: Dataset) -> Callable[[np.ndarray], Pixels]:
    """For pictures of one sample a pixel. The work is done once, for every possible value."""
    size = dataset.BitsAllocated // 8
    values = np.arange(256**size, dtype=f"u{size}").view(f"{'i' if dataset.PixelRepresentation else 'u'}{size}")
    if dataset.PhotometricInterpretation == PALETTE:
        return partial(_look_up, _palette(dataset, values.astype(np.int32)))
    inverted = dataset.PhotometricInterpretation == "MONOCHROME1"
    if (brightness := _brightness(dataset, values.astype(np.float64))) is None:
        return (lambda stored: ~to_eight_bits(stored)) if inverted else to_eight_bits
    greys = (255 * brightness.clip(0, 1)).round().astype(np.uint8)
    return partial(_look_up, ~greys if inverted else greys)


def _look_up(table: Pixels, stored: np.ndarray) -> Pixels:
    if len(table) > 256:
        return table.take(stored.astype(np.uint16, copy=False), axis=0)
    if table.ndim == 1:
        return np.asarray(cv2.LUT(stored.view(np.uint8), table))
    return np.asarray(cv2.applyColorMap(stored.view(np.uint8), table[:, None]))


def _brightness(dataset: Dataset, values: np.ndarray) -> np.ndarray | None:
    """From 0 to 1. Eight bits are the scanner's screen already; more go through the window (PS3.3 C.11.2.1.2).

    None for 16 bits with no window, which is how converters store any depth.
    """
    bits = dataset.BitsStored
    centre, width = ((numbers(dataset.get(keyword)) or (0,))[0] for keyword in ("WindowCenter", "WindowWidth"))
    if bits > 8 and width > 1:
        slope, intercept = number(dataset.get("RescaleSlope")) or 1, number(dataset.get("RescaleIntercept")) or 0
        return (values * slope + intercept - (centre - 0.5)) / (width - 1) + 0.5
    if dataset.PixelRepresentation:
        return (values + 2 ** (bits - 1)) / (2**bits - 1)
    return values / (2**bits - 1) if bits < 16 else None


def _palette(dataset: Dataset, values: np.ndarray) -> Pixels:
    """BGR for each value, or grey if that is all that the palette holds."""
    if "RedPaletteColorLookupTableData" in dataset:
        # Not by pydicom, which ignores the byte order, and wraps round in a long table of 8-bit entries.
        count, first, _ = dataset.RedPaletteColorLookupTableDescriptor
        count, order = count or 2**16, "<" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">"
        tables = (dataset[f"{colour}PaletteColorLookupTableData"].value for colour in ("Blue", "Green", "Red"))
        entries = np.column_stack([np.frombuffer(table, f"{order}u{len(table) // count}", count) for table in tables])
        colours = entries[(values - first).clip(0, count - 1)]
    else:
        colours = apply_color_lut(values, dataset)[:, 2::-1]  # segmented
    # Whatever the descriptor says: 8-bit entries are often stored in 16-bit words.
    colours = np.ascontiguousarray(colours >> 8 if colours.max() > 255 else colours, np.uint8)
    return colours[:, 0].copy() if (colours == colours[:, :1]).all() else colours
