"""Calls a function in a process of its own, for work that can crash or hang the one it runs in.

`multiprocessing` would run the user's script again, and cannot set the new process's library path.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

PLUGIN_ERROR = "[ERROR]"  # TensorRT swallows a plugin's exception, and prints it after this


class IsolatedCallError(RuntimeError):
    """The function raised an error, crashed or took too long."""


def call_isolated[T](work: Callable[[], T], timeout_s: float | None = None, **environment: str) -> T:
    """`work` and its result must pickle."""
    with tempfile.TemporaryDirectory() as folder:
        outcome = Path(folder, "outcome")
        try:
            process = subprocess.run(
                [sys.executable, "-P", "-m", __name__, outcome],
                input=pickle.dumps(work),
                capture_output=True,
                timeout=timeout_s,
                env=os.environ | environment | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        except subprocess.TimeoutExpired as error:
            raise IsolatedCallError(f"it gave no answer in {timeout_s:g} s") from error
        lines = process.stderr.decode(errors="replace").strip().splitlines()
        first_error = [line for line in lines if line.startswith(PLUGIN_ERROR)][:1]
        if process.returncode or not outcome.exists():
            ending = signal.strsignal(-process.returncode) if process.returncode < 0 else process.returncode
            raise IsolatedCallError(" ".join([f"its process crashed ({ending})", *(first_error or lines[-1:])]))
        result, failure = pickle.loads(outcome.read_bytes())
    if failure:
        raise IsolatedCallError(" ".join([failure, *first_error]))
    return result


def _serve(outcome: Path) -> None:
    answer: tuple[object, str | None]
    try:
        answer = pickle.load(sys.stdin.buffer)(), None
    except Exception as error:
        answer = None, str(error) or repr(error)
    outcome.write_bytes(pickle.dumps(answer))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
