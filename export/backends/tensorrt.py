"""TensorRT engines, with or without the project's plugins, under a CUDA graph."""

import hashlib
from functools import partial
from pathlib import Path

import torch
import triton

from export.backends.protocol import GPU_BATCH_SIZES, Backend
from export.gpu import describe_gpu
from export.replay import ReplayingBackend
from export.tensorrt.engines import EngineSpec, get_engine, write_engine
from export.tensorrt.runtime import Engine
from export.trial import load_after_trial
from models.bundle import Bundle
from models.card import Precision


class Runner(ReplayingBackend):
    def __init__(self, engines: list[tuple[EngineSpec, bytes]]) -> None:
        spec = engines[0][0]
        self.name, self.precision = "tensorrt" if spec.plugins else "tensorrt-no-plugins", spec.precision
        self._serialised = engines
        loaded = {spec.batch_size: Engine(serialised) for spec, serialised in engines}
        super().__init__(lambda size: loaded[size].new_forward(), spec.bundle.card.architecture.input_size)

    def save(self, folder: Path) -> list[Path]:
        return [write_engine(spec, serialised, folder) for spec, serialised in self._serialised]


def load(bundle: Bundle, precision: Precision, plugins: bool = True) -> Backend:
    gpu = describe_gpu()
    specs = [EngineSpec(bundle, precision, size, plugins, gpu) for size in GPU_BATCH_SIZES]
    engines = [(spec, get_engine(spec)) for spec in specs]
    digests = [hashlib.sha256(serialised).digest() for _, serialised in engines]
    versions = torch.__version__, triton.__version__
    return load_after_trial(partial(Runner, engines), bundle, digests, specs[0].identity(), versions)


load_without_plugins = partial(load, plugins=False)
