"""Every architectural choice of MSDet. The defaults are the paper's size."""

from typing import Annotated, ClassVar, Literal

import msgspec

from models.documents import Positive

Width = Annotated[int, msgspec.Meta(gt=0, multiple_of=8)]


class MsDetConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="name", tag="msdet"):
    title: ClassVar[str] = "MSDet"
    duplicate_iou: ClassVar[float] = 0.3  # a pixel's shift costs a box of four pixels nearly half its IoU

    input_size: Annotated[int, msgspec.Meta(ge=64, multiple_of=32)] = 640
    widths: tuple[Width, Width, Width, Width, Width] = (32, 64, 128, 256, 512)  # at strides 2 to 32
    stage_blocks: tuple[Positive, Positive, Positive, Positive] = (1, 2, 3, 1)
    activation: Literal["silu", "relu"] = "silu"
    todb: bool = True
    erd: bool = True
    pcam: bool = True
    candidates: Positive = 256  # the best anchors, which are all that leaves the network

    @property
    def strides(self) -> tuple[int, ...]:
        return (4, 8, 16, 32) if self.todb else (8, 16, 32)
