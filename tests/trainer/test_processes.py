"""Training in two processes that torchrun starts."""

import os
import socket

import pytest
import torch

from models.documents import write_json
from tests.support import run, tiny, write_coco
from trainer.config import PriorDetrRecipe

RECIPE = PriorDetrRecipe(
    model=tiny(input_size=64, encoder_layers=3, decoder_layers=1),  # which leaves some of DFI's layers unused
    pretrained=False,
    mixed_precision=False,
    gradient_clip=1e9,
    epochs=2,
    batch_size=4,
    validate_every=1,
)


def test_two_processes_share_batches_average_gradients_and_resume(tmp_path):
    write_coco(tmp_path / "data", "train", range(55, 120, 10))  # batches of four and three
    write_coco(tmp_path / "data", "val", [70])
    write_json(tmp_path / "recipe.json", RECIPE)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = ("--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", port)
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    result = run("torch.distributed.run", *launch, "-m", "tests.trainer.two_processes", tmp_path, env=loopback)
    assert result.returncode == 0, result.stderr
    first, second = (torch.load(tmp_path / f"seen-{process}.pt") for process in range(2))

    assert len(first["pictures"]) == len(second["pictures"]) == 2
    assert not torch.equal(first["pictures"], second["pictures"])
    mean = {name: (gradient + second["alone"][name]) / 2 for name, gradient in first["alone"].items()}
    torch.testing.assert_close([first["shared"], second["shared"]], [mean, mean])
    with pytest.raises(AssertionError):
        torch.testing.assert_close(first["alone"], mean)

    assert (first["resumed_at"], second["resumed_at"]) == (2, 2)
    resumed, straight = (torch.load(tmp_path / "process-0" / p) for p in ("resumed.pt", "model/training/checkpoint.pt"))
    for part in ("network", "average", "best_weights"):
        torch.testing.assert_close(resumed[part], straight[part], atol=0, rtol=0)
    torch.testing.assert_close([first["best"], second["best"]], [straight["best_weights"]] * 2, atol=0, rtol=0)

    assert list((tmp_path / "process-1").iterdir()) == []
    assert (tmp_path / "process-0/bundled").read_text() == "alone"
    assert result.stdout.count("in 2 processes") == 1
