"""Each backend against PyTorch eager, on a simulated source."""

import multiprocessing
from collections.abc import Iterator
from typing import NamedTuple

from demo.equipment import Equipment
from demo.markup import render
from demo.stage import Caption
from demo.turns import taking_turn
from demo.visits import Run
from export.backends.choice import Choice, allowed_choices
from models.errors import UserError
from realtime.comparison import BASELINE, BackendResult, compare_backends
from realtime.machine import describe_machine
from realtime.measurement import Workload

LENGTHS = {"Quick": 30, "Full": 300}  # in frames


class Bar(NamedTuple):
    label: str
    fps: float
    speedup: float | None
    is_baseline: bool


def compare(equipment: Equipment, run: Run, model: str, length: str) -> str:
    detector = equipment.detectors[model]
    source = "phantom-ct" if detector.framing.is_ct else "phantom"
    workload = Workload(source, None, LENGTHS[length], str(detector.bundle.folder.resolve()))
    choices = allowed_choices(detector.bundle)
    with taking_turn(equipment.benchmarking, "another visitor is running the benchmark; try again in a minute"):
        run.on_stop(_end_measurement)
        try:
            results = compare_backends(detector.bundle, workload, _announced(run, choices))
        except UserError:
            if not run.stopped:
                raise
        finally:
            run.finish()  # while it is still this run's turn
    if run.stopped:
        run.show(Caption(text="Stopped"))
        return ""
    run.show(Caption(text="Finished"))
    return _chart(model, choices, results)


def _chart(model: str, choices: list[Choice], results: list[BackendResult]) -> str:
    timed = [Choice(result.backend, result.precision) for result in results]
    return render(
        "benchmark",
        model=model,
        machine=describe_machine(),
        frames=results[0].timings["end_to_end"]["pipelined"].frames,
        results=results,
        bars={scope: [_bar(result, scope) for result in results] for scope in results[0].timings},
        has_baseline=BASELINE in timed,
        left_out=[" ".join(choice) for choice in choices if choice not in (*timed, BASELINE)],
    )


def _bar(result: BackendResult, scope: str) -> Bar:
    fps = max(timing.fps for timing in result.timings[scope].values())
    speedup = max(result.speedup[scope].values()) if result.speedup else None
    return Bar(f"{result.backend} {result.precision}", fps, speedup, (result.backend, result.precision) == BASELINE)


def _announced(run: Run, choices: list[Choice]) -> Iterator[Choice]:
    for done, choice in enumerate(choices):
        if run.stopped:
            return
        text = f"Timing {choice.backend} in {choice.precision} ({done + 1} of {len(choices)})"
        run.show(Caption(text=text, running=True, progress=done / len(choices)))
        yield choice


def _end_measurement() -> None:
    """Each backend is timed in a child process, and the demo starts no others through `multiprocessing`."""
    for process in multiprocessing.active_children():
        process.terminate()
