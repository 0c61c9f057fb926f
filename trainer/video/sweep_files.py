"""Writes simulated sweeps as videos, with their labels."""

from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np

from models.command_line import progress_bar
from models.replacing import replacing
from trainer.coco import LabelledImage, LabelledSet
from trainer.video import DEFAULT_FPS
from trainer.video.labels import Label, write_mot
from trainer.video.simulation import PASS_S, SCREEN_SIZE, SweepFrame, simulate_sweep

SIMULATED = "simulated sweep"  # the comment in each video's metadata
_ENCODING = {"preset": "superfast", "crf": "23", "threads": "1"}  # x264's output depends on its number of threads


def normal_stills(sets: list[LabelledSet]) -> list[LabelledImage]:
    return [image for data in sets for image in data.images if not image.names]


def lesion_stills(sets: list[LabelledSet]) -> list[LabelledImage]:
    return [image for data in sets for image in data.images if not image.ignored.all()]


def write_sweeps(
    sets: list[LabelledSet], folder: Path, stills: int | None = None, fps: int = DEFAULT_FPS, seed: int = 0
) -> list[Path]:
    """A video for each set that has lesions, with its labels beside it."""
    folder.mkdir(parents=True, exist_ok=True)
    videos = []
    with progress_bar() as progress:
        for number, data in enumerate(sets):
            rng, lesions = np.random.default_rng([seed, number]), lesion_stills([data])
            if chosen := [lesions[index] for index in rng.permutation(len(lesions))[:stills]]:
                videos.append(folder / f"{data.name.replace('/', '-')}.mp4")
                frames = simulate_sweep(chosen, normal_stills(sets), fps, rng)
                _write(videos[-1], progress.track(frames, len(chosen) * PASS_S * fps, description="frames"), fps)
    return videos


def _write(path: Path, frames: Iterable[SweepFrame], fps: int) -> None:
    labels: list[Label] = []
    with replacing(path) as partial, av.open(partial, "w", "mp4") as container:
        container.metadata["comment"] = SIMULATED
        width, height = SCREEN_SIZE
        stream = container.add_stream("libx264", fps, _ENCODING, width=width, height=height, pix_fmt="yuv420p")
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.screen, "gray")))
            labels += frame.labels
        container.mux(stream.encode(None))
        write_mot(path.with_suffix(".txt"), labels)
