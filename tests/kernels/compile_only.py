"""Compiles each kind of launch in the shipped network for one architecture, with no GPU or driver."""

import sys
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from models.bundle import open_bundle
from models.fused import fuse
from models.weights import load_network
from tests.kernels.support import cudnn_operators_on_the_cpu

target = GPUTarget("cuda", int(sys.argv[1]), 32)
triton.runtime.driver.set_active(
    SimpleNamespace(get_current_target=lambda: target, get_current_device=lambda: 0, get_current_stream=lambda _: 0)
)
seen = set()


def compile_instead_of_launching(kernel, grid):
    def launch(*arguments, **options):
        # Sizes aside, these choose among a kernel's branches.
        kind = (kernel, *(x if not x else type(x) for x in (getattr(x, "dtype", x) for x in arguments)))
        if kind not in seen:
            seen.add(kind)
            kernel.warmup(*arguments, grid=grid, **options)

    return launch


triton.JITFunction.__getitem__ = compile_instead_of_launching
with cudnn_operators_on_the_cpu(), torch.no_grad():
    fuse(load_network(open_bundle("ultrasound")), torch.float16)(torch.zeros(1, 1, 224, 224, dtype=torch.uint8))
