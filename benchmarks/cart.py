"""python -m benchmarks.cart"""

import dataclasses
import io
import itertools
import multiprocessing
import os
import resource
import socket
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, cast

import av
import cv2
import numpy as np

from export.backends.protocol import Backend
from models.boxes import Pixels
from models.command_line import run_command
from models.processing import NetworkOutput
from realtime.cart import Cart, Settings
from realtime.detector import Detector, load_detector
from realtime.records import Frame, TrackedFrame
from realtime.sinks.window import open_window
from realtime.sources.choice import open_source
from realtime.sources.phantom import FPS, FRAME_COUNT, SCAN_AREA, Phantom
from realtime.sources.protocol import Frames, Source, SourceInfo
from realtime.summary import RunSummary

SCREEN_SIZE = (1920, 1080)
SLOW_S = 0.2
REPORTS = 10  # rows that a soak is divided into
Codec = Literal["mjpeg", "h264"]
STREAMS = {  # at about the bit rates of a USB grabber and of a network encoder
    "mjpeg": ("mjpeg", "yuvj422p", "mpjpeg", {"qmin": "4", "qmax": "4"}),
    "h264": ("libx264", "yuv420p", "h264", {"preset": "veryfast", "tune": "zerolatency", "b": "8M", "g": "30"}),
}


def main(
    test: Literal["paced", "slow", "soak"],
    /,
    *,
    frames: int = 1800,
    codec: Codec = "mjpeg",
    record: bool = False,
    replay: bool = False,
) -> None:
    """Time an exam of simulated frames, from capture until the window and every file have them.

    Args:
        test: paced is a 1080p 30 fps stream on loopback; slow is that with a slowed detector; soak is an unpaced loop.
        frames: How many to send.
        codec: The stream's.
        record: Also write overlay.mp4.
        replay: Run the network beforehand and replay its outputs, which times all but the network.
    """
    detector = load_detector()
    if replay:
        detector = dataclasses.replace(detector, backend=cast("Backend", _Replayed(detector)))
    if test == "soak":
        _examine(_Loop(), detector, frames, record, window=False)
        return
    if test == "slow":
        detector = dataclasses.replace(detector, backend=cast("Backend", _Slowed(detector.backend)))
        frames = round(frames / FPS * detector.backend.lanes / SLOW_S)
    with socket.create_server(("127.0.0.1", 0)) as server:
        sender = multiprocessing.get_context("spawn").Process(target=_send, args=(server, _encoded(codec)), daemon=True)
        sender.start()
        _examine(open_source(f"tcp://127.0.0.1:{server.getsockname()[1]}"), detector, frames, record, window=True)
        sender.kill()


def _examine(source: Source, detector: Detector, frames: int, record: bool, window: bool) -> None:
    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    with tempfile.TemporaryDirectory() as folder:
        cart = Cart(source, detector, Settings(out=Path(folder), record=record, max_frames=frames))
        shown = open_window(cart) if window else None
        print("frames  fps  p50 ms  p99 ms  peak MB")
        ((_, summary),) = cart.exams([*([shown.write] if shown else []), _Progress(frames // REPORTS)])
    print(_described(summary))


def _described(run: RunSummary) -> str:
    dropped = (run.dropped or 0) / (run.frames + (run.dropped or 0))
    return f"{run.frames} frames, {dropped:.2%} dropped, {run.nodules} sightings, {run.latency_ms}, {_peak_mb():.0f} MB"


class _Progress:
    """Prints a row for each stretch of frames, which shows whether anything grows."""

    def __init__(self, stretch: int) -> None:
        self._stretch, self._since_s = max(1, stretch), time.perf_counter()
        self._latencies_ms: list[float] = []

    def __call__(self, tracked: TrackedFrame) -> None:
        now_s = time.perf_counter()
        self._latencies_ms.append(1000 * (now_s - tracked.frame.captured_s))
        if len(self._latencies_ms) == self._stretch:
            p50, p99 = np.percentile(self._latencies_ms, (50, 99))
            fps = self._stretch / (now_s - self._since_s)
            print(f"{tracked.index + 1:6} {fps:4.0f} {p50:7.1f} {p99:7.1f} {_peak_mb():8.0f}", flush=True)
            self._since_s, self._latencies_ms = now_s, []


def _peak_mb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


class _Loop:
    """The phantom's sweep, over and over, so that tracks come and go."""

    info = SourceInfo("phantom", "phantom", simulated=True)

    def frames(self) -> Frames:
        phantom = Phantom()
        for index in itertools.count():
            yield Frame(phantom.screen(index % FRAME_COUNT), index / FPS)


class _StandIn:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def __getattr__(self, name: str) -> object:
        return getattr(self._backend, name)


class _Replayed(_StandIn):
    lanes = 1  # so that the outputs keep their order

    def __init__(self, detector: Detector) -> None:
        super().__init__(detector.backend)
        pictures = (detector.framing.prepare(frame.image, SCAN_AREA) for frame in Phantom().frames())
        self._outputs = itertools.cycle([detector.backend(picture) for picture in pictures])

    def batch(self, pictures: list[Pixels]) -> list[NetworkOutput]:
        return list(itertools.islice(self._outputs, len(pictures)))


class _Slowed(_StandIn):
    def batch(self, pictures: list[Pixels]) -> list[NetworkOutput]:
        time.sleep(SLOW_S)
        return self._backend.batch(pictures)


def _encoded(codec: Codec) -> list[bytes]:
    """The phantom's sweep, as bytes on the wire: the stream's header, then each frame."""
    encoder, pixel_format, muxer, options = STREAMS[codec]
    wire = io.BytesIO()
    with av.open(wire, "w", muxer, container_options={"flush_packets": "1"}) as container:
        width, height = SCREEN_SIZE
        stream = container.add_stream(encoder, FPS, options, width=width, height=height, pix_fmt=pixel_format)
        assert isinstance(stream, av.VideoStream)
        container.start_encoding()
        ends = [0, wire.tell()]
        for frame in Phantom().frames():
            screen = np.asarray(cv2.resize(frame.image, SCREEN_SIZE), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(screen, "gray")))
            ends.append(wire.tell())
    return [wire.getbuffer()[start:end].tobytes() for start, end in itertools.pairwise(ends)]


def _send(server: socket.socket, packets: list[bytes]) -> None:
    with server.accept()[0] as client, suppress(ConnectionError):
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.sendall(packets[0])
        start_s = time.perf_counter()
        for index, packet in enumerate(itertools.cycle(packets[1:])):
            time.sleep(max(0, start_s + index / FPS - time.perf_counter()))
            client.sendall(packet)


if __name__ == "__main__":
    run_command(main)
