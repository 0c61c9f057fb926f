"""What files' names say: their split, and which files they mean."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from urllib.parse import unquote

from realtime.ct.reading.formats import VOLUME_FORMATS
from realtime.dicom.recognition import DICOM_SUFFIXES
from realtime.sources.pictures import PICTURE_SUFFIXES
from trainer.importers.records import Split

Parts = tuple[str, ...]
SPLIT_WORDS: dict[str, Split] = {
    **dict.fromkeys(("train", "training", "trainval", "imagestr"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing", "imagests"), "test"),
}
# Only these, since a UID has dots too.
_SUFFIXES = (*PICTURE_SUFFIXES, *VOLUME_FORMATS, *DICOM_SUFFIXES, ".txt", ".xml", ".json")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")


def folded(text: str) -> str:
    """As Windows and macOS compare names."""
    return unicodedata.normalize("NFC", text).casefold()


def stem(name: str) -> str:
    name = folded(name)
    return next((name.removesuffix(suffix) for suffix in _SUFFIXES if name.endswith(suffix)), name)


def stem_before_upload(name: str) -> str:
    """Label Studio puts a digest before a name, and quotes it as in a URL."""
    return _UPLOAD_PREFIX.sub("", stem(unquote(name)))


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", folded(name))


def split_named(parts: Iterable[str]) -> Split | None:
    """By the last part that names one, as train, valid, obj_train_data or instances_val2017 do."""
    for part in reversed(list(parts)):
        for word in words(part):
            if split := SPLIT_WORDS.get(word.rstrip("0123456789")):
                return split
    return None


def parts_of(reference: str) -> Parts:
    """Of a path that was written on any system."""
    return tuple(part for part in re.split(r"[/\\]|\?d=", folded(reference)) if part not in ("", ".", ".."))


class PathIndex:
    """Finds the files that a list names, though it was written in another folder or on another machine."""

    def __init__(self, root: Path, paths: Iterable[Path]) -> None:
        self._root = root
        self._exact: dict[Parts, list[Path]] = defaultdict(list)
        self._by_ending: dict[Parts, list[Path]] = defaultdict(list)
        for path in paths:
            self._exact[parts := self._parts(path)].append(path)
            for ending in _endings(parts, (parts[-1], stem(parts[-1]))) if parts else ():
                self._by_ending[ending].append(path)

    def locate(
        self, references: Iterable[str], bases: Iterable[Path] = (), split: Split | None = None
    ) -> dict[str, Path]:
        """Relative to one of `bases` or, failing that, by the longest ending that is not ambiguous."""
        wanted = {reference: parts for reference in references if (parts := parts_of(reference))}
        claims = Counter(ending for parts in set(wanted.values()) for ending in _wanted_endings(parts))
        starts = [self._parts(base) for base in bases if base.is_relative_to(self._root)]

        def candidates(parts: Parts) -> Iterator[list[Path]]:
            yield from (self._exact.get(start + parts, []) for start in starts)
            for ending in _wanted_endings(parts):
                if claims[ending] == 1 and (paths := self._by_ending.get(ending)):
                    yield paths
                    yield [path for path in paths if split and split_named(self._parts(path)[:-1]) == split]

        found = {name: next((c[0] for c in candidates(parts) if len(c) == 1), None) for name, parts in wanted.items()}
        return {reference: path for reference, path in found.items() if path}

    def _parts(self, path: PurePath) -> Parts:
        return tuple(map(folded, path.parts[len(self._root.parts) :]))


def _endings(parts: Parts, names: Iterable[str]) -> list[Parts]:
    """The longest first."""
    names = list(dict.fromkeys(names))
    return [(*parts[start:-1], name) for start in range(len(parts)) for name in names]


def _wanted_endings(parts: Parts) -> list[Parts]:
    return _endings(parts, (parts[-1], stem(parts[-1]), stem_before_upload(parts[-1])))
