"""run.json, and setup.json from which it can be made again."""

from typing import Literal

import msgspec

from models.card import ModelCard, Precision

Status = Literal["complete", "incomplete", "stopped", "failed", "interrupted"]


class RunSummary(msgspec.Struct, kw_only=True):
    format_version: int = 1
    status: Status
    error: str | None
    source: str
    source_kind: str
    simulated: bool
    model: str
    weights_sha256: str
    backend: str
    precision: Precision
    frames: int
    no_scan_frames: int
    dropped: int | None  # unknown if the run was interrupted
    nodules: int = 0
    fps: float
    latency_ms: dict[str, float]  # from capture until every sink has the frame
    # CT scans only:
    incomplete: tuple[str, ...] = ()
    seriesuid: str | None = None
    series: str | None = None  # which was taken, where there was a choice
    in_training: bool = False


class Setup(msgspec.Struct, kw_only=True):
    """What a report needs beside the frames. It is written before the first of them."""

    format_version: int = 1
    run: RunSummary  # as it stands if the run never ends
    card: ModelCard
    estimates_malignancy: bool


def describe(run: RunSummary, is_ct: bool) -> str:
    """For the person who ran it."""
    simulated = " simulated" if run.simulated else ""
    if is_ct:
        lines = [
            *([f"{run.series[0].upper()}{run.series[1:]}."] if run.series else []),
            f"Nodules: {run.nodules}. Swept {run.frames}{simulated} slices ({run.backend}, {run.precision}).",
            *(f"INCOMPLETE: {reason}." for reason in run.incomplete),
        ]
        return "\n".join(lines)
    examined = run.frames - run.no_scan_frames
    found = f"Nodule sightings: {run.nodules}" if examined else "NO SCAN: nothing was examined"
    return (
        f"{found}. Examined {examined} of {run.frames}{simulated} frames "
        f"at {run.fps:g} fps, {run.dropped} dropped ({run.model} model, {run.backend}, {run.precision})."
    )
