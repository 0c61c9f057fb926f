"""python -m trainer.video.sweeps"""

from pathlib import Path

from models.command_line import run_command
from models.errors import UserError
from trainer.video import DEFAULT_FPS

MIN_FPS, MAX_FPS = 5, 60


def main(*, data: list[Path], out: Path, stills: int | None = None, fps: int = DEFAULT_FPS, seed: int = 0) -> None:
    """Make a video with simulated motion, and its MOT labels, from each file of labelled ultrasound stills.

    Args:
        data: COCO files. Their pictures without a lesion are pooled, and fill the time between lesions.
        out: A new folder for the videos and their labels.
        stills: Sweep at most this many of each file's pictures with a lesion, drawn at random. Each takes 4 s.
        fps: Frames a second.
        seed: The same seed gives the same videos.
    """
    from trainer.coco import read_coco  # here, since --help needs none of them
    from trainer.video.sweep_files import lesion_stills, normal_stills, write_sweeps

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


if __name__ == "__main__":
    run_command(main)
