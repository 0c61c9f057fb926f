"""The extended receptive domain."""

from torch import Tensor, nn

from models.msdet.layers import Activation, cbs

DILATIONS = (1, 3, 5)


class ERD(nn.Module):
    """Figure 6 and equation 4: three dilated 3×3 branches, a 1×1 branch and the identity, summed."""

    def __init__(self, width: int, activation: Activation) -> None:
        super().__init__()
        dilated = [cbs(width, width, nn.Identity, 3, dilation=dilation) for dilation in DILATIONS]
        self.branches = nn.ModuleList([*dilated, cbs(width, width, nn.Identity)])
        self.activation = activation()

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(sum((branch(x) for branch in self.branches), x))
