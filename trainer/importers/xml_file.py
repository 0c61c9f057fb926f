"""An XML label file."""

from pathlib import Path
from xml.etree import ElementTree

from models.errors import UserError


def read_xml(path: Path, root_tag: str) -> ElementTree.Element:
    try:
        root = ElementTree.fromstring(path.read_bytes().strip())
    except (ElementTree.ParseError, OSError, ValueError, LookupError) as error:  # the last two: a rare encoding
        raise UserError(f"cannot read {path} as XML: {error}; mend it, or export it again") from error
    if root.tag != root_tag:
        raise UserError(
            f"{path} starts with <{root.tag}>, not <{root_tag}>; check the format's name, or export it again"
        )
    return root
