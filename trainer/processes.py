"""The processes that torchrun or accelerate started for one run. With no launcher, there is one."""

from collections.abc import Callable
from datetime import timedelta

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from torch import nn
from torch.nn.parallel import DistributedDataParallel

LONGEST_WAIT = timedelta(hours=1)  # for the main process, which validates alone


def join_processes() -> PartialState:
    """The first call waits for them all; later ones only describe them."""
    return PartialState(cpu=not torch.cuda.is_available(), timeout=LONGEST_WAIT)


def from_main[T](make: Callable[[], T]) -> T:
    """Only the main process calls `make`, and every process gets its result. Tensors must be on the CPU."""
    return broadcast_object_list([make() if join_processes().is_main_process else None])[0]


def averaging_gradients(module: nn.Module) -> nn.Module:
    """Only gradients of what the result's `forward` returns are averaged."""
    if join_processes().num_processes == 1:
        return module
    return DistributedDataParallel(module, static_graph=True)  # which allows for layers that a variant never uses
