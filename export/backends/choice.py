"""Chooses a backend, and hands out none that has failed its parity check."""

import importlib.util
import logging
import pkgutil
from collections.abc import Iterable
from typing import NamedTuple

from export.backends.protocol import Backend
from export.gpu import describe_gpu, has_nvidia_driver
from export.parity import require_parity
from export.tensorrt import library_name
from models.bundle import Bundle
from models.card import Precision
from models.errors import UserError

log = logging.getLogger(__name__)


class Kind(NamedTuple):
    loader: str  # in this package; it takes a bundle and a precision
    precisions: tuple[Precision, ...]
    extra: str | None = None  # that installs what it needs
    needs_gpu: bool = False


class Choice(NamedTuple):
    backend: str
    precision: Precision


PRECISIONS: tuple[Precision, ...] = ("int8", "float16", "float32")  # this and the backends: fastest first
BACKENDS = {
    "tensorrt": Kind("tensorrt:load", PRECISIONS, "tensorrt", needs_gpu=True),
    "tensorrt-no-plugins": Kind("tensorrt:load_without_plugins", PRECISIONS, "tensorrt", needs_gpu=True),
    "cuda": Kind("cuda:Runner", ("float16", "float32"), "gpu", needs_gpu=True),
    "openvino": Kind("openvino:Runner", ("int8", "float32")),
    "onnxruntime": Kind("onnxruntime:Runner", ("int8", "float32")),
    "eager": Kind("eager:Runner", ("float32",), "pytorch"),
}


class BackendUnavailableError(UserError):
    """A backend is not installed, cannot load the model, or gives wrong answers."""


def allowed_choices(bundle: Bundle, name: str = "auto", precision: Precision | None = None) -> list[Choice]:
    """Each way to run `bundle` that is worth trying on this machine, fastest first."""
    if name not in ("auto", *BACKENDS):
        raise UserError(f"this release has no backend {name!r}; choose auto, {', '.join(BACKENDS)}")
    choices: list[Choice] = []
    # The card's accuracy in INT8 was measured on the CPU, so a GPU uses INT8 only when told to.
    for on_gpu, lowest in ((True, "float16"), (False, bundle.card.precision)):
        names = [n for n in (_present() if name == "auto" else [name]) if BACKENDS[n].needs_gpu == on_gpu]
        wanted = [p for p in PRECISIONS if p in ((precision,) if precision else (lowest, "float32"))]
        choices += [Choice(n, p) for p in wanted for n in names if p in BACKENDS[n].precisions]
    if not choices or (precision == "int8" and bundle.graph(precision).name not in bundle.card.sha256):
        raise UserError(f"{bundle.name} cannot run in {precision} with --backend {name}; leave out --precision")
    return choices


def load_backend(bundle: Bundle, name: str = "auto", precision: Precision | None = None) -> Backend:
    """The named backend, or with "auto" the fastest, at the lowest precision that is allowed."""
    return load_first_working(bundle, allowed_choices(bundle, name, precision))


def load_first_working(bundle: Bundle, choices: Iterable[Choice]) -> Backend:
    failures = []
    for choice in choices:
        try:
            backend = _checked_backend(bundle, *choice)
        except BackendUnavailableError as error:
            failures.append(str(error))
            continue
        for failure in dict.fromkeys(failures):
            log.warning("%s; using %s in %s", failure, *choice)
        return backend
    raise BackendUnavailableError("; ".join(dict.fromkeys(failures)) + "; try another --backend or --model")


def _present() -> list[str]:
    """The backends that deserve a reason when they are passed over."""
    if not has_nvidia_driver():
        return [name for name, kind in BACKENDS.items() if not kind.needs_gpu]
    has_tensorrt = importlib.util.find_spec(library_name())
    return [name for name, kind in BACKENDS.items() if has_tensorrt or kind.extra != "tensorrt"]


def _checked_backend(bundle: Bundle, name: str, precision: Precision) -> Backend:
    kind = BACKENDS[name]
    try:
        if kind.needs_gpu and describe_gpu() is None:
            raise BackendUnavailableError("no NVIDIA GPU can be used (see nvidia-smi and CUDA_VISIBLE_DEVICES)")
        backend: Backend = pkgutil.resolve_name(f"{__package__}.{kind.loader}")(bundle, precision)
        require_parity(backend, bundle)
    except BackendUnavailableError:
        raise
    except ImportError as error:
        remedy = f"pip install '.[{kind.extra}]' adds it" if kind.extra else "reinstall Nodulescope"
        raise BackendUnavailableError(f"{name} needs {error.name}, which is missing ({remedy})") from error
    except Exception as error:  # ONNX Runtime's errors have no narrower common base
        raise BackendUnavailableError(f"{name} in {precision} cannot be used: {error}") from error
    return backend
