"""The folder that is imported, and what became of each of its files."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from models.errors import UserError
from realtime.sources.pictures import PICTURE_SUFFIXES
from realtime.storage import Unreadable, printable, walk
from trainer.importers.contact_sheet import SHEET
from trainer.importers.names import SPLIT_WORDS, PathIndex, split_named, stem
from trainer.importers.records import Split

SKIPPED = "skipped.csv"


class Folder:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            remedy = "unpack it first" if root.suffix.lower() == ".zip" else "give the one that holds the data set"
            raise UserError(f"{root} is not a folder; {remedy}")
        self.root = root.resolve()
        self.skipped: list[tuple[Path, str]] = []
        self.stray_labels: list[Path] = []
        self._accounted_for: set[Path] = set()
        self.files = self._list_files()
        self.pictures = self.with_suffix(*PICTURE_SUFFIXES)

    def name(self, path: Path) -> str:
        """Relative to the folder."""
        return printable("/".join(self.parts(path)) or path.name)

    def parts(self, path: Path) -> tuple[str, ...]:
        return path.parts[len(self.root.parts) :]

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [path for path in self.files if path.name.lower().endswith(suffixes)]

    @cached_property
    def picture_index(self) -> PathIndex:
        return PathIndex(self.root, self.pictures)

    def use(self, *paths: Path) -> None:
        self._accounted_for.update(paths)

    def skip(self, path: Path, reason: object) -> None:
        self.use(path)
        self.skipped.append((path, str(reason).replace(f"{self.root}/", "")))

    def skip_pictures_in(self, subfolder: str, reason: str) -> None:
        for path in self.pictures:
            if subfolder in self.parts(path):
                self.skip(path, reason)
        self.pictures = [path for path in self.pictures if subfolder not in self.parts(path)]

    def skip_stray_label(self, path: Path, reason: str = "no one picture has its name; rename or remove it") -> None:
        self.stray_labels.append(path)
        self.skip(path, reason)

    def unaccounted_for(self) -> list[Path]:
        return [path for path in self.files if path not in self._accounted_for]

    def split_of(self, path: Path) -> Split | None:
        """By the names of the folders that it lies in."""
        return split_named(self.parts(path)[:-1])

    def text(self, path: Path) -> str:
        self.use(path)
        try:
            return path.read_text("utf-8-sig")
        except OSError as error:
            raise UserError(f"cannot read {path}: {error.strerror}; replace or remove it") from error
        except UnicodeDecodeError as error:
            raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from error

    def lines(self, path: Path) -> list[str]:
        """Those that are not blank."""
        return [line.strip() for line in self.text(path).splitlines() if line.strip()]

    def listed_splits(self, lists: Mapping[Path, Split]) -> dict[Path, set[Split]]:
        """For each picture that these text files name, one a line."""
        splits = defaultdict(set)
        for path, split in lists.items():
            for picture in self.picture_index.locate(self.lines(path), path.parents, split).values():
                splits[picture].add(split)
        return splits

    def _list_files(self) -> list[Path]:
        """Without what an earlier import wrote in a subfolder."""
        files = []
        for entry in walk(self.root):
            if isinstance(entry, Unreadable):
                self.skip(entry.file.path, entry.reason)
            else:
                files.append(entry.path)
        imports = {path.parent for path in files if path.name == SKIPPED and path.with_name(SHEET).exists()}
        earlier = imports - {self.root}
        return [path for path in files if not any(map(path.is_relative_to, earlier))]


def split_lists(paths: Iterable[Path]) -> dict[Path, Split]:
    """train.txt, valid.txt and the like. A trainval.txt only repeats two of them."""
    return {path: SPLIT_WORDS[name] for path in paths if (name := stem(path.name)) in SPLIT_WORDS.keys() - {"trainval"}}


def sole_split(splits: Iterable[Split | None]) -> Split | None:
    """A data set that validates on its training pictures has no split worth keeping."""
    named = {split for split in splits if split}
    return named.pop() if len(named) == 1 else None
