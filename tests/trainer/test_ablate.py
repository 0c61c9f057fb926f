import msgspec
import pytest

from models.errors import UserError
from tests.support import TINY, write_coco
from trainer import ablate
from trainer.ablation import runs
from trainer.ablation.variants import variants
from trainer.config import PriorDetrRecipe, load_config


def differences(first, second):
    return {name for name in first.__struct_fields__ if getattr(first, name) != getattr(second, name)}


@pytest.mark.parametrize(
    ("config", "keys"),
    [("ultrasound", ["sdfpr_stages", "fusion", "interaction"]), ("lung-ct", ["todb", "erd", "pcam"])],
)
def test_variants_differ_only_in_their_modules_or_seed(config, keys):
    full, second, *others = variants(load_config(config), 7).values()
    assert (full.model, full.epochs, full.validate_every) == (load_config(config).model, 7, 7)
    assert full.ema_decay**7 == pytest.approx(load_config(config).ema_decay ** load_config(config).epochs)
    assert differences(full, second) == {"seed"}
    assert [differences(full, other) for other in others] == [{"model"}] * 4
    assert [differences(full.model, other.model) for other in others] == [*({key} for key in keys), set(keys)]


def test_the_table_grows_as_variants_finish_and_none_is_trained_twice(tmp_path, capsys, monkeypatch):
    for split, frames in {"train": [60, 80, 100, 215], "val": [70], "test": [230]}.items():
        write_coco(tmp_path / "data", split, frames)
    recipe = PriorDetrRecipe(model=TINY, pretrained=False, batch_size=4)
    (tmp_path / "recipe.json").write_bytes(msgspec.json.encode(recipe))
    out = tmp_path / "out"
    flags = {"config": str(tmp_path / "recipe.json"), "data": [tmp_path / "data"], "out": out, "epochs": 1}
    ablate.main(**flags, only=["no-modules"])
    ablate.main(**flags, only=["full", "second-seed"])
    assert {path.name for path in out.iterdir()} == {"ablation.md", "full.json", "second-seed.json", "no-modules.json"}

    monkeypatch.delattr(runs, "_train")
    capsys.readouterr()
    ablate.main(**flags, only=["full"])
    tables = (out / "ablation.md").read_text()
    assert tables in capsys.readouterr().out
    validation, test = ([line.strip("| ").split(" | ") for line in t.splitlines()] for t in tables.split("\n\n"))
    assert (validation[0][:3], test[0][0]) == (["data/val", "Parameters", "AP"], "data/test")
    assert [row[0] for row in test[2:]] == ["full", "second-seed", "no-modules", "spread between the seeds"]
    full, second, bare = (int(row[1].replace(",", "")) for row in test[2:5])
    assert full == second > bare

    for change, words in [({"epochs": 2}, "another recipe"), ({"only": ["no-erd"]}, "no-sdfpr"), ({"epochs": 0}, "1")]:
        with pytest.raises(UserError, match=words):
            ablate.main(**flags | change)
    (out / "no-dfi.pt").touch()  # of which recipe, nothing says
    with pytest.raises(UserError, match=r"no-dfi\.json"):
        ablate.main(**flags)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(UserError, match="launcher"):
        ablate.main(**flags)
