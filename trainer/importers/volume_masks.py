"""A mask that is a NIfTI, NRRD, MetaImage or DICOM SEG file → its labels, placed in the patient."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import nibabel
import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from models.errors import UserError, importing_extra
from realtime.ct.reading.formats import VOLUME_FORMATS, volume_suffix
from realtime.ct.reading.protocol import MAX_VOXELS
from realtime.ct.reading.volume_file import VolumeFile
from realtime.ct.reading.voxels import check_size
from realtime.ct.volume import Volume
from realtime.damage import reporting_damage
from realtime.dicom.dataset import quietly
from realtime.storage import StoredFile

MAX_LABELS = 255
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


class Grid(NamedTuple):
    layers: list[np.ndarray]  # each [slices, rows, columns]; labels that overlap need several
    affine: NDArray[np.float64]  # [4, 4]: (column, row, slice, 1) → LPS millimetres
    names: dict[tuple[int, int], str]  # by layer and value, where the file has them


class LabelMap(NamedTuple):
    """One layer of a mask."""

    values: np.ndarray  # [slices, rows, columns]
    affine: NDArray[np.float64]
    names: dict[int, str]  # of each value in it but 0


def read_label_maps(path: Path, legend: Mapping[str, str]) -> list[LabelMap]:
    grid, maps = read_grid(path), []
    for index, layer in enumerate(grid.layers):
        labels = np.unique(layer[layer != 0])
        if len(labels) > MAX_LABELS or not (labels > 0).all() or not np.allclose(labels, labels.round(), 0, 0.01):
            raise UserError(f"{path.name} holds grey levels or probabilities, not labels; save it as a label map")
        values = layer.round().astype(np.int32) if layer.dtype.kind == "f" else layer
        numbers = map(int, labels.round().tolist())
        names = {n: grid.names.get((index, n)) or legend.get(str(n), str(n)) for n in numbers}
        maps.append(LabelMap(values, grid.affine, names))
    return maps


def read_grid(path: Path) -> Grid:
    """A scan's readers serve only for MetaImage, since they refuse pictures, layers and fractions."""
    with reporting_damage(path.name):
        if (suffix := volume_suffix(path.name)) is None:
            return _read_dicom_segmentation(path)
        if reader := {"NIfTI": _read_nifti, "NRRD": _read_nrrd}.get(VOLUME_FORMATS[suffix]):
            return reader(path)
        volume = VolumeFile(StoredFile(path), suffix).read()
        return Grid([volume.hu], affine_of(volume), {})


def affine_of(volume: Volume) -> NDArray[np.float64]:
    """Its slices must be evenly spaced."""
    origins_mm, affine = volume.origins_mm, np.eye(4)
    across_mm = origins_mm[1] - origins_mm[0] if len(origins_mm) > 1 else volume.normal
    affine[:3] = np.column_stack([*volume.steps_mm, across_mm, origins_mm[0]])
    return affine


def _read_nifti(path: Path) -> Grid:
    image: Any = nibabel.load(path, mmap=False)
    shape = (*image.shape, 1)[:3]
    check_size(shape[2], shape[1], shape[0], MAX_VOXELS)
    voxels = np.asarray(image.dataobj).reshape((*shape, -1), order="F")
    return Grid(list(voxels.T), _RAS_TO_LPS @ image.affine, {})


def _read_nrrd(path: Path) -> Grid:
    image = sitk.ReadImage(path, imageIO="NrrdImageIO")
    axes, size = image.GetDimension(), (*image.GetSize(), 1)[:3]
    affine = np.eye(4)
    affine[:axes, :axes] = np.reshape(image.GetDirection(), (axes, axes)) * image.GetSpacing()
    affine[:axes, 3] = image.GetOrigin()
    voxels = sitk.GetArrayFromImage(image).reshape(*size[::-1], -1)
    header = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    return Grid(list(np.moveaxis(voxels, -1, 0)), affine, _slicer_names(header))


def _slicer_names(header: dict[str, str]) -> dict[tuple[int, int], str]:
    """A file of 3D Slicer 4.10 or earlier gives each segment a layer of its own, and does not say so."""
    names = {}
    for number in range(len(header)):
        if name := header.get(f"Segment{number}_Name"):
            layer, value = header.get(f"Segment{number}_Layer", number), header.get(f"Segment{number}_LabelValue", 1)
            names[int(layer), int(value)] = name
    return names


def _read_dicom_segmentation(path: Path) -> Grid:
    with importing_extra("dicom-sr", "DICOM SEG"):
        import highdicom

    with quietly():
        segmentation = highdicom.seg.segread(path)
        numbers = segmentation.segment_numbers
        volume = segmentation.get_volume(segment_numbers=numbers)
        names = {(i, 1): segmentation.get_segment_description(n).segment_label for i, n in enumerate(numbers)}
    layers = np.moveaxis(volume.array >= 0.5, -1, 0).view(np.uint8)
    return Grid(list(layers), volume.affine[:, [2, 1, 0, 3]], names)
