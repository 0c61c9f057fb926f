"""The deformable decoder, with boxes as queries (DAB-DETR) refined layer by layer."""

from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor, nn

from models.prior_detr.attention import SineEmbedding
from models.prior_detr.config import PriorDetrConfig
from models.prior_detr.encoder import EncoderLayer
from models.prior_detr.head import Head, Prediction
from models.prior_detr.layers import AddThenNorm, mlp


class Queries(NamedTuple):
    content: Tensor  # [N, Q, C]
    box_logits: Tensor  # [N, Q, 4]


class DecoderLayer(nn.Module):
    """Equation 11: Q_j = FFN(CrossAttn(SelfAttn(Q_{j-1}), K_j, V_j))."""

    def __init__(self, config: PriorDetrConfig, level_sizes: list[int]) -> None:
        super().__init__()
        self.heads = config.heads
        self.query_key = nn.Linear(config.width, 2 * config.width)
        self.value = nn.Linear(config.width, config.width)
        self.output = nn.Linear(config.width, config.width)
        self.norm = AddThenNorm(config.width)
        self.read_memory = EncoderLayer(config, level_sizes)

    def forward(
        self, x: Tensor, position: Tensor, boxes_cxcywh: Tensor, memory: Tensor, visible: Tensor | None
    ) -> Tensor:
        query, key, value = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (*self.query_key(x + position).chunk(2, -1), self.value(x))
        )
        attended = F.scaled_dot_product_attention(query, key, value, visible)
        x = self.norm(x, self.output(attended.transpose(1, 2).flatten(2)))
        return self.read_memory(x, position, boxes_cxcywh, memory)


class Decoder(nn.Module):
    def __init__(self, config: PriorDetrConfig, level_sizes: list[int], classes: int) -> None:
        super().__init__()
        self.embedding = SineEmbedding(config)
        self.position = mlp(2 * config.width, config.width, config.width)
        self.layers = nn.ModuleList(DecoderLayer(config, level_sizes) for _ in range(config.decoder_layers))
        self.heads = nn.ModuleList(Head(config.width, classes) for _ in self.layers)

    def forward(self, queries: Queries, memories: list[Tensor], visible: Tensor | None) -> list[Prediction]:
        """Each layer's prediction. `visible` [N, 1, Q, Q] says which queries may see which."""
        x, box_logits = queries
        predictions = []
        for layer, head, memory in zip(self.layers, self.heads, memories, strict=True):
            boxes = box_logits.sigmoid()
            position = self.position(self.embedding(boxes))
            x = layer(x, position, boxes, memory, visible)
            predictions.append(head(x, box_logits))
            box_logits = predictions[-1].box_logits.detach()
        return predictions
