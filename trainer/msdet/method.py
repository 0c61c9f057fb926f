"""MSDet, as the training loop sees it."""

from dataclasses import replace
from typing import cast

from torch import Tensor

from models.boxes import Pixels
from models.bundle import Bundle
from models.errors import UserError
from models.msdet.network import MsDet
from realtime.ct.phantom import ChestPhantom
from realtime.ct.scan import Scan
from realtime.detector import load_detector
from trainer.coco import LabelledImage
from trainer.config import MsDetRecipe
from trainer.dataset import Targets
from trainer.inheritance import inherited_network
from trainer.method import Method
from trainer.msdet.dataset import SliceSet
from trainer.msdet.loss import detection_loss
from trainer.msdet.mining import with_mistakes
from trainer.prediction import predict
from trainer.processes import from_main
from trainer.splits import Splits


class MsDetMethod(Method):
    def __init__(self, recipe: MsDetRecipe, splits: Splits, parent: Bundle | None = None) -> None:
        self.parent = parent
        self.recipe, self.data = recipe, SliceSet(_training_slices(recipe, splits, parent), splits.classes, recipe)
        self.limits = ["It was trained on single axial slices, and has not been validated clinically."]
        if recipe.augmentation.simulated_nodule:
            self.limits.append("Simulated nodules (solid, ground-glass, and masses up to 60 mm) were part of training.")

    def new_network(self, resuming: bool) -> MsDet:
        if self.parent:
            return cast(MsDet, inherited_network(self.parent, self.data.classes))
        network = MsDet(self.recipe.model, len(self.data.classes))
        network.fit_anchors(self.data.nodule_sizes())
        return network

    def loss(self, network: MsDet, pictures: Tensor, targets: Targets) -> Tensor:
        return detection_loss(network, pictures, targets, self.recipe.loss)

    def parity_pictures(self) -> list[Pixels]:
        """A slice through each of the phantom's nodules."""
        phantom = ChestPhantom()
        scan = Scan.of(phantom)
        slices = scan.volume.to_voxels([nodule.centre_mm for nodule in phantom.nodules])[:, 2].round().astype(int)
        return [self.data.framing.prepare(f.examined, scan.area, f.pixel_mm) for f in map(scan.frame, slices)]


def _training_slices(recipe: MsDetRecipe, splits: Splits, parent: Bundle | None) -> list[LabelledImage]:
    by_folder = {data.folder_name: data for data in splits.train}
    if unknown := recipe.box_offsets.keys() - by_folder.keys():
        raise UserError(f"box_offsets names {min(unknown)}, which is not a --data folder; mend or remove it")
    images = [
        replace(image, boxes=image.boxes + recipe.box_offsets.get(folder, 0))
        for folder, data in by_folder.items()
        for image in data.images
    ]
    if not recipe.mine_mistakes:
        return images
    if parent is None:
        raise UserError("mine_mistakes needs a model whose mistakes to find; give --from")
    found = from_main(lambda: predict(load_detector(parent.folder), replace(splits.train[0], images=images)))
    return list(with_mistakes(images, found))
