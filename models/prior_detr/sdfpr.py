"""SDFPR: the spatially adaptive deformable FFN with prior regularisation."""

from torch import Tensor, nn

from models.prior_detr.config import PriorDetrConfig
from models.prior_detr.layers import DepthwiseConv, NormThenAdd
from models.prior_detr.prior_dcn import DCNv4, PriorDCN


class SDFPR(nn.Module):
    """Figure 3: y = x + LN(PriorDCN(x)), then y + LN(PW(GELU(DW3×3(PW(y)))))."""

    def __init__(self, channels: int, config: PriorDetrConfig) -> None:
        super().__init__()
        width = config.sdfpr_width or channels
        hidden = width * config.mix_ffn_ratio
        self.dcn = (PriorDCN if config.dcn == "prior" else DCNv4)(channels, width, config.dcn_groups)
        self.mix_ffn = nn.Sequential(
            nn.Linear(channels, hidden), DepthwiseConv(hidden, 3), nn.GELU(), nn.Linear(hidden, channels)
        )
        self.dcn_norm, self.ffn_norm = NormThenAdd(channels), NormThenAdd(channels)
        # Zero gains, so that a pretrained backbone starts unchanged.
        nn.init.zeros_(self.dcn_norm.weight)
        nn.init.zeros_(self.ffn_norm.weight)

    def forward(self, x: Tensor) -> Tensor:  # [N, C, H, W]
        x = x.permute(0, 2, 3, 1)
        x = self.dcn_norm(x, self.dcn(x))
        x = self.ffn_norm(x, self.mix_ffn(x))
        return x.permute(0, 3, 1, 2)
