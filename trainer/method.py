"""What the training loop and the bundling need to know of a detector."""

from typing import Any, Protocol

from torch import Tensor, nn

from models.boxes import Pixels
from models.bundle import Bundle
from models.networks import Network
from trainer.dataset import Targets, TrainingSet


class Method(Protocol):
    data: TrainingSet[Any]
    limits: list[str]  # that any model made this way has
    parent: Bundle | None  # that is being fine-tuned

    def new_network(self, resuming: bool) -> Network:
        """The parent's; or else a fresh one, with its priors fitted to the data."""

    def freeze(self, network: Any) -> nn.Module:
        """Stop some layers from learning, and return them."""
        return nn.ModuleList()

    def learning_rate(self, parameter_name: str) -> float:
        return self.data.recipe.learning_rate

    def loss(self, network: Any, pictures: Tensor, targets: Targets) -> Tensor: ...

    def parity_pictures(self) -> list[Pixels]:
        """Simulated, since they are stored in the bundle, and prepared for the network."""
