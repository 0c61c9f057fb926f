"""The two networks, and which of them a config describes."""

from models.card import Architecture
from models.msdet.config import MsDetConfig
from models.msdet.network import MsDet
from models.prior_detr.network import PriorDetr

type Network = PriorDetr | MsDet


def build_network(config: Architecture, classes: int) -> Network:
    return MsDet(config, classes) if isinstance(config, MsDetConfig) else PriorDetr(config, classes)
