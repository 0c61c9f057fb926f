"""Typed JSON and TOML files, and files that are replaced whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import msgspec

from models.errors import UserError

Positive = Annotated[int, msgspec.Meta(gt=0)]


def read_document[T](path: Path, kind: type[T], remedy: str) -> T:
    """Read a JSON file, or TOML if it is named so, as `kind`."""
    decode = msgspec.toml.decode if path.suffix.lower() == ".toml" else msgspec.json.decode
    try:
        return decode(path.read_text("utf-8-sig"), type=kind, strict=False)  # converters write 3.0 and "3" for 3
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; {remedy}") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except msgspec.DecodeError as error:
        raise UserError(f"{path} is not valid: {error}; {remedy}") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block succeeds."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, document: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
