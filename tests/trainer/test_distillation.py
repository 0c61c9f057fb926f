import msgspec
import pytest
import timm
import torch
from msgspec.structs import replace
from timm.models import VisionTransformer

from tests.support import TINY, write_coco
from trainer import train
from trainer.config import AugmentationConfig, PriorDetrRecipe, TeacherConfig
from trainer.loop import Trainer
from trainer.prior_detr.distillation import distillation_loss, unexplained_share
from trainer.prior_detr.method import PriorDetrMethod
from trainer.prior_detr.teacher import TeacherMethod
from trainer.splits import read_splits

RECIPE = PriorDetrRecipe(
    model=TINY,
    teacher=TeacherConfig(backbone="nodulescope_test_vit", patches=6, epochs=2, learning_rate=1.0e-3, layer_decay=0.5),
    augmentation=AugmentationConfig(deform=0.5, splice=0.5, overlay=0.5),
    pretrained=False,
    mixed_precision=False,
    epochs=1,
    batch_size=4,
)


@timm.models.register_model
def nodulescope_test_vit(**options):
    used = {name: options[name] for name in ("in_chans", "num_classes", "dynamic_img_size", "drop_path_rate")}
    return VisionTransformer(embed_dim=16, depth=2, num_heads=2, **used)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    write_coco(root, "train", [60, 80, 100, 220])
    write_coco(root, "val", [70])
    return root


def test_the_unexplained_share_is_that_of_the_best_linear_map():
    torch.manual_seed(0)
    features, noise = torch.randn(2, 5000, 8)
    goals = 3 + 7 * features @ torch.linalg.qr(torch.randn(8, 8)).Q
    shares = [unexplained_share(features, mixed).item() for mixed in (goals, goals + 7 * noise, noise)]
    assert shares == pytest.approx([0, 0.5, 1], abs=0.02)


def test_distilling_moves_the_network_towards_its_teacher_and_not_the_reverse(folder):
    torch.manual_seed(0)
    splits = read_splits([folder])
    method = PriorDetrMethod(RECIPE, splits)
    network, teacher = method.new_network(False), TeacherMethod(RECIPE, splits).new_network(False).eval()
    optimizer, (pictures, _), losses = torch.optim.Adam(network.parameters()), method.data[0], []
    for _ in range(5):
        optimizer.zero_grad()
        losses.append(distillation_loss(network.predict(pictures), teacher, pictures))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.7 * losses[0]
    assert all(parameter.grad is None for parameter in teacher.parameters())


def test_the_teachers_earlier_layers_learn_more_slowly(folder):
    method = TeacherMethod(RECIPE, read_splits([folder]))
    names = [name for name, _ in method.new_network(False).named_parameters()]
    parts = ("patch_embed", "blocks.0.", "blocks.1.", "decoder.")
    rates = [{method.learning_rate(name) for name in names if part in name} for part in parts]
    assert rates == [{2.5e-4}, {5e-4}, {1e-3}, {RECIPE.learning_rate}]


def test_a_run_trains_its_teacher_once_and_learns_from_it(folder, tmp_path, monkeypatch):
    class Trained(Exception):  # bundling is slow, and tested elsewhere
        pass

    def stop(*_, **__):
        raise Trained

    def weights(name, recipe):
        (tmp_path / "recipe.json").write_bytes(msgspec.json.encode(recipe))
        with pytest.raises(Trained):
            train.main(config=str(tmp_path / "recipe.json"), data=[folder], out=tmp_path / name)
        return torch.load(tmp_path / name / "training/checkpoint.pt")["network"]["backbone.stem.1.bias"]

    monkeypatch.setattr("trainer.bundling.make_bundle", stop)
    taught, alone = weights("taught", RECIPE), weights("alone", replace(RECIPE, teacher=None))
    assert not torch.equal(taught, alone)

    (tmp_path / "taught/training/checkpoint.pt").unlink()
    step, methods = Trainer._step, []
    monkeypatch.setattr(Trainer, "_step", lambda self, *batch: methods.append(type(self.method)) or step(self, *batch))
    assert torch.equal(weights("taught", RECIPE), taught)
    assert methods == [PriorDetrMethod]
