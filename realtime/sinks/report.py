"""report.html. It is made to be passed on, so it names no file, path or address."""

import base64
from collections.abc import Iterable
from pathlib import Path

import jinja2

from models.card import ModelCard
from realtime.sinks.overlay import Overlay
from realtime.sinks.sightings import Sighting
from realtime.summary import RunSummary

TEMPLATE = Path(__file__).with_name("report.html.jinja")


def write_report(
    path: Path, summary: RunSummary, sightings: Iterable[Sighting], card: ModelCard, overlay: Overlay
) -> None:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    template = environment.from_string(TEMPLATE.read_text("utf-8"))
    page = template.stream(run=summary, sightings=list(sightings), card=card, malignancy=overlay.malignancy)
    page.dump(str(path), encoding="utf-8")
