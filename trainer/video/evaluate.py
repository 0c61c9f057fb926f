"""python -m trainer.video.evaluate"""

import logging
from pathlib import Path

from models.card import Precision
from models.command_line import run_command

log = logging.getLogger(__name__)


def main(
    *,
    videos: list[Path],
    model: str = "ultrasound",
    labels: Path | None = None,
    fps: float | None = None,
    backend: str = "auto",
    precision: Precision | None = None,
) -> None:
    """Measure tracking on labelled ultrasound video, through the pipeline that realtime.run uses.

    Args:
        videos: Videos, MOTChallenge folders (img1 and gt), or folders of either.
        model: A shipped model's name, or a bundle's folder.
        labels: One video's MOT labels. By default, the .txt or .json file of its name, or gt/gt.txt.
        fps: The rate of a folder of frames. By default, what its seqinfo.ini says.
        backend: As for trainer.evaluate.
        precision: As for trainer.evaluate.
    """
    from realtime.detector import load_detector  # here, since --help needs none of them
    from trainer.video.clips import find_clips
    from trainer.video.figures import SIMULATED_NOTE, print_figures
    from trainer.video.recording import record

    clips, detector = find_clips(videos, labels, fps), load_detector(model, backend, precision)
    recordings = {str(clip.path): record(clip, detector) for clip in clips}
    print(f"{detector.bundle.name} on {detector.backend.name} in {detector.backend.precision}")
    for name, recording in recordings.items():
        if blind := len(recording.as_run.times_s) - len(recording.steps):
            log.warning("NO SCAN on %d frames of %s: any lesions in them count as missed", blind, name)
    print_figures(recordings, detector.bundle.card.thresholds)
    if any(clip.is_simulated for clip in clips):
        print(SIMULATED_NOTE)


if __name__ == "__main__":
    run_command(main)
