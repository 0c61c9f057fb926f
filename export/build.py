"""python -m export.build"""

from pathlib import Path

from export.backends.choice import load_backend
from models.bundle import open_bundle
from models.card import Precision
from models.command_line import run_command
from models.errors import UserError


def main(*, model: str, backend: str, out: Path | None = None, precision: Precision | None = None) -> None:
    """Build a model for a backend ahead of its first use, and check its detections.

    Args:
        model: A shipped model's name, or a bundle's folder.
        backend: auto, openvino, onnxruntime or eager.
        out: Also write the model here, in the backend's own format.
        precision: By default, the lowest that the model card allows.
    """
    bundle = open_bundle(model)
    if out and out.resolve() == bundle.folder.resolve():
        raise UserError(f"{out} is the bundle itself; choose another --out")
    built = load_backend(bundle, backend, precision)
    print(f"{bundle.name}: {built.name} in {built.precision} passes its parity check")
    if out:
        out.mkdir(parents=True, exist_ok=True)
        print(built.save(out))


if __name__ == "__main__":
    run_command(main)
