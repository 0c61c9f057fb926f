"""Gives each case a split, so that no patient and no picture is in two."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from models.card import patient_key
from models.errors import UserError
from trainer.importers.duplicates import duplicate_pairs
from trainer.importers.names import folded
from trainer.importers.output import StoredCase
from trainer.importers.records import SPLITS, Split

_ROBOFLOW_COPY = re.compile(r"([^/]+)\.rf\.[0-9a-f]{32}\.\w+$")  # its flipped and rotated copies share this name


@dataclass(frozen=True)
class Shares:
    val: float
    test: float

    def __post_init__(self) -> None:
        if not (min(self.val, self.test) >= 0 and self.val + self.test <= 1):
            raise UserError("the shares cannot be negative, nor add up to over 1; give fractions such as 0.1")

    def split(self, patient: str) -> Split:
        """By the patient alone, so that nobody changes split when more are added."""
        place = _place(patient)
        return "val" if place < self.val else "test" if place < self.val + self.test else "train"


@dataclass(eq=False)
class Group:
    """Cases that must stay together."""

    name: str
    split: Split
    cases: list[StoredCase]
    is_published: bool  # whether its split is its publisher's choice
    classes: set[str] = field(init=False)

    def __post_init__(self) -> None:
        self.classes = {name for case in self.cases for name in case.classes}


class Division(NamedTuple):
    groups: list[Group]
    duplicates: list[list[StoredCase]]
    leaks: list[tuple[StoredCase, StoredCase]]  # each case that is left out, and a relative in a later split
    published: set[Split]  # the publisher's splits that were kept


def divide(cases: list[StoredCase], shares: Shares) -> Division:
    """Where a publisher's splits share a patient or picture, the test set stays whole, and then the validation set."""
    relatives = DisjointSet(range(len(cases)))
    for first, second in np.unique(duplicate_pairs([case.fingerprint for case in cases]), axis=0).tolist():
        relatives.merge(first, second)
    _merge_equal(relatives, (match and match[1] for match in (_ROBOFLOW_COPY.search(case.name) for case in cases)))
    duplicates = [[cases[index] for index in each] for each in _subsets(relatives) if len(each) > 1]
    _merge_equal(relatives, (case.patient and folded(case.patient) for case in cases))

    stated = {case.split for case in cases}
    published = {split for split in stated if split} if stated & {"val", "test"} else set()
    if published:
        shares = Shares(0 if "val" in published else shares.val, 0)
    groups, leaks = [], []
    for members in ([cases[index] for index in each] for each in _subsets(relatives)):
        name = min({case.patient for case in members if case.patient} or {case.name for case in members})
        last = max(members, key=lambda case: SPLITS.index(case.split or "train"))
        if published and last.split in ("val", "test"):
            leaks += [(case, last) for case in members if case.split not in (last.split, None)]
            groups.append(Group(name, last.split, [case for case in members if case.split in (last.split, None)], True))
        else:
            groups.append(Group(name, shares.split(name), members, False))
    _fill_gaps([group for group in groups if group.classes], shares)
    return Division(groups, duplicates, leaks, published)


def _fill_gaps(groups: list[Group], shares: Shares) -> None:
    """In a small set, chance can leave a class out of training, or a split without nodules, which training refuses."""
    by_split = defaultdict(list)
    for group in sorted(groups, key=lambda group: _place(group.name)):
        by_split[group.split].append(group)

    def move(group: Group | None, split: Split) -> None:
        if group:
            by_split[group.split].remove(group)
            by_split[split].append(group)
            group.split = split

    def holders(name: str, *splits: Split) -> Iterable[Group]:
        return (group for split in splits for group in by_split[split] if name in group.classes)

    def is_spare(group: Group) -> bool:
        return all(any(other is not group for other in holders(name, "train")) for name in group.classes)

    if shares.val + shares.test < 1:
        for name in sorted({name for group in groups for name in group.classes}):
            if not any(holders(name, "train")):
                move(next((group for group in holders(name, "test", "val") if not group.is_published), None), "train")
    if shares.val and not by_split["val"]:
        move(next(filter(is_spare, by_split["train"]), None), "val")
    if shares.test and not by_split["test"]:
        move(next(filter(is_spare, by_split["train"]), None), "test")


def _merge_equal(relatives: DisjointSet, keys: Iterable[Hashable]) -> None:
    first_with: dict[Hashable, int] = {}
    for index, key in enumerate(keys):
        if key:
            relatives.merge(index, first_with.setdefault(key, index))


def _subsets(relatives: DisjointSet) -> list[list[int]]:
    return sorted(sorted(subset) for subset in relatives.subsets())


def _place(patient: str) -> float:
    key = patient_key(patient)
    return int(key, 16) / 16 ** len(key)
