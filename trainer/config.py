"""A training recipe. The defaults are the paper's."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from models.card import Architecture
from models.documents import Positive, read_document
from models.errors import UserError
from models.msdet.config import MsDetConfig
from models.prior_detr.config import PriorDetrConfig

CONFIG_FOLDER = Path(__file__).with_name("configs")
Settings = dict[str, Any]  # a recipe's keys as they are written, unchecked
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Weight = Annotated[float, msgspec.Meta(ge=0)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class LossConfig(Section, frozen=True):
    score: Literal["focal", "iou-aware"] = "focal"
    score_weight: Weight = 1.0
    class_weight: Weight = 1.0
    l1_weight: Weight = 5.0  # Table 11: 0 leaves a term out
    giou_weight: Weight = 2.0
    queries_per_box: Positive = 1
    proposals_per_box: Positive = 1


class SliceLossConfig(Section, frozen=True):
    score: Literal["focal", "varifocal"] = "focal"
    box_weight: Weight = 2.0


class DenoisingConfig(Section, frozen=True):
    groups: Annotated[int, msgspec.Meta(ge=0)] = 5
    label_flip: Share = 0.2
    box_noise: Share = 0.4
    negatives: bool = False


class AugmentationConfig(Section, frozen=True):
    """How often each change is made. Left and right are always swapped half the time."""

    reframe: Share = 0.5  # zoom, pan, tilt and aspect
    tone: Share = 0.0  # gain, contrast, depth gain, blur, speckle and compression
    side_by_side: Share = 0.0
    calipers: Share = 0.0
    plain_ending: Share = 0.0  # the last share of the epochs goes without side-by-side views


class SliceAugmentationConfig(Section, frozen=True):
    """How often each change is made to a patch. Patches are always mirrored and turned by right angles."""

    mosaic_size: Annotated[int, msgspec.Meta(ge=64, multiple_of=32)] = 640  # of a picture made of four patches
    aimed: Share = 0.55  # at a nodule or a hard negative, where the slice has one
    reframe: Share = 0.5  # any angle, and zoom
    tone: Share = 0.5  # brightness, contrast, sharpness and noise
    salt_and_pepper: Share = 0.1
    lung_mask: Share = 1.0  # less teaches a model to take unmasked slices too
    mend_specks: Share = 0.0
    enlarge: Share = 0.0  # a large nodule into a mass
    simulated_nodule: Share = 0.0
    plain_ending: Share = 0.0  # the last share of the epochs has less reframing, toning and mending


class Recipe(Section, frozen=True, kw_only=True):
    model: Architecture
    optimizer: Literal["adamw", "sgd"] = "adamw"
    epochs: Positive = 200
    batch_size: Positive = 2  # over all processes together
    learning_rate: Weight = 1e-4
    warmup: Share = 0.0  # share of the steps
    weight_decay: Weight = 1e-4
    gradient_clip: Weight = 0.1
    ema_decay: Share = 0.999
    mixed_precision: bool = True
    validate_every: Positive = 5  # epochs
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0


class PriorDetrRecipe(Recipe, frozen=True, kw_only=True):
    model: PriorDetrConfig = PriorDetrConfig()
    loss: LossConfig = LossConfig()
    denoising: DenoisingConfig = DenoisingConfig()
    augmentation: AugmentationConfig = AugmentationConfig()
    pretrained: bool = True
    frozen_stages: Literal[0, 1, 2, 3, 4] = 0  # with the stem; SDFPR inside them would stay off
    backbone_learning_rate: Weight = 1e-5

    def __post_init__(self) -> None:
        if any(stage <= self.frozen_stages for stage in self.model.sdfpr_stages):
            raise ValueError("a frozen stage cannot hold SDFPR, which would never learn")
        if self.pretrained and self.model.block_widths:
            raise ValueError("block_widths has no pretrained weights, so train without it and then run trainer.slim")


class MsDetRecipe(Recipe, frozen=True, kw_only=True):
    model: MsDetConfig = MsDetConfig()
    loss: SliceLossConfig = SliceLossConfig()
    augmentation: SliceAugmentationConfig = SliceAugmentationConfig()
    mine_mistakes: bool = False  # those of the model that is being fine-tuned
    box_offsets: dict[str, float] = {}  # by data folder: pixels by which its training boxes move right and down
    optimizer: Literal["adamw", "sgd"] = "sgd"
    batch_size: Positive = 8
    learning_rate: Weight = 0.01
    warmup: Share = 0.015
    weight_decay: Weight = 5e-4
    gradient_clip: Weight = 10.0


AnyRecipe = PriorDetrRecipe | MsDetRecipe


class _NamedModel(msgspec.Struct, frozen=True):
    name: Literal["prior-detr", "msdet"] = "prior-detr"


class _NamesItsModel(msgspec.Struct):
    model: _NamedModel = _NamedModel()


def load_config(name_or_file: str, **changes: Any) -> AnyRecipe:
    return as_recipe(read_settings(name_or_file) | changes, name_or_file)


def read_settings(name_or_file: str) -> Settings:
    """From a shipped recipe's name, a TOML or JSON recipe, or a run's run.json."""
    shipped = {path.stem: path for path in sorted(CONFIG_FOLDER.glob("*.toml"))}
    remedy = f"give a TOML or JSON recipe (docs/training.md), or one of {', '.join(shipped)}"
    settings = read_document(shipped.get(name_or_file, Path(name_or_file)), Settings, remedy)
    return settings["config"] if isinstance(settings.get("config"), dict) else settings


def as_recipe(settings: Settings, origin: str) -> AnyRecipe:
    try:
        if msgspec.convert(settings, _NamesItsModel).model.name == "msdet":
            return msgspec.convert(settings, MsDetRecipe, strict=False)
        return msgspec.convert(settings, PriorDetrRecipe, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"{origin} is not valid: {error}; docs/training.md describes a recipe") from error
