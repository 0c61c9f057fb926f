"""A run's curves, for TensorBoard."""

from pathlib import Path

from msgspec.structs import asdict
from torch.utils.tensorboard import SummaryWriter

from models.card import Accuracy


class Curves(SummaryWriter):
    """Every curve goes by the step, counted from 1. At 0 stands the model that is fine-tuned."""

    def __init__(self, folder: Path, steps_done: int) -> None:
        # An interrupted run has written steps beyond its checkpoint, which are now done again.
        super().__init__(folder, purge_step=steps_done + 1 if steps_done else 0, flush_secs=10)

    def add_step(self, step: int, loss: float, learning_rate: float) -> None:
        self.add_scalar("training/loss", loss, step)
        self.add_scalar("training/learning_rate", learning_rate, step)

    def add_validation(self, step: int, by_set: dict[str, Accuracy]) -> None:
        for name, accuracy in by_set.items():
            by_class = {f"ap50 {kind}": value for kind, value in accuracy.ap50_by_class.items()}
            for figure, value in (asdict(accuracy) | by_class).items():
                if isinstance(value, float):
                    self.add_scalar(f"{name}/{figure}", value, step)
