"""What every command shares: flags from its signature, and mistakes as one line with status 2."""

import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from cyclopts import App, CycloptsError, Parameter
from rich import progress
from rich.console import Console

from models.errors import UserError

INTERRUPTED_STATUS = 130


def run_command(command: Callable[..., None]) -> None:
    """The first line of `command`'s module says how it is typed."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # stop as cleanly as on Ctrl-C
    app = App(
        name=sys.modules[command.__module__].__doc__,
        default_command=command,
        default_parameter=Parameter(consume_multiple=True, negative_iterable=()),
        version_flags=(),
        help_format="plaintext",
    )
    try:
        action, flags, _ = app.parse_args(print_error=False, exit_on_error=False)
        action(*flags.args, **flags.kwargs)
    except CycloptsError as error:
        _fail(f"{error} See --help.")
    except (UserError, OSError) as error:
        _fail(str(error))
    except ModuleNotFoundError as error:
        _fail(f"this needs the package {error.name}, which is missing; reinstall Nodulescope")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED_STATUS)


def _fail(message: str) -> NoReturn:
    print("error:", " ".join(message.splitlines()), file=sys.stderr)
    sys.exit(2)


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
