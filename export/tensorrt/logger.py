"""TensorRT reports failure by returning nothing, and gives the reason to its logger."""

from typing import Any

from export.tensorrt import import_library

trt = import_library()


class _Logger(trt.ILogger):  # type: ignore[name-defined]
    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self.errors: list[str] = []

    def log(self, severity: Any, message: str) -> None:
        if severity in (self.Severity.INTERNAL_ERROR, self.Severity.ERROR):
            self.errors.append(message)


LOGGER = _Logger()  # TensorRT keeps the first one that it is given


def require[T](result: T, action: str) -> T:
    errors, LOGGER.errors = LOGGER.errors, []
    if result is None or result is False:
        raise RuntimeError(f"TensorRT could not {action}: {' '.join(errors[-2:]) or 'it gave no reason'}")
    return result
