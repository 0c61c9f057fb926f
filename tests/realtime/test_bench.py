import json

import pytest

from realtime.latency import LatencyHistogram
from tests.support import run, sweep, write_video


def test_every_backend_is_compared_with_eager_on_the_same_frames(tmp_path):
    clip = write_video(tmp_path / "clip.mp4", sweep(12))
    result = run("realtime.bench", "--source", clip, "--json", tmp_path / "bench.json", check=True)
    rows = json.loads((tmp_path / "bench.json").read_text())["backends"]
    assert {row["backend"] for row in rows} == {"eager", "onnxruntime", "openvino"}
    assert max(rows[0]["speedup"]["end_to_end"].values()) == 1
    for row in rows:
        assert f"{row['backend']} {row['precision']}" in result.stdout
        assert [timing["frames"] for scope in row["timings"].values() for timing in scope.values()] == [12] * 4
        assert row["agreement"] == 1
        assert 50 < row["peak_memory_mb"] < 5000


def test_latency_percentiles_are_within_one_percent():
    histogram = LatencyHistogram()
    for milliseconds in range(1, 1001):
        histogram.add(milliseconds / 1000)
    assert histogram.percentiles_ms() == pytest.approx({"p50": 500, "p90": 900, "p99": 990}, rel=0.01)
