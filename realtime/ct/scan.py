"""A chest CT, ready to be swept."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from models.ct_processing import to_window
from models.errors import UserError
from models.processing import Region
from realtime.ct.coverage import cut_sides, shortcomings
from realtime.ct.lungs import Lungs, NoLungsError, find_lungs
from realtime.ct.phantom import ChestPhantom
from realtime.ct.reading.protocol import MAX_VOXELS, Series, Study
from realtime.ct.volume import Volume
from realtime.records import Frame
from realtime.sources.protocol import Frames, Source, SourceInfo

MORE_LUNG = 1.05
SLICES_PER_S = 15  # in the window and the overlay video


@dataclass(eq=False)
class Scan(Source):
    """A source of slices, feet first."""

    series: Series
    uid: str  # what results call it
    volume: Volume  # axial
    lungs: Lungs
    info: SourceInfo
    note: str | None = None  # which series was taken, where there was a choice

    @classmethod
    def of(cls, series: Series, name: str | None = None, max_voxels: int = MAX_VOXELS) -> Self:
        return cls.of_volume(series, series.read(max_voxels), name)

    @classmethod
    def of_volume(cls, series: Series, stored: Volume, name: str | None = None) -> Self:
        """`stored` is what was read from `series`, or a changed copy."""
        volume = stored.axial()
        lungs = find_lungs(volume)  # first: that it is no chest matters more than any fault
        if volume.fault:
            raise UserError(f"{series.label} cannot be used: {volume.fault}")
        simulated = isinstance(series, ChestPhantom)
        info = SourceInfo(
            name or series.uid,
            "CT scan",
            simulated=simulated,
            frame_count=len(volume.hu),
            ct=True,
            incomplete=tuple(shortcomings(volume, lungs)),
        )
        return cls(series, series.uid, volume, lungs, info)

    @cached_property
    def area(self) -> Region:
        return self.lungs.area

    def slice(self, index: int) -> Frame:
        """To be shown."""
        image = to_window(self.volume.hu[index])
        return Frame(image, index / SLICES_PER_S, area=self.area, pixel_mm=self.volume.pixel_mm)

    def frame(self, index: int) -> Frame:
        """To be examined."""
        return replace(self.slice(index), mask=self.lungs.mask(index))

    def frames(self) -> Frames:
        yield from map(self.frame, range(len(self.volume.hu)))


def open_scan(study: Study, name: str, max_voxels: int = MAX_VOXELS) -> Scan:
    """The study's best series that shows lungs; or, if that cuts them off, a later one that shows more."""
    if not study.series:
        raise (UserError if study.damaged else NoLungsError)(study.refusal)
    best: Scan | None = None
    for series in study.series:
        try:
            scan = Scan.of(series, name, max_voxels)
        except NoLungsError:
            if best is None and series is study.series[-1]:
                raise
            continue
        if best is None or scan.lungs.litres > MORE_LUNG * best.lungs.litres:
            best = scan
        if not cut_sides(best.lungs):
            break
    assert best is not None
    if (count := len(study.series)) > 1:
        best.note = f"{best.series.label} was taken of {count}, preferring whole, original, axial and thin ones"
    return best
