"""What each of a data set's labels is called in training."""

import re
from collections.abc import Iterable

from models.card import ANY_NODULE
from models.errors import UserError
from trainer.coco import plain_name
from trainer.importers.records import Box

BACKGROUND, IGNORE, ALL_OTHERS = "background", "ignore", "*"
# A mask's value or colour, a class number, or the name that 3D Slicer or ITK-SNAP gives by default.
_NAMELESS = re.compile(r"\d+|#[0-9a-f]{6}|(segment|label)[_ ]\d+(_\d+)?")


class Classes:
    def __init__(self, renames: Iterable[str] = ()) -> None:
        """Each of `renames` is OLD=NEW."""
        self._new_names = {BACKGROUND: BACKGROUND}
        self._met: set[str] = set()
        for rename in renames:
            old, _, new = map(plain_name, rename.rpartition("="))
            if not (old and new):
                raise UserError(f"--classes takes OLD=NEW, not {rename!r}; for example, 1=benign 2=malignant")
            self._new_names[old] = new

    def is_background(self, name: str) -> bool:
        return self._new_name(name) == BACKGROUND

    def is_ignored(self, name: str) -> bool:
        return self._new_name(name) == IGNORE

    def renamed(self, boxes: list[Box]) -> list[Box]:
        """Without those of the background."""
        return [
            Box(ANY_NODULE, box.corners, True) if name == IGNORE else box._replace(name=name)
            for box in boxes
            if (name := self._new_name(box.name)) != BACKGROUND
        ]

    def require_names(self) -> None:
        """A nameless label that is alone is the nodule. Among others, it may be a class, an instance or an organ."""
        nameless = sorted(name for name in self._met if _NAMELESS.fullmatch(name))
        unexplained = [name for name in nameless if name not in self._new_names and ALL_OTHERS not in self._new_names]
        if unexplained and len((self._met | self._new_names.keys()) - {BACKGROUND}) > 1:
            raise UserError(
                f"these labels have no name: {', '.join(unexplained[:10])}; say what each is, as in "
                f"--classes '{unexplained[0]}=benign' (or ={BACKGROUND}), or give --classes '*={ANY_NODULE}'"
            )

    @property
    def never_met(self) -> list[str]:
        return sorted(self._new_names.keys() - self._met - {BACKGROUND, ALL_OTHERS})

    def _new_name(self, name: str) -> str:
        self._met.add(name := plain_name(name))
        default = self._new_names.get(ALL_OTHERS, ANY_NODULE if _NAMELESS.fullmatch(name) else name)
        return self._new_names.get(name, default)
