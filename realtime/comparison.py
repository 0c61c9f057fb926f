"""Backends against PyTorch eager, on the same frames."""

import logging
import multiprocessing
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import msgspec
import numpy as np

from export.backends.choice import BackendUnavailableError, Choice
from export.parity import TOLERANCES, agree
from models.bundle import Bundle
from models.card import Precision
from models.command_line import progress_bar
from models.errors import UserError
from realtime.measurement import Measurement, Timing, Workload, measure

log = logging.getLogger(__name__)
BASELINE = Choice("eager", "float32")


class BackendResult(msgspec.Struct):
    backend: str
    precision: Precision
    timings: dict[str, dict[str, Timing]]
    speedup: dict[str, dict[str, float]] | None  # over eager's faster schedule in the same scope
    peak_memory_mb: float
    agreement: float | None  # share of the pictures on which it finds what eager finds


def compare_backends(bundle: Bundle, workload: Workload, choices: Iterable[Choice]) -> list[BackendResult]:
    """One that cannot run is left out, with a warning. Each is taken from `choices` only when its turn comes."""
    measured = _measure_each(workload, choices)
    return [_compare(*choice, m, measured.get(BASELINE), bundle) for choice, m in measured.items()]


def _measure_each(workload: Workload, choices: Iterable[Choice]) -> dict[Choice, Measurement]:
    """Each in a fresh process, so that none inherits another's memory or spinning threads."""
    measured = {}
    with progress_bar() as progress:
        for choice in progress.track(choices, description="backends"):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                try:
                    measured[choice] = process.submit(measure, workload, *choice).result()
                except (BackendUnavailableError, BrokenProcessPool) as error:
                    log.warning("left out %s in %s: %s", *choice, error)
    if not measured:
        raise UserError("no backend can run this model; see the reasons above")
    return measured


def _compare(
    backend: str, precision: Precision, measured: Measurement, eager: Measurement | None, bundle: Bundle
) -> BackendResult:
    result = BackendResult(backend, precision, measured.timings, None, measured.peak_memory_mb, None)
    if eager:
        eager_fps = {scope: max(t.fps for t in timings.values()) for scope, timings in eager.timings.items()}
        result.speedup = {
            scope: {schedule: round(t.fps / eager_fps[scope], 2) for schedule, t in timings.items()}
            for scope, timings in measured.timings.items()
        }
        pairs = zip(eager.detections, measured.detections, strict=True)
        result.agreement = float(
            np.mean([agree(*p, bundle.card.thresholds.show, TOLERANCES[precision]) for p in pairs])
        )
    return result
