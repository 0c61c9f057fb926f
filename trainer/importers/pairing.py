"""Pairs label files and masks with their pictures, by name."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from pathlib import Path

from realtime.ct.reading.formats import volume_suffix
from trainer.importers.folder import Folder
from trainer.importers.names import Parts, stem, stem_before_upload, words

_MASK_WORD = re.compile(
    r"masks?|labels?(t[rs])?|labelmaps?|segs?|segmentations?(class|object)?|gt|(ground)?truth|annotations?"
)
_PICTURE_WORD = re.compile(
    r"images?(t[rs])?|imgs?|imaging|jpegimages|pictures?|originals?|volumes?|scans?|dicoms?|ct|bus"
)
_EITHER_WORD = re.compile(f"{_MASK_WORD.pattern}|{_PICTURE_WORD.pattern}|ground")
_FURTHER_MASK = re.compile(r"(.+[\W_](?:mask|seg|label))[\W_]?\d+")
_FINDING = re.compile(r"(.+)[\W_](?:tumou?r|lesion|nodule|roi|other)\d*")  # as BrEaST names its masks
Key = Callable[[Path], Hashable]


def masks_among(folder: Folder, paths: list[Path]) -> set[Path]:
    """Those that their name calls one or, if it says neither, the nearest folder's that says either."""
    stems = {(path.parent, stem(path.name)) for path in paths}

    def is_mask(path: Path) -> bool:
        finding = _FINDING.fullmatch(stem(path.name))
        if (finding and (path.parent, finding[1]) in stems) or _says(_MASK_WORD, stem(path.name)):
            return True
        roles = ((_says(_MASK_WORD, name), _says(_PICTURE_WORD, name)) for name in reversed(folder.parts(path)[:-1]))
        return next((mask and not picture for mask, picture in roles if mask or picture), False)

    return set(filter(is_mask, paths))


def pair(folder: Folder, pictures: list[Path], labels: Iterable[Path]) -> tuple[dict[Path, list[Path]], list[Path]]:
    """Each picture's label files, and those that are left over. The strictest rule that names one picture wins."""
    same_name, same_words = partial(_place_and_stem, folder), partial(_subject, folder)
    paired: dict[Path, list[Path]] = defaultdict(list)
    left = sorted(labels)

    def match(index: dict[Hashable, list[Path]], key: Key) -> None:
        found = {label: index.get(key(label), []) for label in left}
        left[:] = [label for label in left if len(found[label]) != 1]
        for label, candidates in found.items():
            if len(candidates) == 1:
                paired[candidates[0]].append(label)

    match(_index((same_name(path), path) for path in pictures), same_name)
    if left:
        by_words = _index((same_words(path), path) for path in pictures)
        match(by_words, lambda label: same_words(_without(_FURTHER_MASK, label)))
        match(by_words, same_words)
        match(by_words, lambda label: same_words(_without(_FINDING, label)))
    for name in (_stem, _stem_before_upload):  # in any folder, if nothing else has the name
        claims = _index((name(label), label) for label in left)
        everywhere = _index((_stem(path), path) for path in pictures if len(claims.get(_stem(path), ())) == 1)
        free = {key: paths for key, paths in everywhere.items() if paths[0] not in paired}
        match({key: paths for key, paths in free.items() if not _lie_apart(folder, paths[0], claims[key][0])}, name)
    if any(volume_suffix(label.name) for label in left):
        # A scan may lie deep in its patient's folder. A wrong guess fails the test of their geometry.
        subjects = {path: same_words(path) for path in pictures}
        below = _index((key[:depth], path) for path, key in subjects.items() for depth in range(len(key) + 1))
        match(below, lambda label: volume_suffix(label.name) and same_words(label))
        match(below, lambda label: volume_suffix(label.name) and same_words(label.parent))
    folder.use(*(label for labels in paired.values() for label in labels))
    return dict(paired), left


def _lie_apart(folder: Folder, *paths: Path) -> bool:
    """Whether their folders name different splits, or hold different numbers, as two patients' do."""
    splits = {folder.split_of(path) for path in paths} - {None}
    numbers = {tuple(map(int, re.findall(r"\d+", "/".join(folder.parts(path)[:-1])))) for path in paths} - {()}
    return len(splits) > 1 or len(numbers) > 1


def _index(entries: Iterable[tuple[Hashable, Path]]) -> dict[Hashable, list[Path]]:
    index = defaultdict(list)
    for key, path in entries:
        index[key].append(path)
    return index


def _stem(path: Path) -> str:
    return stem(path.name)


def _stem_before_upload(path: Path) -> str:
    return stem_before_upload(path.name)


def _says(role: re.Pattern[str], name: str) -> bool:
    return any(role.fullmatch(word.rstrip("0123456789")) for word in words(name))


def _without(ending: re.Pattern[str], label: Path) -> Path:
    match = ending.fullmatch(stem(label.name))
    return label.with_name(match[1]) if match else label


def _other_words(names: Iterable[str]) -> Parts:
    """Those that do not say whether it is a picture or its label."""
    return tuple(word for name in names for word in words(name) if not _EITHER_WORD.fullmatch(word))


def _place_and_stem(folder: Folder, path: Path) -> Hashable:
    return _other_words(folder.parts(path)[:-1]), stem(path.name)


def _subject(folder: Folder, path: Path) -> Parts:
    """images/p1/scan_7.png and masks/p1/7_mask.png are both about (p1, 7)."""
    name = stem(path.name) if folder.parts(path) else ""
    if path.parent.name in ("imagesTr", "imagesTs"):
        name = name.removesuffix("_0000")  # nnU-Net's channel
    return _other_words((*folder.parts(path)[:-1], name))
