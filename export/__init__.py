"""Bundle → ONNX → something that runs."""

import os
import sys

# Both runtimes report usage by default, starting as they are imported.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
