"""Typed JSON and TOML files."""

import re
from pathlib import Path
from typing import Annotated

import msgspec

from models.errors import UserError
from models.replacing import replacing

Positive = Annotated[int, msgspec.Meta(gt=0)]


def read_document[T](path: Path, kind: type[T], remedy: str) -> T:
    """Read a JSON file, or TOML if it is named so, as `kind`."""
    decode = msgspec.toml.decode if path.suffix.lower() == ".toml" else msgspec.json.decode
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; {remedy}") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    if not text or text.isspace():  # as TOML, it would ask for every default
        raise UserError(f"{path} is empty; {remedy}")
    try:
        return decode(text, type=kind, strict=False)  # converters write 3.0 and "3" for 3
    except msgspec.DecodeError as error:
        raise UserError(f"{path} is not valid: {_with_line(str(error), text)}; {remedy}") from error


def _with_line(fault: str, text: str) -> str:
    """msgspec places a fault in JSON by its byte, which no editor shows."""
    if not (place := re.search(r"\(byte (\d+)\)$", fault)):
        return fault
    offset = len(text.encode()[: int(place[1])].decode(errors="ignore"))
    line, column = text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
    return f"{fault[: place.start()]}(at line {line}, column {column}: {text[offset : offset + 12]!r})"


def write_json(path: Path, document: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
