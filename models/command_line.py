"""What every command shares: flags from its signature, and mistakes as one line with status 2."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn

from cyclopts import App, CycloptsError, Parameter

from models.errors import UserError

if TYPE_CHECKING:
    from rich.progress import Progress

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


def progress_bar(counted: bool = True) -> "Progress":
    """On stderr, and only in a terminal."""
    from rich import console, progress  # slow to load, and --help does without

    stderr = console.Console(stderr=True)
    tail = (
        [progress.MofNCompleteColumn(), progress.TimeRemainingColumn()] if counted else [progress.TimeElapsedColumn()]
    )
    return progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        *tail,
        console=stderr,
        transient=True,
        refresh_per_second=4,
        disable=not stderr.is_terminal,
    )


@contextmanager
def showing_progress(description: str) -> Iterator[None]:
    """For one long step."""
    with progress_bar(counted=False) as progress:
        progress.add_task(description, total=None)
        yield
