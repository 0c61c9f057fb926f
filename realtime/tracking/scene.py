"""What the pictures say, apart from any detection: has the scanner frozen, and has the probe moved?"""

from typing import NamedTuple

from models.processing import Region
from realtime.tracking.freeze import FreezeWatch, Picture
from realtime.tracking.motion import NO_SHIFT, tissue_shift
from realtime.tracking.protocol import Observation


class SceneChange(NamedTuple):
    """Since the frame before."""

    repeat: bool = False
    frozen: bool = False
    shift: tuple[float, float] = NO_SHIFT  # of the tissue, in source pixels


class SceneWatch:
    def __init__(self) -> None:
        self._freeze = FreezeWatch()
        self._last_new: tuple[Picture, Region] | None = None

    def update(self, observation: Observation) -> SceneChange:
        picture, view = Picture(observation.picture), observation.view
        self._freeze.update(picture, observation.time_s)
        if self._freeze.repeat:
            return SceneChange(repeat=True, frozen=self._freeze.frozen)
        last, self._last_new = self._last_new, (picture, view)
        if last is None:
            return SceneChange()
        return SceneChange(shift=tissue_shift(last[0].thumbnail, last[1], picture.thumbnail, view))
