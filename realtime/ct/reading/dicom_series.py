"""A DICOM series of CT slices."""

from collections.abc import Sequence
from contextlib import closing

import numpy as np
from pydicom.dataset import Dataset

from realtime.ct.reading.dicom_header import Header, Slice
from realtime.ct.reading.dicom_pixels import stored_pixels
from realtime.ct.reading.dicom_stack import stack_slices
from realtime.ct.reading.protocol import MAX_VOXELS
from realtime.ct.reading.voxels import check_size, to_hounsfield
from realtime.ct.volume import AIR_HU, Coordinates, Hounsfield, Volume
from realtime.damage import damage, reporting_damage
from realtime.dicom.dataset import quietly, read_dataset
from realtime.storage import Storage, StoredFile

_FEWEST_SLICES_OF_A_SCAN = 10  # bolus tracking and test shots have fewer
_AXIAL_COSINE = 0.85  # a gantry tilts by up to 30 degrees
_SEVERAL_PHASES = "it has different slices at one position, as a multi-phase scan does; export one phase alone"


class DicomSeries:
    def __init__(self, headers: Sequence[Header], damaged_files: Sequence[StoredFile] = ()) -> None:
        """`damaged_files` may have been slices of it."""
        self._stack = stack_slices([item for header in headers for item in header.slices])
        self._most_frames = max(header.frames for header in headers)
        self._damaged_files = damaged_files
        self.paths = {header.file.path for header in headers}
        first, count = headers[0], len(self._stack.places)
        self.uid, self.patient_id = first.series_uid, first.patient_id
        name = "unnumbered series" if first.series_number is None else f"series {first.series_number}"
        thickness_mm = self._stack.thickness_mm or self._stack.resolution_mm
        self.label = f"{name} ({round(thickness_mm, 3):g} mm, {count} slice{'s' * (count != 1)})"

    def rank(self) -> tuple[float, ...]:
        """Lowest for the series in which nodules are best sought."""
        stack, count = self._stack, len(self._stack.places)
        axial = abs(stack.normal[2]) > _AXIAL_COSINE
        original = all(place[0].original for place in stack.places)
        fragment = -min(count, _FEWEST_SLICES_OF_A_SCAN)
        return fragment, stack.fault is not None, not axial, not original, stack.resolution_mm, -count

    def read(self, max_voxels: int = MAX_VOXELS) -> Volume:
        stack = self._stack
        rows, columns = stack.places[0][0].shape
        check_size(max(len(stack.places), self._most_frames), rows, columns, max_voxels)
        if self._damaged_files:
            raise damage(self._damaged_files[0].name)
        with reporting_damage(self.label), quietly():
            hu = np.empty((len(stack.places), rows, columns), np.int16)
            firsts = {place[0]: index for index, place in enumerate(stack.places)}
            with closing(stored_pixels(firsts)) as pixels:
                for item, stored in pixels:
                    hu[firsts[item]] = _hounsfield(item, stored)
            repeats = {item: index for index, place in enumerate(stack.places) for item in place[1:]}
            with closing(stored_pixels(repeats)) as pixels:
                one_phase = all(np.array_equal(hu[repeats[item]], _hounsfield(item, stored)) for item, stored in pixels)
        fault = stack.fault or (None if one_phase else _SEVERAL_PHASES)
        return Volume(hu, stack.origins_mm, stack.steps_mm, stack.thickness_mm, fault)

    def slice_at(self, point_mm: Coordinates) -> Slice:
        distances_mm = np.abs((self._stack.origins_mm - point_mm) @ self._stack.normal)
        return self._stack.places[distances_mm.argmin()][0]

    def datasets(self) -> dict[StoredFile, Dataset]:
        """The header of each file that the volume is made of. These hold the patient's identity."""
        datasets = {}
        with Storage() as storage, quietly():
            for file in dict.fromkeys(place[0].file for place in self._stack.places):
                with reporting_damage(file.name), storage.open(file) as stream:
                    datasets[file] = read_dataset(stream, pixels=False)
        return datasets


def _hounsfield(item: Slice, stored: np.ndarray) -> Hounsfield:
    hu = to_hounsfield(stored, item.slope, item.intercept)
    if item.padding:
        hu[(stored >= int(min(item.padding))) & (stored <= int(max(item.padding)))] = AIR_HU
    return hu
