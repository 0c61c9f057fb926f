"""What a command costs, from its start to its exit. For Linux."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

from models.errors import UserError


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float | None = None


def command_cost(module: str, *arguments: str) -> Cost:
    """A process's peak memory starts from its parent's, so call this while that is small."""
    start_s = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", module, *arguments], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise UserError(f"{module} failed; see its message above")
    return Cost(time.perf_counter() - start_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
