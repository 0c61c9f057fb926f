"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A mistake the user can mend. The message is one line: the cause, then the remedy."""


@contextmanager
def importing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around imports that need an extra, so that a missing package is answered with how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(f"{purpose} needs {error.name}; install it with pip install '.[{extra}]'") from error
