"""Writes a trained network as a bundle's files."""

from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy

from export.backends.eager import run_network
from export.graph import to_cpu_onnx, to_onnx, with_half_size_weights
from export.quantise import quantise
from models.boxes import Pixels
from models.bundle import PARITY, Bundle, seal_bundle
from models.card import ModelCard
from models.networks import Network
from models.prior_detr.network import PriorDetr
from models.processing import NetworkOutput
from models.weights import load_network, save_weights


def write_bundle(
    network: Network, card: ModelCard, folder: Path, calibration: list[Pixels], parity: list[Pixels]
) -> Bundle:
    """Both lists hold preprocessed pictures. `parity` is stored, so it must show no patient."""
    bundle = Bundle(folder, card)
    save_weights(network, bundle.weights)
    network = load_network(bundle)  # everything else follows from the weights as they are stored

    graph = to_onnx(network)
    onnx.save(with_half_size_weights(graph), bundle.graph("float32"))
    if calibration:
        cpu_graph = to_cpu_onnx(network) if isinstance(network, PriorDetr) else graph
        onnx.save(with_half_size_weights(quantise(cpu_graph, calibration)), bundle.graph("int8"))

    expected = zip(*(run_network(network, picture) for picture in parity), strict=True)
    arrays = dict(zip(("pictures", *NetworkOutput._fields), map(np.stack, (parity, *expected)), strict=True))
    (folder / PARITY).write_bytes(safetensors.numpy.save(arrays))
    return seal_bundle(folder, card)
