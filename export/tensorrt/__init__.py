"""Building TensorRT engines, and the plugins that they call. `export.backends.tensorrt` runs them."""

import importlib
import importlib.util
import os
from typing import Any

STANDARD, RTX = "tensorrt", "tensorrt_rtx"
LIBRARY_VARIABLE = "NODULESCOPE_TENSORRT"


def library_name() -> str:
    """The two libraries share one API. Where both are installed, the variable chooses."""
    installed = [name for name in (STANDARD, RTX) if importlib.util.find_spec(name)]
    return os.environ.get(LIBRARY_VARIABLE) or next(iter(installed), STANDARD)


def import_library() -> Any:
    return importlib.import_module(library_name())
