"""How much memory this process has needed."""

import re
import resource
import sys
from pathlib import Path


def peak_memory_mb() -> int:
    """Its largest resident size. On Linux, `getrusage` would give the parent's where that was larger."""
    if sys.platform != "linux":
        return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return round(int(kibibytes) * 1024 / 1e6)
