"""Video files are examined as a player shows them."""

import gc
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from av.filter import Graph

from models.errors import UserError
from realtime.sources.choice import open_source
from tests.support import write_video

UPRIGHT = cv2.resize(np.array([[30, 90], [150, 210]], np.uint8), (96, 64), interpolation=cv2.INTER_NEAREST)
TOP_FIRST = 2


def write(path, pictures, codec="libx264", adjust=lambda stream: None, field_order="prog"):
    frames = [av.VideoFrame.from_ndarray(pixels, "gray" if pixels.ndim == 2 else "bgr24") for pixels in pictures]
    graph = Graph()
    source = graph.add_buffer(frames[0], time_base=Fraction(1, 25))
    levels = "pc" if codec == "mjpeg" else "tv"
    filters = [
        ("setfield", field_order),
        ("scale", f"interl=-1:out_range={levels}"),
        ("format", "yuv420p"),
        ("buffersink",),
    ]
    graph.link_nodes(source, *(graph.add(*arguments) for arguments in filters)).configure()
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 25, width=frames[0].width, height=frames[0].height, bit_rate=4_000_000)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        adjust(stream)
        for index, frame in enumerate(frames):
            frame.pts = index
            graph.vpush(frame)
            container.mux(stream.encode(graph.vpull()))
        container.mux(stream.encode(None))
    return path


def read(path):
    return list(open_source(path).frames())


def assert_shows(frame, expected):
    assert frame.image.shape[:2] == expected.shape[:2]
    assert np.abs(frame.image.astype(int) - np.atleast_3d(expected)).mean() < 4


def flag_interlaced(stream):
    if stream.codec_context.name != "mjpeg":  # which leaves it to the container
        stream.codec_context.flags |= av.codec.context.Flags.interlaced_dct
    stream.codec_context.field_order = TOP_FIRST


@pytest.mark.parametrize(
    ("name", "codec", "order"),
    [("a.mp4", "libx264", "tff"), ("a.ts", "mpeg2video", "bff"), ("a.mkv", "mjpeg", "tff")],
)
def test_interlaced_video_has_no_comb_and_loses_no_frame(tmp_path, name, codec, order):
    tops = [
        np.roll(
            np.where(UPRIGHT[..., None] > 100, (200, 60, 60), (20, 20, 160)).astype(np.uint8).transpose(1, 0, 2),
            8 * index,
            axis=1,
        )
        for index in range(6)
    ]
    woven = [top.copy() for top in tops]
    for picture in woven:
        picture[1::2] = np.roll(picture[1::2], 16, axis=1)  # the other field sees the probe elsewhere
    frames = read(write(tmp_path / name, woven, codec, flag_interlaced, order))
    np.testing.assert_allclose([frame.time_s for frame in frames], np.arange(6) / 25, atol=1e-3)
    for frame, top in zip(frames, tops, strict=True):
        assert_shows(frame, top)


def test_progressive_video_keeps_every_line(tmp_path):
    lines = np.tile(np.array([[40], [200]], np.uint8), (32, 96))
    assert_shows(read(write(tmp_path / "lines.mp4", [lines] * 2))[0], lines)


def with_aspect(path, size, aspect, codec="libx264"):
    def state_aspect(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)

    return write(path, [cv2.resize(UPRIGHT, size)] * 3, codec, state_aspect)


def restate_aspect(path, aspect):
    """In the MP4 container alone, as remuxing tools do."""
    data = path.read_bytes()
    start = data.index(b"pasp") + 4
    path.write_bytes(data[:start] + struct.pack(">II", aspect, 1) + data[start + 8 :])
    return path


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx264"), ("a.mkv", "mpeg2video"), ("a.h264", "libx264")])
@pytest.mark.parametrize(("stored", "aspect"), [((48, 64), 2), ((96, 32), 0.5)])
def test_pixels_are_made_square(tmp_path, name, codec, stored, aspect):
    assert_shows(read(with_aspect(tmp_path / name, stored, aspect, codec))[0], UPRIGHT)


def test_the_containers_pixel_shape_overrides_the_codecs(tmp_path):
    path = with_aspect(tmp_path / "a.mp4", (32, 64), 2)
    assert_shows(read(restate_aspect(path, 3))[0], UPRIGHT)
    with pytest.raises(UserError, match="over the limit"):
        read(restate_aspect(path, 50000))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_turns_and_flips_are_applied(tmp_path, turns, mirrored):
    stored = np.rot90(np.fliplr(UPRIGHT) if mirrored else UPRIGHT, -turns).copy()
    path = write(tmp_path / "a.mp4", [stored] * 2, adjust=lambda s: s.set_display_rotation(90 * turns, hflip=mirrored))
    for frame in read(path):
        assert_shows(frame, UPRIGHT)


def test_frames_are_freed_without_the_garbage_collector(tmp_path):
    path = write(tmp_path / "a.mp4", [UPRIGHT] * 20, adjust=lambda stream: stream.set_display_rotation(90))
    gc.collect()
    gc.disable()
    try:
        read(path)
        assert sum(type(thing) is av.VideoFrame for thing in gc.get_objects()) < 10
    finally:
        gc.enable()


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_rate_is_kept(tmp_path, name):
    times_s = [0, 0.033, 0.066, 0.5, 0.52, 1.7, 1.8, 1.833]
    frames = read(write_video(tmp_path / name, [UPRIGHT] * len(times_s), times_s))
    np.testing.assert_allclose([frame.time_s for frame in frames], times_s, atol=2e-3)
