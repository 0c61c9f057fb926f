"""A picture of the worst mistakes: a row for each kind."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from models.boxes import Floats, box_centres, box_sizes
from models.processing import Region, to_grey
from realtime.framing import Framing
from trainer.accuracy.mistakes import KINDS, Mistake

COLUMNS = 6
TILE_PX, GAP_PX, LINE_PX = 256, 8, 20
CONTEXT = 5  # a tile's side, against its box's
LEAST_VIEW_PX = 64  # of the source, so that a small lung nodule has some lung around it
LABEL, IGNORED, SHOWN, TEXT, PAPER = "#56b4e9", "#999999", "#ffb000", "#eeeeee", "#202020"


def write_sheet(path: Path, mistakes: list[Mistake], framing: Framing, title: str) -> None:
    """`mistakes` come worst first."""
    rows = {kind: [mistake for mistake in mistakes if mistake.kind == kind] for kind in KINDS}
    heights = [2 * LINE_PX + (TILE_PX + 2 * LINE_PX) * bool(row) for row in rows.values()]
    top = GAP_PX + 2 * LINE_PX
    sheet = Image.new("RGB", (GAP_PX + COLUMNS * (TILE_PX + GAP_PX), top + sum(heights) + GAP_PX), PAPER)
    pen, heading = ImageDraw.Draw(sheet), ImageFont.load_default(17)
    pen.text((GAP_PX, GAP_PX), title, TEXT, heading)
    for place, (meaning, colour) in enumerate({"labelled": LABEL, "the model's": SHOWN, "ignored": IGNORED}.items()):
        pen.text((GAP_PX + 120 * place, GAP_PX + LINE_PX), meaning, colour, heading)
    for (kind, row), height in zip(rows.items(), heights, strict=True):
        cut_short = f", of which these are the {COLUMNS} worst" * (len(row) > COLUMNS)
        pen.text((GAP_PX, top + LINE_PX - 4), f"{kind}: {len(row)}{cut_short}", TEXT, heading)
        for column, mistake in enumerate(row[:COLUMNS]):
            sheet.paste(_captioned(mistake, framing), (GAP_PX + column * (TILE_PX + GAP_PX), top + 2 * LINE_PX))
        top += height
    sheet.save(path)


def _captioned(mistake: Mistake, framing: Framing) -> Image.Image:
    card = Image.new("RGB", (TILE_PX, TILE_PX + 2 * LINE_PX), PAPER)
    card.paste(_tile(mistake, framing))
    caption = f"{mistake.remark}\n{mistake.image.path.name.encode(errors='replace').decode()}"
    ImageDraw.Draw(card).text((0, TILE_PX + 3), caption, TEXT, ImageFont.load_default(14))
    return card


def _tile(mistake: Mistake, framing: Framing) -> Image.Image:
    """Of the scan area alone, since the rest of a screen names the patient. The box at issue is bold."""
    image, area = mistake.image, mistake.image.area(framing)
    view = _view(mistake.box, area)
    scan = Image.fromarray(to_grey(area.crop(image.read())))
    tile = scan.crop(np.subtract(view, area[:2] * 2).tolist()).resize((TILE_PX, TILE_PX)).convert("RGB")
    colours = [IGNORED if ignored else LABEL for ignored in image.ignored] + [SHOWN] * len(mistake.shown)
    for box, colour in zip(np.vstack([image.boxes, mistake.shown.boxes]), colours, strict=True):
        width = 3 if np.array_equal(box, mistake.box) else 1
        edges = (box - view[:2] * 2) * TILE_PX / view.size[0] + np.array([-1, -1, 1, 1]) * (width - 1)
        ImageDraw.Draw(tile).rectangle(edges.tolist(), outline=colour, width=width)
    return tile


def _view(box: Floats, area: Region) -> Region:
    """A square around the box, inside the area as far as it fits."""
    low, high = np.minimum(area[:2], box[:2]), np.maximum(area[2:], box[2:])
    side = round(min(max(CONTEXT * float(box_sizes(box).max()), LEAST_VIEW_PX), float((high - low).max())))
    spare = np.minimum(high - low - side, 0) / 2  # where the square is larger than the area, it is centred
    x, y = np.clip(box_centres(box) - side / 2, low + spare, high - side - spare).round().astype(int).tolist()
    return Region(x, y, x + side, y + side)
