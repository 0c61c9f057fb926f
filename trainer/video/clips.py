"""Finds labelled videos: files with labels beside them, and MOTChallenge's folders of frames."""

import configparser
from dataclasses import dataclass
from pathlib import Path

import av

from models.errors import UserError
from realtime.sources.choice import open_source
from realtime.sources.protocol import Source
from trainer.video.labels import Label, read_labels
from trainer.video.sweep_files import SIMULATED

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".mpg", ".ts"}
MOT_FRAMES, MOT_LABELS, MOT_INFO = "img1", "gt/gt.txt", "seqinfo.ini"


@dataclass(frozen=True)
class Clip:
    path: Path
    source: Source
    labels_path: Path
    labels: list[Label]

    @property
    def is_simulated(self) -> bool:
        """Made by `sweeps`, or with frames that its JSON labels call fading."""
        if self.path.suffix != ".mp4":
            return False
        with av.open(self.path) as container:
            fades = self.labels_path.suffix == ".json" and any(label.ignored for label in self.labels)
            return fades or container.metadata.get("comment") == SIMULATED

    def check_length(self, frames: int) -> None:
        if (last := max((label.frame for label in self.labels), default=-1) + 1) > frames:
            raise UserError(f"{self.labels_path} labels frame {last}, but {self.path} has {frames}; give its labels")


def find_clips(paths: list[Path], labels: Path | None = None, fps: float | None = None) -> list[Clip]:
    """`labels` is for a single video, and `fps` for folders of frames that do not state their rate."""
    videos = list(dict.fromkeys(video for path in paths for video in _videos_in(path)))
    if labels and len(videos) > 1:
        raise UserError("--labels is for one video; put each video's labels beside it, under its name with .txt")
    return [_open(video, labels, fps, alone=len(videos) == 1) for video in videos]


def _videos_in(path: Path) -> list[Path]:
    if not path.exists():
        raise UserError(f"{path} does not exist; check the path")
    if path.is_file() or (path / MOT_FRAMES).is_dir():
        return [path]
    entries = [entry for entry in sorted(path.iterdir()) if not entry.name.startswith(".")]
    if videos := [e for e in entries if e.suffix.lower() in VIDEO_SUFFIXES or (e / MOT_FRAMES).is_dir()]:
        return videos
    raise UserError(f"{path} holds no video, and no {MOT_FRAMES} folder of frames; give a video")


def _open(video: Path, labels: Path | None, fps: float | None, alone: bool) -> Clip:
    if video.is_dir():
        source, places = open_source(video / MOT_FRAMES, fps or _frame_rate(video)), [video / MOT_LABELS]
    else:
        source, places = open_source(video), [video.with_suffix(".txt"), video.with_suffix(".json")]
        places += [video.parent / MOT_LABELS] if alone else []
    if not (labels := labels or next(filter(Path.is_file, places), None)):
        raise UserError(f"{video} has no labels; save them as {places[0]} (empty if it has no lesion)")
    clip = Clip(video, source, labels, read_labels(labels))
    if source.info.frame_count:
        clip.check_length(source.info.frame_count)
    return clip


def _frame_rate(folder: Path) -> float:
    info = configparser.ConfigParser()
    try:
        info.read(folder / MOT_INFO, "utf-8-sig")
        return info.getfloat("Sequence", "frameRate")
    except (configparser.Error, ValueError) as error:
        raise UserError(f"{folder} has no {MOT_INFO} with a frameRate; give its rate with --fps") from error
