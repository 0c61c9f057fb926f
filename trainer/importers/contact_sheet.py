"""A sheet of imported pictures with their labels, to be checked by eye."""

from collections import defaultdict
from itertools import chain, cycle, islice, zip_longest
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from trainer.coco import LabelledImage, LabelledSet

SHEET = "contact-sheet.jpg"
COLUMNS, MAX_TILES = 6, 48
TILE, CAPTION, GAP = (300, 240), 36, 8  # pixels
COLOURS = ("#39e75f", "#ff5c5c", "#4cc9ff", "#ffd23f", "#e27bff", "#ff9f40")
IGNORED_COLOUR, TEXT_COLOUR, PAPER = "#b0b0b0", "#f0f0f0", "#24272b"
Choice = tuple[str, LabelledImage]  # with its split


def draw_contact_sheet(path: Path, sets: list[LabelledSet]) -> None:
    chosen = _choose(sets)
    colours = dict(zip(sorted({name for data in sets for name in data.category_ids}), cycle(COLOURS), strict=False))
    step = TILE[0] + GAP, TILE[1] + CAPTION + GAP
    size = min(COLUMNS, len(chosen)) * step[0] + GAP, -(-len(chosen) // COLUMNS) * step[1] + GAP
    sheet = Image.new("RGB", size, PAPER)
    for place, (split, image) in enumerate(chosen):
        row, column = divmod(place, COLUMNS)
        sheet.paste(_tile(split, image, colours), (GAP + column * step[0], GAP + row * step[1]))
    sheet.save(path, quality=90, subsampling=0)


def _choose(sets: list[LabelledSet]) -> list[Choice]:
    """As many of each split and class, normal pictures included, so that a rare mistake shows too."""
    kinds, rng = defaultdict(list), np.random.default_rng(0)
    for rank, data in enumerate(sets):
        for index in rng.permutation(len(data.images)):
            kinds[rank, _taught(data.images[index])].append((rank, index))
    in_turn = filter(None, chain.from_iterable(zip_longest(*kinds.values())))
    return [(sets[rank].path.stem, sets[rank].images[index]) for rank, index in sorted(islice(in_turn, MAX_TILES))]


def _taught(image: LabelledImage) -> tuple[str, ...]:
    return tuple(sorted({name for name, ignored in zip(image.names, image.ignored, strict=True) if not ignored}))


def _tile(split: str, image: LabelledImage, colours: dict[str, str]) -> Image.Image:
    """The picture is read as training reads it."""
    pixels = image.read()
    picture = ImageOps.contain(Image.fromarray(pixels if pixels.ndim == 2 else pixels[..., ::-1]), TILE)
    tile, font = Image.new("RGB", (TILE[0], TILE[1] + CAPTION), PAPER), ImageFont.load_default(13)
    tile.paste(picture, (0, CAPTION))
    draw = ImageDraw.Draw(tile)
    boxes = image.boxes * np.tile(np.divide(picture.size, image.size), 2) + (-2, CAPTION - 2, 1, CAPTION + 1)
    for box, name, ignored in zip(boxes.tolist(), image.names, image.ignored, strict=True):
        draw.rectangle(box, outline=IGNORED_COLOUR if ignored else colours[name], width=1 if ignored else 2)
    name = "/".join(image.path.parts[-2:]).removeprefix("pictures/")
    draw.text((0, 1), name if len(name) <= 42 else f"{name[:20]}...{name[-20:]}", TEXT_COLOUR, font)
    left = 0.0
    for word in (f"{split}:", *(_taught(image) or ["normal"])):
        draw.text((left, 18), word, colours.get(word, TEXT_COLOUR), font)
        left += draw.textlength(f"{word} ", font)
    return tile
