"""python -m benchmarks.cart"""

import dataclasses
import io
import itertools
import multiprocessing
import os
import socket
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import av
import numpy as np

from benchmarks.inputs import add_stream, screens
from benchmarks.stand_ins import Replayed, Slowed, phantom_outputs
from models.command_line import run_command
from realtime.cart import Cart, Settings
from realtime.detector import Detector, load_detector
from realtime.memory import peak_memory_mb
from realtime.records import Frame, TrackedFrame
from realtime.sinks.window import open_window
from realtime.sources.choice import open_source
from realtime.sources.phantom import FPS, FRAME_COUNT, Phantom
from realtime.sources.protocol import Frames, Source, SourceInfo
from realtime.summary import RunSummary

SCREEN_SIZE = (1920, 1080)
SLOW_S = 0.2
REPORTS = 10  # rows that a soak is divided into
Codec = Literal["mjpeg", "h264"]
MUXERS = {"mjpeg": "mpjpeg", "h264": "h264"}


def main(
    test: Literal["paced", "slow", "soak"],
    /,
    *,
    frames: int = 1800,
    fps: int = FPS,
    codec: Codec = "mjpeg",
    record: bool = False,
    replay: bool = False,
) -> None:
    """Time an exam of simulated frames, from capture until the window and every file have them.

    Args:
        test: paced is a 1080p stream on loopback; slow is that with a slowed detector; soak is an unpaced loop.
        frames: How many to send.
        fps: The stream's rate.
        codec: The stream's.
        record: Also write overlay.mp4.
        replay: Run the network beforehand and replay its outputs, which times all but the network.
    """
    detector = load_detector()
    if replay:
        detector = dataclasses.replace(detector, backend=Replayed(phantom_outputs(detector)))
    if test == "soak":
        _examine(_Loop(), detector, frames, record, window=False)
        return
    if test == "slow":
        detector = dataclasses.replace(detector, backend=Slowed(detector.backend, SLOW_S))
        frames = round(frames / fps * detector.backend.lanes / SLOW_S)
    with socket.create_server(("127.0.0.1", 0)) as server:
        sending = server, _encoded(codec, fps), fps
        sender = multiprocessing.get_context("spawn").Process(target=_send, args=sending, daemon=True)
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
    counts = f"{run.frames} frames, {dropped:.2%} dropped, {run.nodules} sightings"
    return f"{counts}, {run.latency_ms}, {peak_memory_mb()} MB"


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
            print(f"{tracked.index + 1:6} {fps:4.0f} {p50:7.1f} {p99:7.1f} {peak_memory_mb():8.0f}", flush=True)
            self._since_s, self._latencies_ms = now_s, []


class _Loop(Source):
    """The phantom's sweep, over and over, so that tracks come and go."""

    info = SourceInfo("phantom", "phantom", simulated=True)

    def frames(self) -> Frames:
        phantom = Phantom()
        for index in itertools.count():
            yield Frame(phantom.screen(index % FRAME_COUNT), index / FPS)


def _encoded(codec: Codec, fps: int) -> list[bytes]:
    """The phantom's sweep, as bytes on the wire: the stream's header, then each frame."""
    wire = io.BytesIO()
    with av.open(wire, "w", MUXERS[codec], container_options={"flush_packets": "1"}) as container:
        stream = add_stream(container, codec, SCREEN_SIZE, fps)
        container.start_encoding()
        ends = [0, wire.tell()]
        for screen in screens(SCREEN_SIZE):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(screen, "bgr24")))
            ends.append(wire.tell())
    return [wire.getbuffer()[start:end].tobytes() for start, end in itertools.pairwise(ends)]


def _send(server: socket.socket, packets: list[bytes], fps: int) -> None:
    with server.accept()[0] as client, suppress(ConnectionError):
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.sendall(packets[0])
        start_s = time.perf_counter()
        for index, packet in enumerate(itertools.cycle(packets[1:])):
            time.sleep(max(0, start_s + index / fps - time.perf_counter()))
            client.sendall(packet)


if __name__ == "__main__":
    run_command(main)
