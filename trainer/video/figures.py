"""Prints the figures of recorded videos."""

from typing import get_args

import numpy as np
from rich.console import Console
from rich.table import Column, Table

from models.card import Sensitivity, Thresholds
from trainer.video.intervals import Stretches
from trainer.video.recording import Recording
from trainer.video.scoring import VideoAccuracy, score_videos

PROMPT_S = 0.3
SIMULATED_NOTE = "\nThe motion is simulated: these are not figures for real nodule video."


def print_figures(recordings: dict[str, Recording], thresholds: Thresholds) -> None:
    """All videos together, without tracking and at each sensitivity; then each video at the normal one."""
    every = recordings.values()
    columns = {"no tracking": score_videos([recording.untracked(thresholds.show) for recording in every])}
    for level in get_args(Sensitivity):
        columns[level] = score_videos([recording.tracked(thresholds, level) for recording in every])
    stretches = Stretches([recording.as_run for recording in every])
    print(f"{columns['normal'].lesions} lesions in {columns['normal'].minutes:.1f} minutes")
    print(f"The intervals are over {stretches}\n")
    table = Table("", *(Column(name, justify="right") for name in columns), box=None, pad_edge=False)
    for row in zip(*(_figures(accuracy, stretches) for accuracy in columns.values()), strict=True):
        table.add_row(row[0][0], *(text for _, text in row))
    Console().print(table)
    if len(recordings) > 1:
        print("\nAt normal sensitivity:")
        for name, recording in recordings.items():
            alone = score_videos([recording.tracked(thresholds)])
            print(
                f"{name}: {alone.tracked} of {alone.lesions} lesions tracked, "
                f"{alone.false_tracks_per_minute:.1f} false tracks a minute"
            )


def _figures(accuracy: VideoAccuracy, stretches: Stretches) -> list[tuple[str, str]]:
    waits_s, (tracked, false) = np.array(accuracy.first_box_s), stretches.estimates(accuracy)
    figures = [
        ("lesions tracked", accuracy.tracked, "d"),
        ("  share", accuracy.tracked / accuracy.lesions if accuracy.lesions else None, ".1%"),
        ("  95% interval", tracked.interval(".0%"), "s"),
        ("false tracks", accuracy.false_tracks, "d"),
        ("  a minute", accuracy.false_tracks_per_minute, ".1f"),
        ("  95% interval", false.interval(".1f"), "s"),
        ("lesion-free frames boxed", accuracy.normal_frames_boxed, ".1%"),
        ("first box, median s", np.median(waits_s) if waits_s.size else None, ".2f"),
        ("  mean s", waits_s.mean() if waits_s.size else None, ".2f"),
        (f"  within {PROMPT_S} s", (waits_s.round(6) <= PROMPT_S).mean() if waits_s.size else None, ".1%"),
        ("ids a lesion", accuracy.ids_per_lesion, ".2f"),
        ("id switches", accuracy.id_switches, "d"),
        ("HOTA", accuracy.hota.hota, ".3f"),
        ("  DetA", accuracy.hota.detection, ".3f"),
        ("  AssA", accuracy.hota.association, ".3f"),
    ]
    return [(name, "-" if value is None else format(value, style)) for name, value, style in figures]
