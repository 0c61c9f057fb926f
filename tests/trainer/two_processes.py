"""What each process of test_processes.py does. It keeps to a folder of its own, as on another machine."""

import contextlib
import sys
from pathlib import Path

import torch
import torch.distributed

import trainer.bundling
from tests.trainer.interruption import interrupted_after
from trainer import train
from trainer.config import load_config
from trainer.loop import Trainer
from trainer.methods import method_for
from trainer.processes import join_processes
from trainer.splits import read_splits

root, process = Path(sys.argv[1]), join_processes().process_index
own, config = root / f"process-{process}", str(root / "recipe.json")
own.mkdir()
splits = read_splits([root / "data"])


def new_trainer():
    return Trainer(method_for(load_config(config), splits), splits.validation, own / "resumed.pt")


def gradients(network, work):
    torch.manual_seed(process)
    network.zero_grad()
    work()
    return {name: p.grad.clone() for name, p in network.named_parameters() if p.grad is not None}


shared = new_trainer()
pictures, targets = shared.data[0]
alone = shared.method.new_network(False).to(memory_format=torch.channels_last)
alone.load_state_dict(shared.network.state_dict())
seen = {
    "pictures": pictures,
    "alone": gradients(alone, lambda: shared.method.loss(alone, pictures, targets).backward()),
    "shared": gradients(shared.network, lambda: shared._step(pictures, targets, 0.5)),
}
with contextlib.suppress(KeyboardInterrupt):
    new_trainer().run(interrupted_after(3))
resumed = new_trainer()
seen |= {"resumed_at": resumed.steps_done, "best": resumed.run(interrupted_after(10**9)).state_dict()}
torch.save(seen, root / f"seen-{process}.pt")


def note_and_stop(*_):  # bundling is slow, and tested elsewhere
    (own / "bundled").write_text("while others wait" if torch.distributed.is_initialized() else "alone")
    sys.exit()


trainer.bundling.make_bundle = note_and_stop
train.main(config=config, data=[root / "data"], out=own / "model")
