"""When each frame of a cine loop was taken."""

from collections.abc import Iterator, Sequence
from itertools import chain, compress, pairwise, repeat
from statistics import median

from pydicom.dataset import Dataset
from pydicom.tag import Tag
from pydicom.valuerep import DT

from realtime.dicom.dataset import number, numbers

_INTERVAL_RANGE_S = (1e-4, 60)


def frame_intervals_s(dataset: Dataset) -> Iterator[float] | None:
    """From each frame to the next, without end, by the most exact timing that is usable. None if there is none."""
    fixed = [(number(dataset.get("FrameTime")) or 0) / 1000]
    vector = [ms / 1000 for ms in (numbers(dataset.get("FrameTimeVector")) or ())[1:]]  # it starts with 0
    points_to_fixed = dataset.get("FrameIncrementPointer") == Tag("FrameTime")
    candidates = (
        _between(dataset, "FrameContentSequence", "FrameReferenceDateTime"),
        _between(dataset, "FrameContentSequence", "FrameAcquisitionDateTime"),
        _between(dataset, "TemporalPositionSequence", "TemporalPositionTimeOffset"),
        *((fixed, vector) if points_to_fixed else (vector, fixed)),
        *([1 / rate] for key in ("CineRate", "RecommendedDisplayFrameRate") if (rate := number(dataset.get(key)))),
    )
    return next(filter(None, map(_mended, candidates)), None)


def _mended(intervals_s: Sequence[float]) -> Iterator[float] | None:
    """The usual interval stands in for a few that are zero, negative or missing."""
    shortest_s, longest_s = _INTERVAL_RANGE_S
    sane = [shortest_s <= interval_s <= longest_s for interval_s in intervals_s]
    if 2 * sum(sane) <= len(sane):  # as in a volume, whose slices share one time
        return None
    usual_s = median(compress(intervals_s, sane))
    return chain((each_s if ok else usual_s for each_s, ok in zip(intervals_s, sane, strict=True)), repeat(usual_s))


def _between(dataset: Dataset, sequence: str, keyword: str) -> list[float]:
    """The intervals between the times that an enhanced file gives its frames."""
    try:
        times = [group[sequence][0][keyword].value for group in dataset.get("PerFrameFunctionalGroupsSequence") or ()]
        if keyword.endswith("DateTime"):
            return [(later - earlier).total_seconds() for earlier, later in pairwise(map(DT, times))]
        return [later - earlier for earlier, later in pairwise(times)]
    except (LookupError, TypeError, ValueError) as _:
        return []
