"""Saves an upload as it arrives, within the limits.

An upload is one request: a line of JSON that lists each file's name and size, and then their bytes. So the limits
are checked before anything is written, and nothing is spooled elsewhere.
"""

from __future__ import annotations

import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated

import msgspec

from demo import limits
from models.errors import UserError
from realtime.storage import printable

MAX_LISTING_BYTES = 2**22
MAX_FOLDER_DEPTH = 16
CUT_OFF = "the upload was cut off; try again"
Listing = list[tuple[str, Annotated[int, msgspec.Meta(ge=0)]]]


async def receive(body: AsyncIterator[bytes], folder: Path) -> None:
    """`folder` must not exist. If the upload fails, it still does not."""
    try:
        await _save(_Reader(body), folder)
    except BaseException as error:
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, OSError):
            raise UserError(f"the upload cannot be saved: {error.strerror}; rename its files, or zip them") from error
        raise


def require_room(folder: Path, size_bytes: int) -> None:
    if shutil.disk_usage(folder).free < size_bytes + limits.SPARE_DISK_GIB * limits.GIB:
        raise UserError("the server's disk is too full for this upload; try a smaller one, or try later")


def place(folder: Path, name: str) -> Path:
    """Where a file that a visitor named is put: always under `folder`, whose subfolders are made."""
    parts = [printable(part) for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    path = folder.joinpath(*parts[-MAX_FOLDER_DEPTH:] or ["unnamed"])
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


async def _save(reader: _Reader, folder: Path) -> None:
    listing = await reader.listing()
    size_bytes = sum(size for _, size in listing)
    if len(listing) > limits.FILES or size_bytes > limits.UPLOAD_GIB * limits.GIB:
        raise UserError(
            f"the upload is over the limit of {limits.UPLOAD_GIB} GiB or {limits.FILES:,} files; send one exam or scan"
        )
    folder.mkdir(parents=True)
    require_room(folder, size_bytes)
    for name, left_bytes in listing:
        with place(folder, name).open("xb") as file:
            while left_bytes:
                left_bytes -= file.write(await reader.read(left_bytes))


class _Reader:
    def __init__(self, body: AsyncIterator[bytes]) -> None:
        self._body, self._held = body, b""

    async def listing(self) -> Listing:
        while b"\n" not in self._held and len(self._held) < MAX_LISTING_BYTES:
            await self._fill()
        line, _, self._held = self._held.partition(b"\n")
        try:
            return msgspec.json.decode(line, type=Listing)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise UserError("the upload's list of files cannot be read; send fewer, or zip them") from error

    async def read(self, most_bytes: int) -> bytes:
        if not self._held:
            await self._fill()
        part, self._held = self._held[:most_bytes], self._held[most_bytes:]
        return part

    async def _fill(self) -> None:
        if (chunk := await anext(self._body, None)) is None:
            raise UserError(CUT_OFF)
        self._held += chunk
