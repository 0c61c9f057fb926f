"""The tiny object detection block."""

from torch import Tensor, nn

from models.msdet.layers import Activation, cbs


class TODB(nn.Module):
    """Equations 1 to 3: the stride-8 map, narrowed and upsampled, is added to the stride-4 map."""

    def __init__(self, coarse_width: int, fine_width: int, activation: Activation, refine: nn.Module) -> None:
        super().__init__()
        self.enlarge = nn.Sequential(cbs(coarse_width, fine_width, activation), nn.Upsample(scale_factor=2))
        self.refine = refine

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.refine(self.enlarge(coarse) + fine)
