"""What every command shares: flags from its signature, and mistakes as one line with status 2."""

import signal
import sys
from collections.abc import Callable

import tyro
from rich import progress
from rich.console import Console

from models.errors import UserError

INTERRUPTED_STATUS = 130


def run_command(command: Callable[..., None]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as cleanly as on Ctrl-C
    try:
        tyro.cli(command)
    except (UserError, OSError) as error:
        print("error:", " ".join(str(error).splitlines()), file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_STATUS)


def progress_bar() -> progress.Progress:
    """On stderr, and only in a terminal."""
    console = Console(stderr=True)
    return progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not console.is_terminal,
    )
