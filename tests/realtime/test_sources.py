import cv2
import numpy as np
import pytest
from PIL import Image

from models.errors import UserError
from realtime.sources.choice import open_source
from realtime.sources.pictures import read_picture
from tests.support import PHANTOM, sweep, write_video

GREY = PHANTOM.screen(0)
CONTAINERS = [
    ("clip.mp4", "libx264", {"movflags": "faststart"}),
    ("clip.mkv", "libx264", {}),
    ("clip.avi", "mjpeg", {}),
]


@pytest.mark.parametrize(("name", "codec", "options"), [*CONTAINERS, ("clip.ts", "libx264", {})])
def test_a_video_gives_every_frame_with_its_time(tmp_path, name, codec, options):
    frames = list(open_source(write_video(tmp_path / name, sweep(20), codec=codec, **options)).frames())
    np.testing.assert_allclose([frame.time_s for frame in frames], np.arange(20) / 30, atol=1e-3)
    assert np.abs(frames[7].image[..., 0].astype(int) - sweep(8)[7]).mean() < 3


@pytest.mark.parametrize(("name", "codec", "options"), CONTAINERS)
def test_a_cut_off_video_gives_its_frames_and_then_says_so(tmp_path, name, codec, options):
    path, frames = write_video(tmp_path / name, sweep(60), codec=codec, **options), []
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(UserError, match="cut off or damaged after"):
        frames.extend(open_source(path).frames())
    assert 10 < len(frames) < 60


def test_a_folder_goes_in_natural_order_and_skips_clutter(tmp_path):
    for name in ("f10.png", "f2.PNG", "Ünï f1.png"):
        Image.fromarray(GREY).save(tmp_path / name)
    for name in ("._f2.PNG", "Thumbs.db", "notes.txt"):
        (tmp_path / name).write_bytes(b"\0\5")
    assert [frame.name for frame in open_source(tmp_path).frames()] == ["f2.PNG", "f10.png", "Ünï f1.png"]
    assert [(f.name, f.time_s) for f in open_source(tmp_path, fps=4).frames()] == [(None, 0), (None, 0.25), (None, 0.5)]


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6  # show it turned clockwise
    Image.fromarray(np.rot90(GREY)).save(path, exif=exif)


@pytest.mark.parametrize(
    "save",
    [
        lambda path: Image.fromarray(GREY).convert("RGBA").save(path),
        lambda path: Image.fromarray(GREY).convert("P").save(path),
        lambda path: cv2.imwrite(str(path), GREY.astype(np.uint16) * 257),
        lambda path: cv2.imwrite(str(path), GREY.astype(np.uint16) * 16),
        turned,
    ],
    ids=["alpha", "palette", "16 bits", "12 bits in 16", "EXIF turn"],
)
def test_pictures_read_the_same_however_they_were_saved(tmp_path, save):
    save(tmp_path / "picture.png")
    np.testing.assert_allclose(np.atleast_3d(read_picture(tmp_path / "picture.png"))[..., 0], GREY, atol=1)
