"""This process's memory."""

import re
import sys
from pathlib import Path

import numpy as np

LARGEST_KEPT_BYTES = 31 << 20  # glibc's limit is 32 MiB, which holds a 4K frame


def keep_freed_frames() -> None:
    """Or each frame's memory goes back to the system, and faulting it in again costs more than converting its colours.

    glibc keeps freed blocks of up to the largest size that it has seen freed; see M_MMAP_THRESHOLD in mallopt(3).
    """
    np.empty(LARGEST_KEPT_BYTES, np.uint8)


def peak_memory_mb() -> int:
    """Its largest resident size. On Linux, `getrusage` would give the parent's where that was larger."""
    if sys.platform != "linux":
        import resource  # Windows has none, and the pipeline needs this module

        return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return round(int(kibibytes) * 1024 / 1e6)
