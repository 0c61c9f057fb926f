"""python -m trainer.video.tune"""

from pathlib import Path

from models.command_line import run_command
from models.errors import UserError


def main(*, model: str, data: list[Path], videos: list[Path] | None = None, fps: float | None = None) -> None:
    """Choose the thresholds of each sensitivity on validation data, and write them into the model's card.

    Args:
        model: A shipped model's name, or a bundle's folder.
        data: COCO files of validation stills.
        videos: Labelled validation videos, as for trainer.video.evaluate. By default, sweeps simulated from --data.
        fps: The rate of a folder of frames. By default, what its seqinfo.ini says.
    """
    import msgspec  # here, since --help needs none of them
    from msgspec.structs import replace

    from models.bundle import CARD
    from models.documents import write_json
    from realtime.detector import load_detector
    from trainer.coco import read_coco
    from trainer.video.clips import find_clips
    from trainer.video.figures import SIMULATED_NOTE, print_figures
    from trainer.video.recording import record
    from trainer.video.sensitivities import (
        MIN_LESION_STILLS,
        MIN_NORMAL_STILLS,
        can_sweep,
        choose_sensitivities,
        record_sweeps,
    )

    validation, clips = [read_coco(path) for path in data], find_clips(videos or [], fps=fps)
    if not clips and not can_sweep(validation):
        raise UserError(
            f"sweeps need {MIN_LESION_STILLS} pictures with a lesion and {MIN_NORMAL_STILLS} without; "
            "give more --data, or --videos"
        )
    detector = load_detector(model)
    recordings = {str(clip.path): record(clip, detector) for clip in clips} or record_sweeps(detector, validation)
    thresholds = choose_sensitivities(detector, validation, list(recordings.values()))
    write_json(card := detector.bundle.folder / CARD, replace(detector.bundle.card, thresholds=thresholds))
    print(f"{card}: {msgspec.json.encode(thresholds.sensitivities).decode()}\n\nOn the videos that chose them:")
    print_figures(recordings, thresholds)
    if not clips or any(clip.is_simulated for clip in clips):
        print(SIMULATED_NOTE)


if __name__ == "__main__":
    run_command(main)
