"""The hardware that a figure was measured on."""

import contextlib
import platform

from export.backends.protocol import CORES
from export.gpu import describe_gpu


def describe_machine() -> str:
    parts = [f"{CORES} cores", platform.machine(), platform.system()]
    with contextlib.suppress(ImportError):  # without PyTorch, no backend has used a GPU
        parts += filter(None, [describe_gpu()])
    return ", ".join(parts)
