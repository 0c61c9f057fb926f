"""Runs a kernel on memory that TensorRT owns. Nothing here needs TensorRT."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import DTypeLike
from torch import Tensor

from models.kernels.operator import Operator, Shape


class Buffer(NamedTuple):
    """A dense array."""

    address: int
    shape: Shape
    dtype: DTypeLike


def enqueue(
    operator: Operator, inputs: Sequence[Buffer], outputs: Sequence[Buffer], workspace: int, stream: int | None
) -> None:
    """Launch on `stream`, without copying, allocating or waiting.

    With no stream the addresses are the host's, for Triton's interpreter.
    """
    scratch = operator.plan(*(buffer.shape for buffer in inputs)).scratch
    buffers = [*inputs, *outputs, *([Buffer(workspace, scratch, np.float32)] if scratch else [])]
    with torch.cuda.stream(None if stream is None else torch.cuda.get_stream_from_external(stream)):
        operator.launch(*(_view(buffer, on_gpu=stream is not None) for buffer in buffers))


def _view(buffer: Buffer, on_gpu: bool) -> Tensor:
    layout = {"data": (buffer.address, False), "shape": tuple(buffer.shape), "typestr": np.dtype(buffer.dtype).str}
    if on_gpu:  # version 2 of the interface knows no streams, so it never synchronises
        return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=layout | {"version": 2}))
    return torch.from_numpy(np.asarray(SimpleNamespace(__array_interface__=layout | {"version": 3})))
