"""python -m export.build"""

from pathlib import Path
from typing import Literal

from models.card import Precision
from models.command_line import run_command

Architecture = Literal[75, 80, 86, 89, 120, 121]  # what TensorRT-RTX can target


def main(
    *,
    model: str,
    backend: str,
    out: Path | None = None,
    precision: Precision | None = None,
    plugins: bool = True,
    sm: tuple[Architecture, ...] = (),
) -> None:
    """Build a model for a backend ahead of its first use, and check its detections.

    Args:
        model: A shipped model's name, or a bundle's folder. paper-size is the paper's network, untrained.
        backend: auto, tensorrt, tensorrt-no-plugins, cuda, openvino, onnxruntime or eager.
        out: Also write the model here, in the backend's own format.
        precision: By default, float16 on a GPU, and on the CPU the lowest that the model card allows.
        plugins: TensorRT only. Without plugins, an engine needs no Python.
        sm: TensorRT only. Build for these architectures, unchecked, instead of this machine's GPU. With no GPU, 86.
    """
    from export.building import build  # here, since --help does without

    build(model, backend, out, precision, plugins, sm)


if __name__ == "__main__":
    run_command(main)
