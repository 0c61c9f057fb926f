"""python -m trainer.video.sweeps"""

from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np

from models.command_line import progress_bar, run_command
from models.documents import replacing
from models.errors import UserError
from trainer.coco import LabelledImage, LabelledSet, read_coco
from trainer.video.labels import Label, write_mot
from trainer.video.simulation import PASS_S, SCREEN_SIZE, SweepFrame, simulate_sweep

DEFAULT_FPS, MIN_FPS, MAX_FPS = 15, 5, 60
SIMULATED = "simulated sweep"  # the comment in each video's metadata
_ENCODING = {"preset": "superfast", "crf": "23", "threads": "1"}  # x264's output depends on its number of threads


def main(*, data: list[Path], out: Path, stills: int | None = None, fps: int = DEFAULT_FPS, seed: int = 0) -> None:
    """Make a video with simulated motion, and its MOT labels, from each file of labelled ultrasound stills.

    Args:
        data: COCO files. Their pictures without a lesion are pooled, and fill the time between lesions.
        out: A new folder for the videos and their labels.
        stills: Sweep at most this many of each file's pictures with a lesion, drawn at random. Each takes 4 s.
        fps: Frames a second.
        seed: The same seed gives the same videos.
    """
    if not MIN_FPS <= fps <= MAX_FPS or seed < 0 or (stills is not None and stills < 1):
        raise UserError(f"--fps must be from {MIN_FPS} to {MAX_FPS}, --stills 1 or more, and --seed 0 or more")
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out} is not an empty folder; choose another --out")
    sets = [read_coco(path) for path in data]
    if len({labelled.name for labelled in sets}) < len(sets):
        raise UserError("two --data files have the same folder and file name, which the videos go by; rename one")
    if not (normal_stills(sets) and lesion_stills(sets)):
        raise UserError("a sweep needs pictures with a lesion and pictures without; add a --data file that has them")
    for video in write_sweeps(sets, out, stills, fps, seed):
        print(video)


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


if __name__ == "__main__":
    run_command(main)
