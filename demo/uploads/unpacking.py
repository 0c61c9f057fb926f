"""Unpacks an upload's zips, so that every file in them can be vetted."""

import io
import shutil
import zipfile
from pathlib import Path

from demo import limits
from demo.uploads.receiving import place, require_room
from models.errors import UserError
from realtime.damage import reporting_damage
from realtime.storage import StoredFile, is_junk

METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile unpacks the others without a bound on memory
MAX_INDEX_BYTES = 2**23  # some 50,000 entries, which leaves room for folders and what macOS adds
TOO_LARGE = (
    f"the upload unpacks to over the limit of {limits.UNPACKED_GIB} GiB or {limits.FILES:,} files; "
    "send one exam or scan"
)


class _IndexReader(io.FileIO):
    """zipfile reads a zip's whole index in one call. Millions of entries would take minutes, and gigabytes."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > MAX_INDEX_BYTES:
            raise UserError(TOO_LARGE)
        return super().read(size)


def unpack_zips(folder: Path, files: list[Path]) -> None:
    """Each becomes a folder of its name. Links in it become plain files, and nothing lands outside it."""
    members_of: dict[Path, list[zipfile.ZipInfo]] = {}
    count = size_bytes = 0
    for path in files:
        if path.suffix.lower() == ".zip":
            members_of[path] = members = _members(path)
            count, size_bytes = count + len(members), size_bytes + sum(member.file_size for member in members)
            if count > limits.FILES or size_bytes > limits.UNPACKED_GIB * limits.GIB:
                raise UserError(TOO_LARGE)
    require_room(folder, size_bytes)
    for path, members in members_of.items():
        _unpack(path, members)


def _members(path: Path) -> list[zipfile.ZipInfo]:
    with reporting_damage(path.name), _IndexReader(path) as file, zipfile.ZipFile(file) as archive:
        members = [member for member in archive.infolist() if not (member.is_dir() or _is_junk(member))]
    if any(member.flag_bits & 1 or member.compress_type not in METHODS for member in members):
        raise UserError(f"{path.name} has a password or an unusual compression; unpack it, and upload the folder")
    return members


def _unpack(path: Path, members: list[zipfile.ZipInfo]) -> None:
    """zipfile gives no more of a member than its header declares."""
    with reporting_damage(path.name), zipfile.ZipFile(path) as archive:
        path.unlink()
        for member in members:
            with archive.open(member) as packed, place(path.with_suffix(""), member.filename).open("xb") as unpacked:
                shutil.copyfileobj(packed, unpacked)


def _is_junk(member: zipfile.ZipInfo) -> bool:
    return any(map(is_junk, StoredFile(Path(), (member.filename,)).location.parts))
