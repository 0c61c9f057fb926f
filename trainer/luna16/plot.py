"""The FROC curve as an SVG picture."""

from pathlib import Path
from xml.etree import ElementTree

import jinja2

from models.errors import UserError
from models.replacing import replacing
from trainer.luna16.curve import CPM_POINTS, Froc

TEMPLATE = Path(__file__).with_name("plot.svg.jinja")


def check_plot_path(path: Path) -> None:
    """Only an earlier SVG may be replaced, which also protects the input tables."""
    if path.exists() and not _is_svg(path):
        raise UserError(f"{path} exists and is not an SVG picture; choose another --plot")
    if path.suffix.lower() != ".svg":
        raise UserError(f"the plot is an SVG picture, but {path} is not named so; end --plot with .svg")


def write_plot(path: Path, froc: Froc) -> None:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    picture = environment.from_string(TEMPLATE.read_text("utf-8")).render(froc=froc, cpm_points=CPM_POINTS)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        partial.write_text(picture, "utf-8")


def _is_svg(path: Path) -> bool:
    try:
        return path.is_file() and ElementTree.parse(path).getroot().tag.rpartition("}")[2] == "svg"
    except ElementTree.ParseError:
        return False
