"""Every architectural choice of Prior-Guided DETR. The defaults are the paper's size."""

from typing import Annotated, ClassVar, Literal

import msgspec

from models.documents import Positive

SHAPE_COMPONENTS = 3  # of the shape prior's Gaussian mixture

Stage = Literal[1, 2, 3, 4]
Fusion = Literal["parallel", "spatial", "frequency", "spatial-frequency", "frequency-spatial", "none"]
Interaction = Literal["dense", "last", "sequential", "reversed"]


class PriorDetrConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="name", tag="prior-detr"):
    title: ClassVar[str] = "Prior-Guided DETR"
    duplicate_iou: ClassVar[float] = 0.5

    input_size: Annotated[int, msgspec.Meta(ge=64, multiple_of=32)] = 640
    backbone: str = "resnet50.a1_in1k"  # any timm ResNet
    stage_blocks: tuple[Positive, Positive, Positive, Positive] | None = None  # keep the first few
    block_widths: tuple[Positive, Positive, Positive, Positive] | None = None  # inside; as `trainer.slim` leaves them

    sdfpr_stages: tuple[Stage, ...] = (1, 2, 3, 4)  # Table 6: empty turns SDFPR off
    sdfpr_width: Positive | None = None  # channels that are sampled; the block's own by default
    mix_ffn_ratio: Positive = 4
    dcn: Literal["prior", "dcnv4"] = "prior"  # Table 7
    dcn_groups: Positive = 2

    fusion: Fusion = "parallel"  # Tables 6 and 8: "none" turns MSFFM off
    mixer_ffn_ratio: Positive = 2
    interaction: Interaction = "dense"  # Tables 6 and 9: "last" turns DFI off

    width: Annotated[int, msgspec.Meta(gt=0, multiple_of=16)] = 256
    heads: Positive = 8
    points: Positive = 4
    ffn_width: Positive = 2048
    levels: Literal[3, 4] = 4  # strides 8, 16, 32 and, with 4, 64
    first_encoded_level: Literal[0, 1, 2] = 0  # finer levels are attended to but not updated
    encoder_layers: Positive = 6  # Table 10
    decoder_layers: Positive = 6  # Table 10
    queries: Positive = 300
    query_source: Literal["anchors", "encoder"] = "anchors"
    temperature: float = 20.0

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} must be a multiple of heads {self.heads}")
