"""Generated inputs, and a way to run the commands as users do."""

import json
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import cv2
import msgspec
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from models.bundle import open_bundle, seal_bundle
from models.prior_detr.config import PriorDetrConfig
from realtime.sources.phantom import SCAN_AREA, Phantom

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
needs_real_data = pytest.mark.skipif(not (SHARED / "data").is_dir(), reason="the real data is not in ../shared/data")
PHANTOM = Phantom()
NODULE_FRAME = 80  # the first nodule is in full view

TINY = PriorDetrConfig(
    input_size=96,
    backbone="resnet10t",
    sdfpr_stages=(3, 4),
    sdfpr_width=16,
    mix_ffn_ratio=1,
    width=32,
    heads=2,
    points=2,
    ffn_width=32,
    levels=3,
    first_encoded_level=1,
    encoder_layers=2,
    decoder_layers=2,
    queries=8,
    query_source="encoder",
)


def tiny(**changes):
    return msgspec.structs.replace(TINY, **changes)


def command_line(module, *arguments):
    return [sys.executable, "-m", module, *map(str, arguments)]


def run(module, *arguments, **options):
    return subprocess.run(command_line(module, *arguments), capture_output=True, text=True, timeout=600, **options)


def assert_one_line_error(result, words):
    assert result.returncode == 2, result.stderr
    lines = [line for line in result.stderr.splitlines() if not line.startswith("no NVIDIA GPU")]  # the tests hide it
    assert len(lines) == 1, result.stderr
    assert words in result.stderr


def corrupted(folder, *precisions):
    """A bundle whose graphs load and match their checksums, but put boxes in the wrong place."""
    bundle = open_bundle(folder)
    for precision in precisions:
        model = onnx.load(bundle.graph(precision))
        bias = next(t for t in model.graph.initializer if t.name == "decoder.heads.1.box.2.bias")
        bias.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(bias) + 0.3, bias.name))
        onnx.save(model, bundle.graph(precision))
    return seal_bundle(folder, bundle.card)


def frame_lines(folder):
    return [json.loads(line) for line in (folder / "frames.jsonl").read_text().splitlines()]


def read_video(path):
    import av  # the GPU tests run without it

    with av.open(path) as container:
        return [(frame.time, frame.to_ndarray(format="gray")) for frame in container.decode(video=0)]


def write_video(path, pictures, times_s=None, codec="libx264", **container_options):
    import av

    with av.open(path, "w", container_options=container_options) as container:
        height, width = pictures[0].shape
        time_base = Fraction(1, 3000 if times_s else 30)
        stream = container.add_stream(codec, 30, width=width, height=height, time_base=time_base, bit_rate=8_000_000)
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "gray")
            frame.pts, frame.time_base = round(times_s[index] / time_base) if times_s else index, time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def sweep(count, start=60):
    return [PHANTOM.screen(index) for index in range(start, start + count)]


def worklist(background=30, ink=220, line_px=22):
    screen = np.full((600, 960), background, np.uint8)
    for y in range(line_px, 600, line_px):
        cv2.putText(screen, f"DOE^JANE  {y * 7919}  thyroid US  " * 5, (8, y), 0, 0.5, ink, 1, cv2.LINE_AA)
    return screen


def write_coco(folder, split, frames):
    """Phantom screens; its first nodule is called benign and its second malignant."""
    folder.mkdir(parents=True, exist_ok=True)
    images, annotations = [], []
    for index in frames:
        cv2.imwrite(str(folder / f"{index}.png"), PHANTOM.screen(index))
        images.append({"id": index, "file_name": f"{index}.png", "width": 960, "height": 600})
        for category, (x0, y0, x1, y1) in zip((7, 3), PHANTOM.true_boxes(index).tolist(), strict=True):
            if x0 >= SCAN_AREA.x0 and x1 <= SCAN_AREA.x1:
                box = {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0), "iscrowd": 0}
                annotations.append({"id": len(annotations) + 1, "image_id": index, "category_id": category, **box})
    categories = [{"id": 3, "name": "malignant"}, {"id": 7, "name": "benign"}]
    path = folder / f"{split}.json"
    path.write_text(json.dumps({"info": {}, "images": images, "annotations": annotations, "categories": categories}))
    return path
