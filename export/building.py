"""Builds a model for a backend ahead of its first use, here or for another machine's GPU."""

import importlib.util
from pathlib import Path

from export.backends.choice import Choice, allowed_choices, load_backend
from export.backends.protocol import GPU_BATCH_SIZES
from export.gpu import describe_gpu
from export.isolation import IsolatedCallError
from export.tensorrt import RTX, library_name
from models.bundle import Bundle, open_bundle
from models.card import Precision
from models.errors import UserError, importing_extra

DEFAULT_ARCHITECTURE = 86


def build(
    model: str, backend: str, out: Path | None, precision: Precision | None, plugins: bool, sm: tuple[int, ...]
) -> None:
    is_tensorrt = backend.startswith("tensorrt")
    if (sm or not plugins) and not is_tensorrt:
        raise UserError("--sm and --no-plugins are for --backend tensorrt")
    if backend == "tensorrt" and not plugins:
        backend = "tensorrt-no-plugins"
    bundle = _open(model)
    if out and out.resolve() == bundle.folder.resolve():
        raise UserError(f"{out} is the bundle itself; choose another --out")
    choice = allowed_choices(bundle, backend, precision)[0]
    if out:
        out.mkdir(parents=True, exist_ok=True)

    if is_tensorrt and not importlib.util.find_spec(library_name()):
        raise UserError("TensorRT is missing; pip install '.[tensorrt]' adds it, or '.[tensorrt-rtx]' with no GPU")
    if is_tensorrt and (sm or describe_gpu() is None):
        _cross_build(bundle, choice, tuple(sorted(set(sm))) or (DEFAULT_ARCHITECTURE,), out)
        return
    built = load_backend(bundle, backend, precision)
    print(f"{bundle.name}: {built.name} in {built.precision} passes its parity check")
    if out:
        print(*built.save(out), sep="\n")


def _open(model: str) -> Bundle:
    if model != "paper-size":
        return open_bundle(model)
    with importing_extra("train", "paper-size"):
        from export.untrained import paper_size_bundle
    return paper_size_bundle()


def _cross_build(bundle: Bundle, choice: Choice, architectures: tuple[int, ...], out: Path | None) -> None:
    from export.tensorrt.engines import EngineSpec, get_engine, write_engine

    if not importlib.util.find_spec(RTX):
        raise UserError("building for a GPU that is not here needs TensorRT-RTX; pip install '.[tensorrt-rtx]' adds it")
    for size in GPU_BATCH_SIZES:
        spec = EngineSpec(bundle, choice.precision, size, choice.backend == "tensorrt", architectures=architectures)
        try:
            engine = get_engine(spec)
        except IsolatedCallError as error:
            raise UserError(f"cannot build {spec.file_name}: {error}") from error
        print(write_engine(spec, engine, out) if out else f"{spec.file_name} builds; add --out to save it")
    print(f"{bundle.name}: built with TensorRT-RTX in {choice.precision}, but not run, so its detections are unchecked")
