"""MetaImage (MHD, MHA) and NRRD, through SimpleITK."""

import os
import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import SimpleITK as sitk

from models.errors import UserError
from realtime.ct.reading.voxels import check_shape, even_volume, to_hounsfield
from realtime.ct.volume import Hounsfield, Volume
from realtime.damage import damage
from realtime.storage import Storage, StoredFile, printable

_HEADER_BYTES = 2**16
_DATA_FILE = re.compile(rb"^(?:ElementDataFile *=|data ?file:) *(.*?)\s*$", re.MULTILINE)
_NRRD_ORIENTATION = re.compile(rb"^space directions:", re.MULTILINE)
_META_DIMENSIONS = re.compile(rb"^\s*NDims\s*[=:]\s*[1-9]\s*$", re.MULTILINE)
_stderr_lock = threading.Lock()


def read_with_itk(file: StoredFile, suffix: str, storage: Storage, max_voxels: int) -> Volume:
    with storage.open(file) as stream:
        header = stream.read(_HEADER_BYTES)
    is_nrrd = suffix in (".nrrd", ".nhdr")
    if not (is_nrrd or _META_DIMENSIONS.search(header)):  # MetaIO crashes on a negative count
        raise damage(file.name)
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if is_nrrd else "MetaImageIO")
    with _on_disk(file, suffix, _data_file(file, header, storage), storage) as path, _native_stderr() as complaints:
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        check_shape(file.name, reader.GetSize(), reader.GetNumberOfComponents() == 1, max_voxels)
        image = reader.Execute()
    if re.search(rb"(?i)failed|not read completely", complaints):  # MetaIO may say so, and still return voxels
        raise damage(file.name)
    axes = image.GetDimension()
    steps_mm = (np.reshape(image.GetDirection(), (axes, axes)) * image.GetSpacing()).T[:3, :3]
    oriented = not is_nrrd or bool(_NRRD_ORIENTATION.search(header))
    return even_volume(_hounsfield(image), np.array(image.GetOrigin()[:3]), steps_mm, oriented)


def _hounsfield(image: sitk.Image) -> Hounsfield:
    """16-bit voxels are converted where they lie, which halves the memory needed."""
    stored = sitk.GetArrayViewFromImage(image).reshape(image.GetSize()[2::-1])
    if stored.itemsize == 2:
        writable = {**stored.__array_interface__, "data": (stored.ctypes.data, False)}
        hu = np.asarray(SimpleNamespace(__array_interface__=writable, owner=image)).view(np.int16)
    else:
        hu = np.empty(stored.shape, np.int16)
    for index, plane in enumerate(stored):
        hu[index] = to_hounsfield(plane)
    return hu


def _data_file(file: StoredFile, header: bytes, storage: Storage) -> str | None:
    """The one other file that holds the voxels, if there is one."""
    match = _DATA_FILE.search(header)
    name = os.fsdecode(match[1]) if match else "LOCAL"
    if name.upper() == "LOCAL":
        return None
    is_many = name.split()[:1] == ["LIST"] or bool(re.search(r"%\d*d\S* +-?\d", name))
    if file.members and (is_many or Path(name).name != name):
        raise UserError(f"{file.name} keeps its voxels in several files or another folder; unpack the zip first")
    if is_many:
        return None
    try:
        storage.open(file.sibling(name)).close()
    except (FileNotFoundError, KeyError) as error:
        missing = printable(Path(name).name)
        raise UserError(f"{file.name} keeps its voxels in {missing}, which is missing; put it beside it") from error
    return name


@contextmanager
def _on_disk(file: StoredFile, suffix: str, data_file: str | None, storage: Storage) -> Iterator[Path]:
    """ITK needs a real file, with a lower-case suffix and a path that is text."""
    if not file.members and str(file.path).isprintable() and file.name.endswith(suffix):
        yield file.path
        return
    with tempfile.TemporaryDirectory(prefix="nodulescope-") as folder:
        path = Path(folder, f"volume{suffix}")
        storage.copy(file, path)
        if data_file:
            storage.copy(file.sibling(data_file), Path(folder, Path(data_file).name))
        yield path


@contextmanager
def _native_stderr() -> Iterator[bytearray]:
    """Keeps what C++ prints from the user. It is in the result once the block has ended."""
    printed = bytearray()
    with _stderr_lock, tempfile.TemporaryFile() as capture:
        original = os.dup(2)
        os.dup2(capture.fileno(), 2)
        try:
            yield printed
        finally:
            os.dup2(original, 2)
            os.close(original)
        capture.seek(0)
        printed += capture.read()
