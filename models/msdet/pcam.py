"""The position channel attention mechanism."""

import torch
from torch import Tensor, nn


class PCAM(nn.Module):
    """Equations 7 to 10. Its gains start at zero, so it starts as the identity.

    Products are scaled by their length, which the paper leaves out. Channel attention then does not
    sharpen with the picture's size, so a network trained on patches serves whole slices.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key = nn.Linear(width, width // 8), nn.Linear(width, width // 8, bias=False)
        self.value = nn.Linear(width, width)
        self.beta, self.gamma = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        channels = x.flatten(2)  # [N, C, H·W]
        positions = channels.mT
        queries, keys = self.query(positions), self.key(positions)
        by_position = (queries / keys.shape[-1] ** 0.5 @ keys.mT).softmax(-1) @ self.value(positions)
        by_channel = (channels / channels.shape[-1] @ positions).softmax(-1) @ channels
        return x + (self.beta * by_position.mT + self.gamma * by_channel).reshape(x.shape)
