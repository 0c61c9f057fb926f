"""The guards around an engine. ONNX Runtime is their subject, since TensorRT runs nothing without a GPU."""

import os
import time
from functools import partial

import pytest

from export.backends.onnxruntime import Runner
from export.cache import CacheEntry
from export.isolation import IsolatedCallError, call_isolated
from export.trial import load_after_trial
from models.bundle import open_bundle
from tests.support import corrupted


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def test_a_corrupted_network_fails_its_trial_every_time(bundle_copy):
    bundle = corrupted(bundle_copy, "float32")
    for _ in range(2):
        with pytest.raises(IsolatedCallError, match="fails its parity check"):
            load_after_trial(partial(Runner, bundle, "float32"), bundle, "engine")


def test_a_pass_holds_for_one_engine_and_a_crash_stays_in_the_trial():
    bundle = open_bundle("ultrasound")
    assert load_after_trial(partial(Runner, bundle, "float32"), bundle, "engine").name == "onnxruntime"
    assert load_after_trial(os.getpid, bundle, "engine") == os.getpid()  # not tried again
    with pytest.raises(IsolatedCallError, match=r"crashed \(Aborted\)"):
        load_after_trial(os.abort, bundle, "another engine")


def test_a_hang_is_cut_short():
    with pytest.raises(IsolatedCallError, match="no answer"):
        call_isolated(partial(time.sleep, 600), timeout_s=0.5)


def test_stale_foreign_and_half_written_entries_count_as_missing():
    ours, theirs = CacheEntry("{}.engine", "weights", "SM86"), CacheEntry("{}.engine", "weights", "SM90")
    ours.write(b"our engine")
    assert (ours.read(), theirs.read()) == (b"our engine", None)
    theirs.path.write_bytes(ours.path.read_bytes())
    ours.path.write_bytes(ours.path.read_bytes()[:-1])
    assert (ours.read(), theirs.read()) == (None, None)
