"""A training recipe. The defaults are the paper's."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from models.documents import read_document
from models.prior_detr.config import Positive, PriorDetrConfig

CONFIG_FOLDER = Path(__file__).with_name("configs")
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


class TrainConfig(Section, frozen=True):
    model: PriorDetrConfig = PriorDetrConfig()
    loss: LossConfig = LossConfig()
    denoising: DenoisingConfig = DenoisingConfig()
    augmentation: AugmentationConfig = AugmentationConfig()
    pretrained: bool = True
    frozen_stages: Literal[0, 1, 2, 3, 4] = 0  # with the stem; SDFPR inside them would stay off
    epochs: Positive = 200
    batch_size: Positive = 2
    learning_rate: Weight = 1e-4
    backbone_learning_rate: Weight = 1e-5
    warmup: Share = 0.0  # share of the steps
    weight_decay: Weight = 1e-4
    gradient_clip: Weight = 0.1
    ema_decay: Share = 0.999
    mixed_precision: bool = True
    validate_every: Positive = 5  # epochs
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        if any(stage <= self.frozen_stages for stage in self.model.sdfpr_stages):
            raise ValueError("a frozen stage cannot hold SDFPR, which would never learn")


def load_config(name_or_file: str) -> TrainConfig:
    shipped = {path.stem: path for path in sorted(CONFIG_FOLDER.glob("*.toml"))}
    remedy = f"give a TOML or JSON recipe (docs/training.md), or one of {', '.join(shipped)}"
    return read_document(shipped.get(name_or_file, Path(name_or_file)), TrainConfig, remedy)
