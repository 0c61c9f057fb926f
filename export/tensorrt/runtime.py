"""The calls to TensorRT's runtime."""

import hashlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from export.cache import CacheEntry
from export.replay import Forward
from export.tensorrt import RTX, import_library
from export.tensorrt.logger import LOGGER, require
from export.tensorrt.plugins import register_plugins
from models.processing import NetworkOutput

trt = import_library()


class Engine:
    def __init__(self, serialised: bytes) -> None:
        register_plugins()
        self._runtime = trt.Runtime(LOGGER)
        self._engine = require(self._runtime.deserialize_cuda_engine(serialised), "load the engine")
        self._stored_kernels = CacheEntry("tensorrt-{}.kernels", hashlib.sha256(serialised).digest())
        self._settings = []
        if trt.__name__ == RTX:  # it compiles an engine's kernels for each new context, unless they are cached
            self._settings.append(self._engine.create_runtime_config())
            self._kernels = self._settings[0].create_runtime_cache()
            if stored := self._stored_kernels.read():
                self._kernels.deserialize(stored)
            self._settings[0].set_runtime_cache(self._kernels)

    def new_forward(self) -> Forward:
        forward = _Context(require(self._engine.create_execution_context(*self._settings), "prepare the engine"), self)
        if self._settings and self._stored_kernels.read() is None:
            self._stored_kernels.write(bytes(self._kernels.serialize()))
        return forward


class _Context:
    """An execution context with outputs of its own, whose addresses never change."""

    def __init__(self, context: Any, engine: Engine) -> None:
        self._context, self._engine = context, engine  # released in this order: the context uses the kernel cache
        self._outputs = [torch.empty(tuple(context.get_tensor_shape(n)), device="cuda") for n in NetworkOutput._fields]

    def __call__(self, pictures: Tensor) -> Sequence[Tensor]:
        for name, tensor in zip(("pictures", *NetworkOutput._fields), (pictures, *self._outputs), strict=True):
            require(self._context.set_tensor_address(name, tensor.data_ptr()), f"bind {name}")
        require(self._context.execute_async_v3(torch.cuda.current_stream().cuda_stream), "run the engine")
        return self._outputs
