"""A bundle: the folder that holds a trained model, ready to run. See docs/formats.md."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import msgspec
import safetensors.numpy

from models.boxes import Pixels
from models.card import FORMAT_VERSION, ModelCard, Precision
from models.documents import read_document, write_json
from models.errors import UserError
from models.processing import NetworkOutput

SHIPPED_FOLDER = Path(__file__).with_name("bundles")
CARD, WEIGHTS, PARITY = "card.json", "weights.safetensors", "parity.safetensors"
_RESTORE = "copy the whole bundle again, or reinstall"


@dataclass(frozen=True)
class Bundle:
    folder: Path
    card: ModelCard

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS

    def graph(self, precision: Precision) -> Path:
        return self.folder / f"{precision}.onnx"

    def parity_cases(self) -> list[tuple[Pixels, NetworkOutput]]:
        """Simulated pictures, each with what PyTorch makes of it in float32."""
        arrays = safetensors.numpy.load_file(self.folder / PARITY)
        cases = zip(arrays["pictures"], *(arrays[field] for field in NetworkOutput._fields), strict=True)
        return [(picture, NetworkOutput(*output)) for picture, *output in cases]


class _Versioned(msgspec.Struct):
    format_version: int


def open_bundle(name_or_folder: str | Path) -> Bundle:
    """A shipped bundle by name, or any by its folder. Every file is checked against the card."""
    shipped = {path.parent.name: path.parent for path in sorted(SHIPPED_FOLDER.glob(f"*/{CARD}"))}
    folder = shipped.get(name_or_folder) if isinstance(name_or_folder, str) else None
    folder = folder or Path(name_or_folder).expanduser()
    if not (folder / CARD).is_file():
        raise UserError(f"no model at {folder}; give a folder that holds {CARD}, or one of: {', '.join(shipped)}")
    version = read_document(folder / CARD, _Versioned, _RESTORE).format_version
    if version > FORMAT_VERSION:
        raise UserError(f"{folder} has bundle format {version}, newer than this release reads; upgrade Nodulescope")
    bundle = Bundle(folder, read_document(folder / CARD, ModelCard, _RESTORE))
    needed = {WEIGHTS, PARITY, bundle.graph("float32").name, bundle.graph(bundle.card.precision).name}
    for name in sorted(needed | set(bundle.card.sha256)):
        if not (folder / name).is_file():
            raise UserError(f"the bundle {folder} is damaged: {name} is missing; {_RESTORE}")
        if _sha256(folder / name) != bundle.card.sha256.get(name):
            raise UserError(f"the bundle {folder} is damaged: {name} does not match its checksum; {_RESTORE}")
    return bundle


def seal_bundle(folder: Path, card: ModelCard) -> Bundle:
    """Write the card, with the checksums of the files now in `folder`."""
    sums = {path.name: _sha256(path) for path in sorted(folder.iterdir()) if path.name != CARD}
    card = msgspec.structs.replace(card, sha256=sums)
    write_json(folder / CARD, card)
    return Bundle(folder, card)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
