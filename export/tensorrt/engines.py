"""Which engine is wanted, and getting it from the cache or the builder."""

import hashlib
import importlib
import importlib.util
import logging
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import models.kernels
from export.cache import CacheEntry
from export.isolation import call_isolated
from export.tensorrt import LIBRARY_VARIABLE, RTX, library_name
from models.bundle import Bundle
from models.card import Precision
from models.replacing import replacing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EngineSpec:
    """An engine is either for the GPU at hand or, through TensorRT-RTX, for named architectures."""

    bundle: Bundle
    precision: Precision
    batch_size: int
    plugins: bool
    gpu: str | None = None
    architectures: tuple[int, ...] = ()

    @property
    def library(self) -> str:
        return RTX if self.architectures else library_name()

    @property
    def file_name(self) -> str:
        parts = [self.bundle.name, self.precision, f"batch{self.batch_size}", *(f"sm{n}" for n in self.architectures)]
        return "-".join(parts if self.plugins else [*parts, "no-plugins"]) + ".engine"

    def identity(self) -> tuple[object, ...]:
        """All that the engine depends on."""
        graphs = [digest for name, digest in self.bundle.card.sha256.items() if name.endswith(".onnx")]
        library = self.library, importlib.import_module(self.library).__version__
        options = self.precision, self.batch_size, self.plugins
        return graphs, options, library, self.gpu, self.architectures, _source_digest()


def get_engine(spec: EngineSpec) -> bytes:
    cached = CacheEntry("tensorrt-{}.engine", *spec.identity())
    if (engine := cached.read()) is None:
        log.warning("building %s, which can take minutes; it is kept for later runs", spec.file_name)
        cached.write(engine := call_with_library(spec.library, partial(_build, spec)))
    return engine


def write_engine(spec: EngineSpec, engine: bytes, folder: Path) -> Path:
    with replacing(folder / spec.file_name) as unfinished:
        unfinished.write_bytes(engine)
    return folder / spec.file_name


def call_with_library[T](library: str, work: Callable[[], T]) -> T:
    """In a new process, for the parser aborts at a plugin unless it finds libtensorrt_rtx.so, which ships as .so.1."""
    with tempfile.TemporaryDirectory() as links:
        if libraries := importlib.util.find_spec(f"{RTX}_libs"):
            Path(links, f"lib{RTX}.so").symlink_to(Path(str(libraries.origin)).with_name(f"lib{RTX}.so.1"))
        search_path = os.pathsep.join(filter(None, (links, os.environ.get("LD_LIBRARY_PATH"))))
        return call_isolated(work, None, LD_LIBRARY_PATH=search_path, **{LIBRARY_VARIABLE: library})


def _build(spec: EngineSpec) -> bytes:
    from export.tensorrt.builder import build  # here, where the library has been chosen

    return build(spec)


def _source_digest() -> str:
    """Of the code that shapes an engine, and of the kernels that it calls."""
    sources = [path for file in (__file__, models.kernels.__file__) for path in sorted(Path(file).parent.glob("*.py"))]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
