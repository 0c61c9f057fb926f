"""Files on disk or in zips, listed and opened alike. Nothing is unpacked under a name that a zip chooses."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path, PurePosixPath
from typing import IO, Self

from models.errors import UserError

MAX_UNPACKED_GIB = 32  # of one zip; the largest subset of LUNA16 is well within it
MAX_ZIP_DEPTH = 2  # a zip of patients' zips


@dataclass(frozen=True, slots=True)
class StoredFile:
    path: Path
    members: tuple[str, ...] = ()  # if `path` is a zip: its member, then that zip's member

    @property
    def location(self) -> PurePosixPath:
        """Its path as if zips were folders."""
        parts = (part for member in self.members for part in member.replace("\\", "/").split("/"))
        return PurePosixPath(self.path, *(part for part in parts if part != ".."))

    @property
    def name(self) -> str:
        return printable(self.location.name)

    def sibling(self, name: str) -> Self:
        if not self.members:
            return replace(self, path=self.path.parent / name)
        return replace(self, members=(*self.members[:-1], str(PurePosixPath(self.members[-1]).parent / name)))


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A zip or folder that cannot be listed."""

    file: StoredFile
    reason: str


def printable(name: str) -> str:
    """Linux allows names that are not text, or not one line."""
    return "".join(character if character.isprintable() else "?" for character in name)


def distinct_names(names: Iterable[str]) -> list[str]:
    """A name that is taken gains "(2)", "(3)" and so on."""
    taken: dict[str, None] = {}
    numbers: dict[str, Iterator[int]] = {}  # each goes on where it left off, as thousands of files may share a name
    for name in names:
        choices = (f"{name} ({number})" if number > 1 else name for number in numbers.setdefault(name, count(1)))
        taken[next(choice for choice in choices if choice not in taken)] = None
    return list(taken)


def is_junk(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def walk(folder: Path, seen: set[Path] | None = None) -> Iterator[StoredFile | Unreadable]:
    """Lazily, and in name order. Links are followed, since cohorts are often made of them."""
    seen = {folder.resolve()} if seen is None else seen
    try:
        entries = sorted(entry for entry in folder.iterdir() if not is_junk(entry.name))
        folders = [entry for entry in entries if entry.is_dir()]
    except OSError as error:
        if folder.name != "lost+found":
            yield Unreadable(
                StoredFile(folder), f"its folder cannot be listed: {error.strerror}; check its permissions"
            )
        return
    # A broken link is listed, to be reported; a pipe is not, as opening one blocks.
    yield from (StoredFile(entry) for entry in entries if entry.is_file() or not entry.exists())
    for child in folders:
        if (target := child.resolve()) not in seen:
            seen.add(target)
            yield from walk(child, seen)


class Storage:
    """Keeps the zips last used open, since finding a member means reading the whole index."""

    def __init__(self) -> None:
        self._open: list[tuple[StoredFile, zipfile.ZipFile, ExitStack]] = []  # outermost first

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_from(0)

    def files(self, path: Path) -> Iterator[StoredFile | Unreadable]:
        """Those at or under `path`, with a zip's members in its place."""
        for entry in walk(path) if path.is_dir() else [StoredFile(path)]:
            yield from self._unzipped(entry) if isinstance(entry, StoredFile) else [entry]

    def open(self, file: StoredFile) -> IO[bytes]:
        if not file.members:
            return file.path.open("rb")
        return self._zip(StoredFile(file.path, file.members[:-1])).open(file.members[-1])

    def copy(self, file: StoredFile, target: Path) -> None:
        with self.open(file) as source, target.open("wb") as copy:
            shutil.copyfileobj(source, copy)

    def _unzipped(self, file: StoredFile) -> Iterator[StoredFile | Unreadable]:
        if not file.name.lower().endswith(".zip"):
            yield file
            return
        try:
            names = self._member_names(file)
        except UserError as error:
            yield Unreadable(file, str(error))
        except Exception as error:  # zipfile passes on whatever its decompressors raise
            cause = getattr(error, "strerror", None) or "it is cut off or not a zip"
            yield Unreadable(file, f"cannot read {file.name}: {cause}; copy or download it again")
        else:
            for name in names:
                yield from self._unzipped(StoredFile(file.path, (*file.members, name)))

    def _member_names(self, file: StoredFile) -> list[str]:
        if len(file.members) >= MAX_ZIP_DEPTH:
            raise UserError(f"{file.name} lies within {MAX_ZIP_DEPTH} other zips; unpack them first")
        members = self._zip(file).infolist()
        if sum(member.file_size for member in members) > MAX_UNPACKED_GIB * 2**30:
            raise UserError(f"{file.name} unpacks to more than the limit of {MAX_UNPACKED_GIB} GiB; unpack it first")
        if any(member.flag_bits & 1 for member in members):
            raise UserError(f"{file.name} has a password; unpack it first")
        if any(member.compress_type == 9 for member in members):  # what Windows uses for large files
            raise UserError(f"{file.name} is compressed with Deflate64, which is not supported; unpack it first")
        names = {member.filename for member in members if not member.is_dir()}
        return sorted(name for name in names if not any(map(is_junk, StoredFile(Path(), (name,)).location.parts)))

    def _zip(self, file: StoredFile) -> zipfile.ZipFile:
        depth = len(file.members)
        if depth >= len(self._open) or self._open[depth][0] != file:
            self._close_from(depth)
            with ExitStack() as stack:
                stream = stack.enter_context(self.open(file))
                if file.members:  # seeking back in a member unpacks it from its start
                    unpacked = stack.enter_context(tempfile.TemporaryFile())
                    shutil.copyfileobj(stream, unpacked)
                    stream = unpacked
                self._open.append((file, stack.enter_context(zipfile.ZipFile(stream)), stack.pop_all()))
        return self._open[depth][1]

    def _close_from(self, depth: int) -> None:
        while len(self._open) > depth:
            self._open.pop()[2].close()
