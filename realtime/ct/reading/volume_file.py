"""A scan that is one NIfTI, MetaImage or NRRD file."""

from pathlib import Path

from realtime.ct.reading.formats import VOLUME_FORMATS
from realtime.ct.reading.protocol import MAX_VOXELS
from realtime.ct.volume import Volume
from realtime.damage import reporting_damage
from realtime.storage import Storage, StoredFile


class VolumeFile:
    def __init__(self, file: StoredFile, suffix: str) -> None:
        self._file, self._suffix = file, suffix
        self.uid = file.name[: -len(suffix)]
        self.patient_id: str | None = None
        self.label = f"{VOLUME_FORMATS[suffix]} volume"
        data_files = (file.sibling(self.uid + ending).path for ending in (".raw", ".zraw", ".raw.gz"))
        self.paths = {file.path, *filter(Path.is_file, data_files)}

    def read(self, max_voxels: int = MAX_VOXELS) -> Volume:
        """Each library is slow to import, so only the one needed is."""
        if VOLUME_FORMATS[self._suffix] == "NIfTI":
            from realtime.ct.reading.nifti import read_nifti

            with reporting_damage(self._file.name), Storage() as storage, storage.open(self._file) as stream:
                return read_nifti(stream, self._file.name, max_voxels)

        from realtime.ct.reading.itk import read_with_itk

        with reporting_damage(self._file.name), Storage() as storage:
            return read_with_itk(self._file, self._suffix, storage, max_voxels)
