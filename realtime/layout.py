"""What a scale given by hand was set on: the screen's size, its scan area and its depth ruler."""

from typing import Self

import msgspec

from models.boxes import Pixels
from models.processing import Region


class Layout(msgspec.Struct, frozen=True):
    """Goes into a scanner profile, so it holds nothing from which screen text can be read."""

    screen_size: tuple[int, int]
    area: tuple[int, int, int, int]

    @classmethod
    def of(cls, image: Pixels, area: Region) -> Self:
        return cls(Region.whole(image).size, (area.x0, area.y0, area.x1, area.y1))

    def matches(self, image: Pixels, area: Region) -> bool:
        """Whether a scale set on this layout holds for `image`."""
        sides = zip(self.area[:3], area[:3], strict=True)
        return Region.whole(image).size == self.screen_size and all(abs(then - now) <= 12 for then, now in sides)
