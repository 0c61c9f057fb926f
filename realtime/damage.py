"""One way to say that a file cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager

from models.errors import UserError


def damage(name: str, cause: str | None = None) -> UserError:
    return UserError(f"cannot read {name}: {cause or 'it is cut off or damaged'}; copy or export it again")


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    """Parsers raise nearly anything on a damaged file, and their messages may quote it."""
    try:
        yield
    except UserError:
        raise
    except MemoryError as error:
        raise UserError(f"there is not enough memory to read {name}; close other programs") from error
    except Exception as error:
        raise damage(name, error.strerror if isinstance(error, OSError) else None) from error
