"""A few simulated pictures, and the paper-size recipes as they are set to learn them by heart."""

import json
from itertools import product

import cv2
import numpy as np
from msgspec.structs import replace

from models.ct_processing import to_window
from realtime.ct.lungs import find_lungs
from realtime.ct.phantom import ChestPhantom
from tests.support import write_coco
from trainer.coco import class_names, read_coco
from trainer.config import AugmentationConfig, MsDetRecipe, load_config
from trainer.splits import Splits


def ultrasound_case(folder):
    """With no download the backbone starts at random, so it learns as fast as the rest."""
    changes = {"learning_rate": 2e-4, "backbone_learning_rate": 2e-4, "warmup": 0.02, "batch_size": 4}
    recipe = replace(load_config("ultrasound-paper"), pretrained=False, augmentation=AugmentationConfig(0), **changes)
    return replace(recipe, ema_decay=0.8), _validated_on_itself(write_coco(folder, "train", [62, 95, 205, 240]))


def lung_ct_case(folder):
    recipe = load_config("lung-ct-paper")
    plain = replace(recipe.augmentation, tone=0, salt_and_pepper=0)
    return replace(recipe, augmentation=plain, ema_decay=0.8), _validated_on_itself(_write_slices(folder, "train"))


def on_small_pictures(recipe):
    """Every layer keeps its size."""
    if isinstance(recipe, MsDetRecipe):
        mosaics = replace(recipe.augmentation, mosaic_size=128)
        return replace(recipe, augmentation=mosaics, model=replace(recipe.model, input_size=352))
    return replace(recipe, model=replace(recipe.model, input_size=128))


def _write_slices(folder, split):
    """Two slices through each of the phantom's small solid nodules, masked to the lungs, at 1 mm a pixel."""
    folder.mkdir(parents=True, exist_ok=True)
    volume, images, annotations = ChestPhantom().read(), [], []
    lungs = find_lungs(volume)
    for index, (nodule, offset) in enumerate(product(ChestPhantom.nodules[:2], (0, 1))):
        x, y, z = volume.to_voxels([nodule.centre_mm])[0].tolist()
        picture = to_window(volume.hu[round(z) + offset]) & lungs.mask(round(z) + offset)
        cv2.imwrite(str(folder / f"{split}-{index}.png"), picture)
        height, width = picture.shape
        images.append({"id": index, "file_name": f"{split}-{index}.png", "width": width, "height": height})
        side = nodule.diameter_mm
        corner = (np.array([x, y]) + 0.5 - side / 2).tolist()
        annotations.append({"image_id": index, "category_id": 1, "bbox": [*corner, side, side]})
    path = folder / f"{split}.json"
    categories = [{"id": 1, "name": "nodule"}]
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return path


def _validated_on_itself(path):
    data = read_coco(path)
    return Splits([data], [data], [], class_names([data]))
