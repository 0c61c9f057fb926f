"""DFI: which encoder features each decoder layer reads."""

import numpy as np
import torch
from torch import Tensor, nn

from models.prior_detr.config import PriorDetrConfig


class FeatureInteraction(nn.Module):
    """Equations 8 to 10: M_i = Ψ([E_i ‖ Σ_{r>i} Γ(E_r)]), and decoder layer j reads M_{L-j+1}.

    Table 9's other mappings read the E_i unfused. With unequal depths the decoder's layers are
    spread evenly over the encoder's.
    """

    def __init__(self, config: PriorDetrConfig) -> None:
        super().__init__()
        last, width = config.encoder_layers - 1, config.width
        descending = np.linspace(last, 0, config.decoder_layers).round().astype(int).tolist()
        self.sources: list[int] = {
            "last": [last] * config.decoder_layers,
            "sequential": descending[::-1],
        }.get(config.interaction, descending)
        fused = range(last if config.interaction == "dense" else 0)
        self.align = nn.ModuleList(nn.Linear(width, width) for _ in fused)  # Γ, of E_2 … E_L
        self.compress = nn.ModuleList(  # Ψ, for M_1 … M_{L-1}
            nn.Sequential(nn.Linear(2 * width, width), nn.LayerNorm(width)) for _ in fused
        )

    def forward(self, encoded: list[Tensor]) -> list[Tensor]:
        """One memory per decoder layer."""
        memories, deeper = list(encoded), None
        for i in reversed(range(len(self.compress))):
            aligned = self.align[i](encoded[i + 1])
            deeper = aligned if deeper is None else deeper + aligned
            memories[i] = self.compress[i](torch.cat([encoded[i], deeper], -1))
        return [memories[i] for i in self.sources]
