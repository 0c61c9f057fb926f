"""A visit's lifetime, and that stale frames are skipped in both directions."""

import asyncio
import os
import signal
import subprocess
import tempfile
import urllib.request

import cv2
import numpy as np
import pytest

from demo import limits
from demo.camera import STAMP, BrowserCamera
from demo.stage import Caption, Outbox, Scene
from demo.visits import Visits
from demo.web import page
from demo.workspace import PREFIX, workspace
from models.errors import UserError
from tests.support import command_line


def camera_frame(stamp_ms, shape=(8, 8)):
    return STAMP.pack(stamp_ms) + cv2.imencode(".jpg", np.zeros(shape, np.uint8))[1].tobytes()


def test_only_the_cameras_newest_frame_is_examined():
    camera = BrowserCamera()
    for stamp_ms in (1000, 2000, 3000):
        camera.receive(camera_frame(stamp_ms))
    camera.close()
    assert [frame.time_s for frame in camera.frames()] == [3]


@pytest.mark.parametrize("message", [b"", b"no picture at all", camera_frame(0, (8, 4000))], ids=len)
def test_a_bad_camera_frame_is_reported(message):
    camera = BrowserCamera()
    camera.receive(message)
    with pytest.raises(UserError, match="cannot be read"):
        next(camera.frames())


def test_a_slow_browser_gets_each_tabs_newest_scene():
    outbox = Outbox()
    for tab, text in (("live", "old"), ("ct", "only"), ("live", "new")):
        outbox.put(Scene(tab, Caption(text=text)))
    assert [asyncio.run(outbox.take()).caption.text for _ in range(2)] == ["new", "only"]


def test_an_idle_visit_is_purged_but_a_running_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_MINUTES", -1)
    visits = Visits(tmp_path)
    visit = visits.begin("some-page", "owner")
    visit.connected = True
    with visit.running("ct") as run:
        run.folder.mkdir(parents=True)
        visits.end_abandoned()
        assert run.folder.exists()
    visits.end_abandoned()
    assert not list(tmp_path.iterdir())
    with pytest.raises(UserError, match="reload"):
        visits.find("some-page", "owner")


def test_leaving_stops_a_run_and_purges_what_it_writes_last(tmp_path):
    visits = Visits(tmp_path)
    visit = visits.begin("some-page", "owner")
    with visit.running("ct") as run:
        visits.end(visit)
        assert run.stopped
        run.folder.mkdir(parents=True)
    assert not list(tmp_path.iterdir())


def test_a_killed_demos_files_are_purged_but_a_running_ones_are_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / f"{PREFIX}killed" / "visit").mkdir(parents=True)
    with workspace() as running:
        (running / "visit").mkdir()
        with workspace() as newest:
            assert set(tmp_path.iterdir()) == {running, newest}
            assert newest.stat().st_mode & 0o77 == 0


def test_the_command_ignores_gradios_variables_and_leaves_nothing_behind(tmp_path):
    variables = {"TMPDIR": str(tmp_path), "GRADIO_SERVER_NAME": "127.0.0.2", "GRADIO_ROOT_PATH": "/elsewhere"}
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    command = command_line("demo", "--port", 0)
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[3]
            assert url.startswith("http://127.0.0.1:")
            html = browser.open(url, timeout=60).read().decode()
            assert list(tmp_path.glob(f"{PREFIX}*"))
        finally:
            server.send_signal(signal.SIGTERM)
    assert '"analytics_enabled":false' in html
    assert "/elsewhere" not in html
    assert server.returncode == 0
    assert not list(tmp_path.glob(f"{PREFIX}*"))


def test_gradio_still_has_the_private_field_that_the_page_sets():
    assert 0 < page.gr.Blocks()._queue.sleep_when_free < page.QUEUE_POLL_S
