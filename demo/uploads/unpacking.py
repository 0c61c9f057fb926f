"""Unpacks an upload's zips, so that every file in them can be vetted."""

import shutil
import zipfile
from pathlib import Path

from demo import limits
from demo.uploads.receiving import place, require_room
from models.errors import UserError
from realtime.damage import reporting_damage
from realtime.storage import StoredFile, is_junk

METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile unpacks the others without a bound on memory


def unpack_zips(folder: Path, files: list[Path]) -> None:
    """Each becomes a folder of its name. Links in it become plain files, and nothing lands outside it."""
    members_of = {path: _members(path) for path in files if path.suffix.lower() == ".zip"}
    sizes_bytes = [member.file_size for members in members_of.values() for member in members]
    if len(sizes_bytes) > limits.FILES or sum(sizes_bytes) > limits.UNPACKED_GIB * limits.GIB:
        raise UserError(
            f"the upload unpacks to over the limit of {limits.UNPACKED_GIB} GiB or {limits.FILES:,} files; "
            "send one exam or scan"
        )
    require_room(folder, sum(sizes_bytes))
    for path, members in members_of.items():
        _unpack(path, members)


def _members(path: Path) -> list[zipfile.ZipInfo]:
    with reporting_damage(path.name), zipfile.ZipFile(path) as archive:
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
