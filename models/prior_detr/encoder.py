"""The deformable encoder."""

import torch
from torch import Tensor, nn

from models.prior_detr.attention import DeformableAttention, SineEmbedding
from models.prior_detr.config import PriorDetrConfig
from models.prior_detr.layers import AddThenNorm, mlp


class EncoderLayer(nn.Module):
    """Deformable attention, then an FFN, each with a skip and LayerNorm."""

    def __init__(self, config: PriorDetrConfig, level_sizes: list[int]) -> None:
        super().__init__()
        self.attention = DeformableAttention(config, level_sizes)
        self.ffn = mlp(config.width, config.ffn_width, config.width)
        self.attention_norm, self.ffn_norm = AddThenNorm(config.width), AddThenNorm(config.width)

    def forward(self, x: Tensor, position: Tensor, boxes_cxcywh: Tensor, memory: Tensor) -> Tensor:
        x = self.attention_norm(x, self.attention(x + position, boxes_cxcywh, memory))
        return self.ffn_norm(x, self.ffn(x))


class Encoder(nn.Module):
    """Updates the tokens of the coarse levels, which attend to every level."""

    cells: Tensor  # [1, tokens, 4]: each updated token's own cell of the picture, as cxcywh
    windows: Tensor  # the same, widened so that an offset of 1 is one cell
    position: Tensor
    token_levels: Tensor

    def __init__(self, config: PriorDetrConfig, level_sizes: list[int]) -> None:
        super().__init__()
        encoded = level_sizes[config.first_encoded_level :]
        cells = torch.cat([_cells(size) for size in encoded])[None]
        position = SineEmbedding(config)(cells[..., :2])
        levels = torch.arange(len(encoded)).repeat_interleave(torch.tensor(encoded) ** 2)
        span = 2 * config.points
        self.register_buffer("cells", cells, persistent=False)
        self.register_buffer("windows", cells * torch.tensor([1, 1, span, span]), persistent=False)
        self.register_buffer("position", position, persistent=False)
        self.register_buffer("token_levels", levels, persistent=False)
        self.level_embedding = nn.Embedding(len(encoded), config.width)
        self.layers = nn.ModuleList(EncoderLayer(config, level_sizes) for _ in range(config.encoder_layers))

    def forward(self, fine: list[Tensor], tokens: Tensor) -> list[Tensor]:
        """Every layer's output E_1 … E_L, given the unchanged `fine` levels, all [N, tokens, C]."""
        position = (self.position + self.level_embedding(self.token_levels)).type_as(tokens)
        outputs = []
        for layer in self.layers:
            tokens = layer(tokens, position, self.windows, torch.cat([*fine, tokens], 1))
            outputs.append(tokens)
        return outputs


def _cells(size: int) -> Tensor:
    steps = (torch.arange(size) + 0.5) / size
    centres = torch.cartesian_prod(steps, steps).flip(1)
    return torch.cat([centres, torch.full_like(centres, 1 / size)], 1)
