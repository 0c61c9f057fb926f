"""Bundle → ONNX → something that runs."""

import os
import sys

import _nodulescope  # noqa: F401  # first, in case the user has a `models` of their own

# Both runtimes report usage by default, starting as they are imported.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
