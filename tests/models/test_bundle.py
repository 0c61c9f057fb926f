import json

import pytest

from models.bundle import SHIPPED_FOLDER, open_bundle
from models.errors import UserError
from tests.support import assert_one_line_error, run

FILES = ["card.json", "weights.safetensors", "float32.onnx", "int8.onnx", "parity.safetensors"]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["delete", "truncate", "flip"])
def test_any_damage_is_named(bundle_copy, name, damage):
    path = bundle_copy / name
    data = path.read_bytes()
    path.unlink()
    if damage != "delete":
        path.write_bytes(data[:-40] if damage == "truncate" else data[:-1] + bytes([data[-1] ^ 64]))
    with pytest.raises(UserError, match=name):
        open_bundle(bundle_copy)


def test_a_damaged_bundle_is_one_line_on_the_command_line(bundle_copy, tmp_path):
    (bundle_copy / "int8.onnx").write_text("version https://git-lfs")
    result = run("realtime.run", "--source", "phantom", "--model", bundle_copy, "--out", tmp_path / "out")
    assert_one_line_error(result, "damaged")
    assert not (tmp_path / "out").exists()


def test_a_newer_format_asks_for_an_upgrade(bundle_copy):
    (bundle_copy / "card.json").write_text('{"format_version": 99}')
    with pytest.raises(UserError, match="upgrade"):
        open_bundle(bundle_copy)


def test_a_card_edited_on_windows_still_opens(bundle_copy):
    card = json.loads((bundle_copy / "card.json").read_text())
    card["thresholds"]["show"] = 0.77
    (bundle_copy / "card.json").write_text(json.dumps(card, indent=2), "utf-8-sig", newline="\r\n")
    assert open_bundle(bundle_copy).card.thresholds.show == 0.77


def test_shipped_bundles_fit_their_budget_and_credit_their_data():
    assert sum(path.stat().st_size for path in SHIPPED_FOLDER.rglob("*")) < 70e6
    assert ["doi:" in data.credit for data in open_bundle("ultrasound").card.training_data] == [True] * 3
