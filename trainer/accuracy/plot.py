"""Precision-recall curves as an SVG picture."""

from pathlib import Path

import jinja2
import numpy as np

from trainer.accuracy.curves import RECALLS
from trainer.accuracy.summary import Summary
from trainer.metrics import ANY_CLASS, AT_50, AT_75

TEMPLATE = Path(__file__).with_name("plot.svg.jinja")


def write_curves(path: Path, curves: dict[str, np.ndarray], summary: Summary) -> None:
    """`curves` as `Scoring.curves` gives them."""
    panels = {
        iou: {name: (curve[place].mean(), _reached(curve[place])) for name, curve in curves.items()}
        for iou, place in ((0.5, AT_50), (0.75, AT_75))
    }
    template = jinja2.Template(TEMPLATE.read_text("utf-8"), autoescape=True, undefined=jinja2.StrictUndefined)
    path.write_text(template.render(panels=panels, summary=summary, any_class=ANY_CLASS), "utf-8")


def _reached(precision: np.ndarray) -> list[list[float]]:
    """[points, (recall, precision)], as far as any threshold gets."""
    return np.column_stack([RECALLS, precision])[precision > 0].tolist()
