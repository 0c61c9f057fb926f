"""Starts a network from a bundle's weights, for classes that may differ from the bundle's."""

import torch
from torch import Tensor

from models.bundle import Bundle
from models.msdet.head import ANCHORS_PER_LEVEL
from models.msdet.network import MsDet
from models.networks import Network, build_network
from models.prior_detr.head import Head
from models.weights import load_network


def inherited_network(parent: Bundle, classes: list[str]) -> Network:
    """It gives the parent's boxes and scores, so it keeps the anchors or shape prior that the weights expect."""
    known = load_network(parent)
    weights = known.state_dict()
    for layer, rows in _row_maps(known, _class_map(parent.card.classes, classes)).items():
        for name, value in known.get_submodule(layer).state_dict().items():
            weights[f"{layer}.{name}"] = torch.tensordot(rows, value, 1)
    network = build_network(parent.card.architecture, len(classes))
    network.load_state_dict(weights)
    return network


def _class_map(known: list[str], classes: list[str]) -> Tensor:
    """[classes, known]: a known class keeps its row, and a new one starts as the mean of them all."""
    rows = torch.tensor([[name == old.lower() for old in known] for name in classes])
    return torch.where(rows.any(1, keepdim=True), rows.float(), 1 / len(known))


def _row_maps(network: Network, classes: Tensor) -> dict[str, Tensor]:
    """[new rows, old rows], for each layer that has a row for each class."""
    one, box = torch.eye(1), torch.eye(4)
    if isinstance(network, MsDet):
        outputs = torch.block_diag(*[one, classes, box] * ANCHORS_PER_LEVEL)
        return {f"heads.{level}.output": outputs for level in range(len(network.heads))}
    heads = [name for name, module in network.named_modules() if isinstance(module, Head)]
    scores = {f"{head}.scores": torch.block_diag(one, classes) for head in heads}
    return scores | {"label_embedding": torch.block_diag(classes, one)}
