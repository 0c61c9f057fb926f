"""NIfTI, through nibabel: ITK refuses the shear of a tilted gantry, and fills in a cut-off file."""

import gzip
import logging
import math
from typing import IO, Any

import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header

from realtime.ct.reading.voxels import check_shape, even_volume, to_hounsfield
from realtime.ct.volume import Volume
from realtime.damage import damage

_RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
_MM_PER_UNIT = {1: 1000, 3: 0.001}  # by the header's code for metres and microns
_SILENT = logging.Logger("nifti", logging.CRITICAL + 1)  # nibabel's own prints each field it mends


def read_nifti(stream: IO[bytes], name: str, max_voxels: int) -> Volume:
    """A slice at a time, so that a float volume is never whole in memory."""
    compressed = stream.read(2) == b"\x1f\x8b"
    stream.seek(0)
    source = gzip.GzipFile(fileobj=stream) if compressed else stream
    start = source.read(Nifti2Header.sizeof_hdr)
    kind = Nifti2Header if Nifti2Header.may_contain_header(start) else Nifti1Header
    header: Any = kind(start[: kind.sizeof_hdr], check=False)
    header.check_fix(_SILENT)
    shape, dtype = tuple(map(int, header.get_data_shape())), header.get_data_dtype()
    scalar = dtype.kind in "iuf" and math.prod(shape[4:]) == 1  # the fifth axis is a vector's
    check_shape(name, shape, scalar, max_voxels)
    if header["magic"].item() != header.single_magic:
        raise damage(name, "it is a header without voxels")

    slope, intercept = header.get_slope_inter()
    source.seek(max(header.get_data_offset(), header.single_vox_offset))
    hu = np.empty(shape[2::-1], np.int16)
    for plane in hu:
        stored = np.frombuffer(source.read(plane.size * dtype.itemsize), dtype).reshape(plane.shape)
        plane[:] = to_hounsfield(stored, slope or 1, intercept or 0)
    source.read(1)  # a checksum is only tested at the end of its stream

    columns_mm = header.get_best_affine()[:3].T * _RAS_TO_LPS * _MM_PER_UNIT.get(header["xyzt_units"] & 7, 1)
    return even_volume(hu, columns_mm[3], columns_mm[:3], oriented=bool(header["sform_code"] or header["qform_code"]))
