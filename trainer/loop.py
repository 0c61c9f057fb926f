"""The training loop, with checkpoints from which it resumes exactly."""

import math
import os
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from pickle import UnpicklingError
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import torch
from accelerate.utils import reduce
from rich.progress import Progress
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from export.backends.protocol import CORES
from models.card import Accuracy
from models.errors import UserError
from models.networks import Network
from models.replacing import replacing
from trainer.coco import LabelledSet
from trainer.config import Recipe
from trainer.dataset import Targets
from trainer.method import Method
from trainer.metrics import mean_ap
from trainer.processes import averaging_gradients, from_main, join_processes
from trainer.validation import ValidationSet

if TYPE_CHECKING:
    from trainer.curves import Curves

CHECKPOINT_VERSION = 1
CHECKPOINT_INTERVAL_S = 60  # on a GPU, an epoch can take less time than saving does
FINAL_LEARNING_RATE = 0.02  # share of the peak
MAX_WORKERS = 14  # that make batches for a GPU
OPTIMIZERS: dict[str, Callable[..., torch.optim.Optimizer]] = {
    "adamw": torch.optim.AdamW,
    "sgd": partial(torch.optim.SGD, momentum=0.937, nesterov=True),
}


class Epoch(msgspec.Struct):
    epoch: int
    loss: float
    validation: dict[str, Accuracy]


class _Objective(nn.Module):
    """The loss as a `forward`, since gradients are averaged over processes only through one."""

    def __init__(self, method: Method, network: Network) -> None:
        super().__init__()
        self.method, self.network = method, network

    def forward(self, pictures: torch.Tensor, targets: Targets) -> torch.Tensor:
        return self.method.loss(self.network, pictures, targets)


class Trainer:
    """Trains one network, and keeps the moving average of its weights that validates best.

    Several processes share each batch. Only the main one validates, and reads or writes the checkpoint.
    """

    def __init__(self, method: Method, validation: list[LabelledSet], checkpoint: Path) -> None:
        self.method, self.data, self.checkpoint = method, method.data, checkpoint
        self.recipe: Recipe = method.data.recipe
        processes = join_processes()
        self.device, self.is_main = processes.device, processes.is_main_process
        self.data.process, self.data.processes = processes.process_index, processes.num_processes
        if self.recipe.batch_size < self.data.processes:
            raise UserError(
                f"{self.data.processes} processes cannot share a batch of {self.recipe.batch_size}; raise --batch-size"
            )
        self.validation = [ValidationSet(labelled, self.data.framing) for labelled in validation if self.is_main]
        saved = from_main(lambda: _read_checkpoint(checkpoint))
        torch.manual_seed(self.recipe.seed)
        self.network = method.new_network(saved is not None)
        self.network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.frozen = method.freeze(self.network)
        self.objective = averaging_gradients(_Objective(method, self.network))
        self.optimizer = OPTIMIZERS[self.recipe.optimizer](self._parameter_groups(), fused=True)
        self.average = AveragedModel(
            self.network, multi_avg_fn=get_ema_multi_avg_fn(self.recipe.ema_decay), use_buffers=True
        )
        self.history: list[Epoch] = []
        self.best_ap, self.best_weights = -1.0, self.network.state_dict()
        if saved is not None:
            self._resume(saved)

    @property
    def steps_done(self) -> int:
        return len(self.history) * self.data.steps_per_epoch

    @property
    def kept_the_parent(self) -> bool:
        """Whether every epoch validated worse than the model that is being fine-tuned."""
        return all(mean_ap(list(e.validation.values())) < self.best_ap for e in self.history if e.validation)

    def run(self, progress: Progress, title: str = "epoch", curves: "Curves | None" = None) -> Network:
        """Train the remaining epochs, and return the best network, on the CPU."""
        steps = self.data.steps_per_epoch
        task = progress.add_task("training", total=self.recipe.epochs * steps, completed=self.steps_done)
        batches = self.data.batches(len(self.history), _worker_count(self.device))

        def validate(description: str) -> dict[str, Accuracy]:
            by_set = self._validate()
            scores = "; ".join(f"{name} AP {a.ap} AP50 {a.ap50}" for name, a in by_set.items())
            progress.console.print(f"{description} {scores}", markup=False, soft_wrap=True)
            if curves:
                curves.add_validation(self.steps_done, by_set)
            return by_set

        if self.is_main and self.method.parent and not self.history:
            validate(f"{self.method.parent.name} as it is:")  # the one to beat
        saved_s = time.monotonic()
        for epoch in range(len(self.history), self.recipe.epochs):
            self._begin_epoch(epoch)
            losses = []
            for step, (pictures, targets) in enumerate(islice(batches, steps), epoch * steps + 1):
                losses.append(self._step(pictures, targets, step / (self.recipe.epochs * steps)))
                progress.update(task, advance=1, description=f"{title} {epoch + 1}, loss {np.mean(losses):.2f}")
                if curves:
                    curves.add_step(step, losses[-1], max(group["lr"] for group in self.optimizer.param_groups))
            self.history.append(record := Epoch(epoch + 1, float(np.mean(losses)), {}))
            if not self.is_main:
                continue
            if record.epoch % self.recipe.validate_every == 0 or record.epoch == self.recipe.epochs:
                record.validation = validate(f"{title} {record.epoch}: loss {record.loss:.2f};")
            if record.validation or time.monotonic() - saved_s > CHECKPOINT_INTERVAL_S:
                if curves:
                    curves.flush()  # no step before a checkpoint is done again
                self._save()
                saved_s = time.monotonic()
        return self._best_network()

    def _begin_epoch(self, epoch: int) -> None:
        torch.manual_seed(int(np.random.default_rng([self.recipe.seed, epoch, self.data.process]).integers(2**62)))
        self.network.train()
        self.frozen.eval()

    def _best_network(self) -> Network:
        self.network.load_state_dict(from_main(lambda: {name: t.cpu() for name, t in self.best_weights.items()}))
        return self.network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]

    def _parameter_groups(self) -> list[dict[str, Any]]:
        groups: dict[tuple[float, float], list[nn.Parameter]] = {}
        for name, parameter in self.network.named_parameters():
            rate = self.method.learning_rate(name)
            decay = self.recipe.weight_decay if parameter.ndim > 1 else 0.0
            if parameter.requires_grad:
                groups.setdefault((rate, decay), []).append(parameter)
        return [{"params": p, "peak_lr": rate, "weight_decay": decay} for (rate, decay), p in groups.items()]

    def _step(self, pictures: torch.Tensor, targets: Targets, done: float) -> float:
        cosine = FINAL_LEARNING_RATE + (1 - FINAL_LEARNING_RATE) * (1 + math.cos(math.pi * done)) / 2
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak_lr"] * cosine * done / max(done, self.recipe.warmup)
        targets = Targets(*(field.to(self.device, non_blocking=True) for field in targets))
        with torch.autocast(
            self.device.type, torch.bfloat16, self.recipe.mixed_precision and _bfloat16_is_fast(self.device)
        ):
            loss = self.objective(pictures.to(self.device), targets)
        self.optimizer.zero_grad()
        loss.backward()
        if not nn.utils.clip_grad_norm_(self.network.parameters(), self.recipe.gradient_clip).isfinite():
            raise UserError("training diverged; lower the learning rates and train into a new --out")
        self.optimizer.step()
        self.average.update_parameters(self.network)
        return reduce(loss.detach()).item()

    def _validate(self) -> dict[str, Accuracy]:
        averaged: Any = self.average.module.eval()
        accuracy = {held_out.data.name: held_out.measure(averaged, self.data.classes) for held_out in self.validation}
        if (ap := mean_ap(list(accuracy.values()))) >= self.best_ap:
            self.best_ap = ap
            self.best_weights = {name: value.clone() for name, value in averaged.state_dict().items()}
        return accuracy

    def _parts(self) -> dict[str, nn.Module | torch.optim.Optimizer]:
        return {"network": self.network, "average": self.average, "optimizer": self.optimizer}

    def _save(self) -> None:
        state = {name: part.state_dict() for name, part in self._parts().items()} | {
            "format_version": CHECKPOINT_VERSION,
            "history": msgspec.to_builtins(self.history),
            "best_ap": self.best_ap,
            "best_weights": self.best_weights,
        }
        with replacing(self.checkpoint) as unfinished:
            torch.save(state, unfinished)

    def _resume(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(state[name])
        self.history = msgspec.convert(state["history"], list[Epoch])
        self.best_ap, self.best_weights = state["best_ap"], state["best_weights"]


def _read_checkpoint(path: Path) -> dict[str, Any] | None:
    if not path.exists():
        return None
    try:
        state = torch.load(path, "cpu", weights_only=True)
    except (RuntimeError, EOFError, UnpicklingError) as error:
        raise UserError(f"{path} is damaged; restore it or train into a new --out") from error
    if state["format_version"] > CHECKPOINT_VERSION:
        raise UserError(f"{path} was written by a newer Nodulescope; upgrade to resume it")
    return state


def _worker_count(device: torch.device) -> int:
    cores = CORES // int(os.environ.get("LOCAL_WORLD_SIZE", 1))  # a launcher's processes on this machine
    return max(0, min(MAX_WORKERS, cores - 1)) if device.type == "cuda" else 0


def _bfloat16_is_fast(device: torch.device) -> bool:
    """Without hardware support it is emulated, many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
