"""python -m benchmarks.gpu"""

import importlib.util
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
import triton

from benchmarks.operators import time_operators
from export.backends.choice import BACKENDS, allowed_choices
from export.gpu import describe_gpu
from export.isolation import call_isolated
from export.tensorrt import import_library, library_name
from export.untrained import paper_size_bundle
from models.bundle import Bundle, open_bundle
from models.command_line import run_command
from models.errors import UserError
from realtime.comparison import BASELINE, compare_backends
from realtime.machine import describe_machine
from realtime.measurement import Workload
from realtime.sources.choice import open_source

CHECKOUT = Path(__file__).parents[1]
FRAMES, PAPER_SIZE_FRAMES = 1000, 40


def main(*, source: str = "phantom") -> None:
    """Run the GPU tests and benchmarks, and print a report in Markdown. The status is 1 if anything fails.

    Args:
        source: A file or folder for the end-to-end figures. The phantom needs no PyAV.
    """
    if describe_gpu() is None:
        raise UserError("no NVIDIA GPU can be used, so there is nothing to check; `make test` needs none")
    if open_source(source).info.live:
        raise UserError("give a file, a folder or phantom; realtime.bench times a live source")
    with ThreadPoolExecutor(1) as pool:  # the export takes minutes of one core
        paper_size = pool.submit(call_isolated, paper_size_bundle)
        passed, test_summary = _run_tests()
    networks = [
        *_network_rows(open_bundle("ultrasound"), source, FRAMES),
        *_network_rows(open_bundle("lung-ct"), "phantom-ct", FRAMES),
        *_network_rows(paper_size.result(), source, PAPER_SIZE_FRAMES),
    ]
    operators = [
        (
            t.name,
            f"{t.side}² × {t.channels}",
            f"{t.pytorch_us:.1f}",
            f"{t.fused_us:.1f}",
            _times(t.pytorch_us / t.fused_us),
        )
        for t in time_operators()
    ]
    print(f"- Machine: {describe_machine()}\n- Software: {_software()}\n- Source: {source}\n- Tests: {test_summary}")
    _print_table(("Network", "Backend", "p50 ms", "p99 ms", "vs eager", "Batched fps", "End-to-end fps"), networks)
    _print_table(("Operator", "Map", "PyTorch µs", "Fused µs", "Speed-up"), operators)
    sys.exit(0 if passed and not any("failed" in row for row in networks) else 1)


def _run_tests() -> tuple[bool, str]:
    command = [sys.executable, "-m", "pytest", "--gpu", "-q", "-n4", "--dist=loadfile", "tests/kernels", "tests/gpu"]
    result = subprocess.run(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True)
    print(result.stdout, file=sys.stderr)
    return result.returncode == 0, result.stdout.strip().rpartition("\n")[2]


def _network_rows(bundle: Bundle, source: str, frames: int) -> Iterator[Sequence[str]]:
    name = f"{bundle.name}, {bundle.card.architecture.input_size}²"
    choices = [BASELINE, *(c for c in allowed_choices(bundle, precision="float16") if BACKENDS[c.backend].needs_gpu)]
    workload = Workload(source, None, frames, str(bundle.folder))
    results = {result.backend: result for result in compare_backends(bundle, workload, choices)}
    for choice in choices:
        if (result := results.get(choice.backend)) is None:
            yield name, " ".join(choice), "failed", "", "", "", ""
            continue
        model = result.timings["model_only"]
        yield (
            name,
            " ".join(choice),
            *(f"{model['sequential'].latency_ms[p]:.2f}" for p in ("p50", "p99")),
            _times(result.speedup["model_only"]["sequential"]) if result.speedup else "",
            f"{model['pipelined'].fps:.0f}",
            f"{max(timing.fps for timing in result.timings['end_to_end'].values()):.0f}",
        )


def _software() -> str:
    name = library_name()
    tensorrt = f"{name} {import_library().__version__}" if importlib.util.find_spec(name) else "no TensorRT"
    return f"PyTorch {torch.__version__}, Triton {triton.__version__}, {tensorrt}"


def _times(ratio: float) -> str:
    return f"{ratio:.1f}×"


def _print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print()
    for row in (headings, ["---"] * 2 + ["--:"] * (len(headings) - 2), *rows):
        print("|", " | ".join(row), "|")


if __name__ == "__main__":
    run_command(main)
