"""report.html. It is made to be passed on, so it names no file, path, address or series."""

import base64
from pathlib import Path
from typing import Literal

import jinja2

from models.card import ModelCard
from models.replacing import replacing
from realtime.sinks.pictures import thumbnail
from realtime.summary import RunSummary

TEMPLATES = Path(__file__).with_name("templates")


def write_report(
    path: Path, kind: Literal["frames", "ct"], summary: RunSummary, card: ModelCard, **findings: object
) -> None:
    """`findings` is what the template of that kind lists."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.globals["saved"] = lambda picture: picture.read_bytes() if picture.exists() else None
    environment.globals["thumbnail"] = thumbnail
    page = environment.get_template(f"{kind}.html.jinja").stream(run=summary, card=card, **findings)
    with replacing(path) as unfinished:
        page.dump(str(unfinished), encoding="utf-8")
