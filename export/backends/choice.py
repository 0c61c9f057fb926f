"""Chooses a backend, and hands out none that has failed its parity check."""

import importlib
import logging
import shutil

from export.backends.protocol import Backend
from export.parity import parity_failure
from models.bundle import Bundle
from models.card import Precision
from models.errors import UserError

log = logging.getLogger(__name__)

PRECISIONS: tuple[Precision, ...] = ("int8", "float32")  # this and the backends: fastest first
BACKENDS = {
    "openvino": PRECISIONS,
    "onnxruntime": PRECISIONS,
    "eager": PRECISIONS[1:],
}


class BackendUnavailableError(UserError):
    """A backend is not installed, cannot load the model, or gives wrong answers."""


def allowed_choices(bundle: Bundle, precision: Precision | None = None) -> list[tuple[str, Precision]]:
    """Each backend with each precision it may run `bundle` in, fastest first."""
    wanted = {precision} if precision else {bundle.card.precision, "float32"}
    return [(name, p) for p in PRECISIONS for name in BACKENDS if p in wanted and p in BACKENDS[name]]


def load_backend(bundle: Bundle, name: str = "auto", precision: Precision | None = None) -> Backend:
    """The named backend, or with "auto" the fastest, at the lowest precision the card allows."""
    if name not in ("auto", *BACKENDS):
        raise UserError(f"this release has no backend {name!r}; choose auto, {', '.join(BACKENDS)}")
    choices = [choice for choice in allowed_choices(bundle, precision) if name in ("auto", choice[0])]
    if not choices or (precision and bundle.graph(precision).name not in bundle.card.sha256):
        raise UserError(f"{bundle.name} cannot run in {precision} with --backend {name}; leave out --precision")
    if name == "auto" and shutil.which("nvidia-smi"):
        log.warning("the NVIDIA GPU stays unused: this release has CPU backends only")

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


def _checked_backend(bundle: Bundle, name: str, precision: Precision) -> Backend:
    try:
        backend: Backend = importlib.import_module(f"export.backends.{name}").Runner(bundle, precision)
        failure = parity_failure(backend, bundle, precision)
    except ImportError as error:
        remedy = "pip install '.[train]' adds it" if name == "eager" else "reinstall Nodulescope"
        raise BackendUnavailableError(f"{name} needs {error.name}, which is missing ({remedy})") from error
    except Exception as error:  # ONNX Runtime's errors have no narrower common base
        raise BackendUnavailableError(f"{name} cannot run {bundle.name}: {error}") from error
    if failure:
        raise BackendUnavailableError(f"{name} in {precision} fails its parity check: {failure}")
    return backend
