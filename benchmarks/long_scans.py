"""A real scan, interpolated to more slices and saved in each format. A slice at a time, so that memory stays small."""

import gzip
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
from nibabel.nifti1 import Nifti1Header
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

from realtime.ct.volume import Hounsfield, Volume


class LongScan:
    def __init__(self, volume: Volume, slices: int) -> None:
        self._volume, self._places = volume, np.linspace(0, len(volume.hu) - 1, slices)
        self._size = (*volume.hu.shape[:0:-1], slices)
        self._origin_mm = volume.origins_mm[0]
        self._steps_mm = np.array([*volume.steps_mm, (volume.origins_mm[-1] - self._origin_mm) / (slices - 1)])
        self._spacing_mm = np.linalg.norm(self._steps_mm, axis=1)
        self._directions = self._steps_mm / self._spacing_mm[:, None]

    def save_dicom(self, folder: Path) -> Path:
        dataset = Dataset()
        dataset.file_meta = FileMetaDataset()
        dataset.SOPClassUID, dataset.Modality = uid.CTImageStorage, "CT"
        dataset.StudyInstanceUID, dataset.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
        dataset.PixelSpacing = _decimals(self._spacing_mm[1::-1])
        dataset.ImageOrientationPatient = _decimals(self._directions[:2])
        for index, hu in enumerate(self._slices()):
            dataset.ImagePositionPatient = _decimals(self._origin_mm + index * self._steps_mm[2])
            dataset.set_pixel_data(hu, "MONOCHROME2", 16)
            dataset.save_as(folder / f"{index:04}.dcm", enforce_file_format=True)
        return folder

    def save_nifti(self, folder: Path) -> Path:
        header, affine = Nifti1Header(), np.eye(4)
        affine[:3] = (np.array([*self._steps_mm, self._origin_mm]) * (-1, -1, 1)).T  # its world is RAS
        header.set_data_shape(self._size)
        header.set_data_dtype(np.int16)
        header.set_sform(affine, code="scanner")
        with gzip.open(path := folder / "scan.nii.gz", "wb", compresslevel=1) as file:
            header.write_to(file)
            file.writelines(hu.tobytes() for hu in self._slices())
        return path

    def save_mhd(self, folder: Path) -> Path:
        fields: dict[str, Iterable[object]] = {
            "NDims": [3],
            "DimSize": self._size,
            "Offset": self._origin_mm,
            "ElementSpacing": self._spacing_mm,
            "TransformMatrix": self._directions.ravel(),
            "ElementType": ["MET_SHORT"],
            "ElementDataFile": ["scan.raw"],
        }
        path = folder / "scan.mhd"
        path.write_text("".join(f"{name} = {' '.join(map(str, values))}\n" for name, values in fields.items()))
        with (folder / "scan.raw").open("wb") as file:
            file.writelines(hu.tobytes() for hu in self._slices())
        return path

    def _slices(self) -> Iterator[Hounsfield]:
        for place in self._places:
            below, above = (self._volume.hu[int(nearest(place))] for nearest in (np.floor, np.ceil))
            yield (below + np.float32(place % 1) * (above - below)).round().astype(np.int16)


FORMATS: dict[str, Callable[[LongScan, Path], Path]] = {
    "DICOM": LongScan.save_dicom,
    "NIfTI, gzipped": LongScan.save_nifti,
    "MHD": LongScan.save_mhd,
}


def _decimals(numbers: np.ndarray) -> list[float]:
    return numbers.round(6).ravel().tolist()
