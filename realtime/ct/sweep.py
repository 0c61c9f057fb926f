"""A scan's swept slices → its nodules."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from models.card import ModelCard
from realtime.ct.judging import judge
from realtime.ct.linking import SliceBoxes
from realtime.ct.scan import Scan
from realtime.records import TrackedFrame, TrackedNodule


class Sweep:
    """A nodule is known only once the slices beyond it are, so the whole scan is swept before any is shown."""

    def __init__(self, scan: Scan, swept: Iterable[TrackedFrame], card: ModelCard) -> None:
        self.scan, self.in_training = scan, card.was_trained_on(scan.series.uid, scan.series.patient_id)
        self._captured_s: list[float] = []
        seen: list[tuple[int, TrackedNodule]] = []
        for tracked in swept:
            self._captured_s.append(tracked.frame.captured_s)
            seen += [(tracked.index, box) for box in tracked.nodules]
        found = SliceBoxes(
            np.array([index for index, _ in seen], np.int64),
            np.array([box.box for _, box in seen], np.float32).reshape(-1, 4),
            np.array([box.score for _, box in seen], np.float32),
        )
        judged = judge(found, scan.volume)
        self.candidates = [nodule for nodule, _ in judged]
        self.nodules = [nodule for nodule in self.candidates if nodule.score >= card.thresholds.keep]
        self._shown: dict[int, dict[int, TrackedNodule]] = defaultdict(dict)  # by slice, then by id
        for number, (nodule, members) in enumerate(judged[: len(self.nodules)], 1):
            for index, box in map(seen.__getitem__, members):
                self._shown[index].setdefault(number, dataclasses.replace(box, id=number, score=nodule.score))

    @property
    def stopped(self) -> bool:
        return len(self._captured_s) < len(self.scan.volume.hu)

    @property
    def incomplete(self) -> tuple[str, ...]:
        """Each reason why a nodule may have gone unseen."""
        unswept = f"only {len(self._captured_s)} of {len(self.scan.volume.hu)} slices were examined"
        return self.scan.info.incomplete + (unswept,) * self.stopped

    def frames(self) -> Iterator[TrackedFrame]:
        """The slices again, with the nodules' boxes. Ids are places in `nodules`, from 1."""
        for index, captured_s in enumerate(self._captured_s):
            frame = dataclasses.replace(self.scan.slice(index), captured_s=captured_s)
            yield TrackedFrame(index, frame, frame.area, tuple(self._shown[index].values()))
