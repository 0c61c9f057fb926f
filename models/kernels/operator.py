"""An operator whose memory may belong to PyTorch or to TensorRT."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

Shape = tuple[int, ...]


class Plan(NamedTuple):
    outputs: list[Shape]  # each of the first input's type
    scratch: Shape | None = None  # float32


@dataclass(frozen=True)
class Operator:
    plan: Callable[..., Plan]  # from the inputs' shapes
    launch: Callable[..., None]  # takes the inputs, the outputs and any scratch, on the current stream
    table_count: int  # how many of the inputs, the last ones, are float32 constants
    output_count: int = 1

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        plan = self.plan(*(x.shape for x in inputs))
        outputs = [inputs[0].new_empty(shape) for shape in plan.outputs]
        scratch = [inputs[0].new_empty(plan.scratch, dtype=torch.float32)] if plan.scratch else []
        self.launch(*inputs, *outputs, *scratch)
        return outputs
