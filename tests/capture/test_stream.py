import logging
import socket
import time
import traceback
from contextlib import closing

import av.logging
import numpy as np
import pytest

from models.errors import UserError
from realtime.sources.choice import open_source
from realtime.sources.live import stream
from realtime.sources.live.stream import without_credentials
from tests.capture.cameras import Camera, HttpCamera, LockedCamera, RtspCamera, level_of
from tests.capture.watching import blank, eventually, picture, sized, until

every_camera = pytest.mark.parametrize("kind", [Camera, HttpCamera, RtspCamera])


@pytest.fixture
def ffmpeg_logs(caplog):
    caplog.set_level(logging.NOTSET + 1)
    av.logging.set_level(av.logging.TRACE)
    yield
    av.logging.set_level(None)


@every_camera
def test_a_restarted_server_is_picked_up_at_its_new_resolution(kind, caplog):
    with closing(kind()) as camera, closing(open_source(camera.url).frames()) as frames:
        seen = [picture(frames)]
        camera.close()
        seen += [blank(frames), *(next(frames) for _ in range(5))]
        with closing(kind((96, 64), camera.port)) as restarted:
            seen += until(frames, lambda frame: frame.has_signal)
            frames.close()
            eventually(lambda: not restarted.viewers)
    assert (seen[0].image.shape, seen[-1].image.shape) == ((48, 64, 3), (64, 96, 3))
    assert not any(frame.has_signal or frame.image.any() for frame in seen[1:-1])
    assert (np.diff([frame.time_s for frame in seen]) > 0).all()
    assert seen[-1].time_s - seen[0].time_s == pytest.approx(seen[-1].captured_s - seen[0].captured_s, abs=0.25)
    lost, back = caplog.messages
    assert lost.startswith("NO SIGNAL")
    assert back == f"{kind.scheme}://127.0.0.1:{camera.port} has a signal again"


@pytest.mark.usefixtures("impatient")
def test_a_stalled_server_gives_no_signal_and_never_an_old_picture(caplog):
    with closing(Camera()) as camera, closing(open_source(camera.url).frames()) as frames:
        picture(frames)
        camera.sending.clear()
        blank(frames)
        outage = until(frames, lambda _: camera.connections > 1)
        outage += [next(frames) for _ in range(3)]  # while the new connection hangs
        assert not any(frame.has_signal for frame in outage)
        camera.level = 50
        camera.sending.set()
        assert level_of(picture(frames)) == pytest.approx(50, abs=1)
    assert len(caplog.messages) == 2


@every_camera
def test_the_resolution_may_change_in_mid_stream(kind):
    with closing(kind()) as camera, closing(open_source(camera.url).frames()) as frames:
        sized(frames, 64, 48)
        camera.size = (96, 64)
        sized(frames, 96, 64)
        assert camera.connections == 1


@pytest.mark.usefixtures("impatient")
def test_unchanging_pixels_are_a_signal():
    with closing(HttpCamera()) as camera, closing(open_source(camera.url).frames()) as frames:
        assert all(frame.has_signal for frame in until(frames, lambda frame: frame.time_s > 0.7))


def refusal(url):
    source = open_source(url)
    with pytest.raises(UserError) as raised:
        next(source.frames())
    assert raised.value.__context__ is None
    assert "hunter2" not in f"{traceback.format_exception_only(raised.value)} {source.info}"
    return str(raised.value)


@pytest.mark.usefixtures("ffmpeg_logs")
def test_a_stream_that_fails_at_once_is_named_without_its_password(caplog, capfd, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert f"rtsp://{address}: Connection refused" in refusal(f"rtsp://admin:hunter2@{address}/live?token=hunter2")
    with closing(LockedCamera()) as camera:
        assert "check the user name and the password" in refusal(camera.url)
    monkeypatch.setattr(stream, "OPEN_TIMEOUT_S", 0.1)
    with closing(RtspCamera()) as camera:
        camera.sending.clear()
        assert "does not answer" in refusal(camera.url)
    assert "hunter2" not in f"{caplog.text} {capfd.readouterr()}"


@pytest.mark.usefixtures("ffmpeg_logs")
def test_a_running_stream_logs_no_password(caplog, capfd):
    with closing(RtspCamera()) as camera, closing(open_source(f"{camera.url}/?key=hunter2").frames()) as frames:
        picture(frames)
        camera.close()
        blank(frames)
        time.sleep(0.1)
        next(frames)
    assert "NO SIGNAL" in caplog.text
    assert "hunter2" not in f"{caplog.text} {capfd.readouterr()}"


@pytest.mark.parametrize(
    "url", ["rtsp://u:secret@cam", "rtsp://u:a@secret@cam/1", "rtsp://u:secret/x@cam/1", "http://cam/password=secret"]
)
def test_credentials_are_removed_wherever_they_sit(url):
    assert "secret" not in without_credentials(url)
