"""Gathers the log's frames into one record a nodule."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from realtime.sinks.frame_log import LoggedFrame, LoggedNodule

MAX_HISTORY = 128
MAX_STEP_S = 1.0  # between two frames; a longer gap is a pause, in which nothing was seen


class Moment(NamedTuple):
    time_s: float
    score: float
    size_px: float  # the longer side


@dataclass(slots=True)
class Sighting:
    """One id's time on screen. The probe may come back to a nodule, which makes a new sighting."""

    first_frame: int
    first_s: float
    name: str | None
    best: LoggedNodule
    best_frame: int
    doppler: bool  # in the best frame
    last_frame: int = 0
    last_s: float = 0.0
    frames: int = 0
    seen_s: float = 0.0
    history: list[Moment] = field(default_factory=list)
    history_stride: int = 1

    def add(self, line: LoggedFrame, nodule: LoggedNodule) -> None:
        if nodule.score > self.best.score:
            self.best, self.best_frame, self.doppler = nodule, line.frame, line.doppler
        step_s = line.time_s - self.last_s
        unbroken = self.frames > 0 and line.frame == self.last_frame + 1 and step_s <= MAX_STEP_S
        self.last_frame, self.last_s = line.frame, line.time_s
        if line.frozen and self.frames:
            return  # the same picture again
        if self.frames % self.history_stride == 0:
            self.history.append(Moment(line.time_s, nodule.score, max(nodule.size_px)))
        if len(self.history) > MAX_HISTORY:
            self.history, self.history_stride = self.history[::2], self.history_stride * 2
        self.frames, self.seen_s = self.frames + 1, self.seen_s + unbroken * step_s


@dataclass
class Tally:
    """What a log adds up to."""

    sightings: list[Sighting]
    frames: Counter[str]  # all, and those that are no_scan, no_signal, frozen or doppler
    sensitivities: list[str]  # in use on examined frames
    no_signal_s: float


def tally(lines: Iterable[LoggedFrame]) -> Tally:
    by_id: dict[int, Sighting] = {}
    frames, sensitivities = Counter[str](), dict[str, None]()
    no_signal_s = previous_s = 0.0
    for line in lines:
        frames.update(("all", *(flag for flag in ("no_scan", "no_signal", "frozen", "doppler") if getattr(line, flag))))
        no_signal_s, previous_s = no_signal_s + line.no_signal * (line.time_s - previous_s), line.time_s
        if not line.no_scan:
            sensitivities[line.sensitivity] = None
        for nodule in line.nodules:
            if nodule.id not in by_id:
                by_id[nodule.id] = Sighting(line.frame, line.time_s, line.name, nodule, line.frame, line.doppler)
            by_id[nodule.id].add(line, nodule)
    return Tally(list(by_id.values()), frames, list(sensitivities), no_signal_s)
