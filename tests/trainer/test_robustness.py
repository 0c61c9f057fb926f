import dataclasses
import re

import numpy as np
import pytest

from models.errors import UserError
from models.processing import Region, to_grey
from tests.support import write_coco
from trainer import robustness
from trainer.accuracy.changes import CHANGES, UNCHANGED, Still


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("name", [name for name in CHANGES if name != UNCHANGED])
def test_a_change_alters_a_copy_of_the_picture_and_keeps_the_box_on_its_lesion(name, channels):
    pixels = np.random.default_rng(0).integers(100, 140, (200, 240, *channels), np.uint8)
    pixels[120:170, 60:120] = 0  # deep enough that a whole crop would cut it
    original = pixels.copy()
    changed = CHANGES[name](Still(pixels, np.float32([[60, 120, 120, 170]]), Region.whole(pixels)))
    assert np.array_equal(pixels, original)
    assert not np.array_equal(changed.pixels, original)
    rows, columns = np.nonzero(to_grey(changed.pixels) < 25)
    assert [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1] == pytest.approx(changed.boxes[0], abs=1.5)


def test_answers_that_change_are_counted(tmp_path, detector, monkeypatch, capsys, caplog):
    def blank(still):
        return dataclasses.replace(still, pixels=np.zeros_like(still.pixels))

    changes = {name: CHANGES[name] for name in (UNCHANGED, "width -25%")} | {"blank": blank}
    monkeypatch.setattr("trainer.accuracy.steadiness.CHANGES", changes)
    monkeypatch.setattr("realtime.detector.load_detector", lambda *_: detector)
    robustness.main(model="ultrasound", data=write_coco(tmp_path, "val", [1, 80, 220]))
    rows = {name: cells for name, *cells in (re.split(r"  +", line) for line in capsys.readouterr().out.splitlines())}
    assert rows[UNCHANGED][2:] == rows["width -25%"][2:] == ["100.0%", "0.0%", "0.0%", "0", "0"]
    assert rows["blank"] == ["0.000", "0.000", "0.0%", "0.0%", "66.7%", "2", "0"]
    assert "80.png (blank)" in caplog.text


def test_a_ct_model_is_refused(tmp_path):
    with pytest.raises(UserError, match="is a CT model"):
        robustness.main(model="lung-ct", data=write_coco(tmp_path, "val", [1]))
