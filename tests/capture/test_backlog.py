"""A live source whose packets arrive when the test says so."""

import queue
import time
from contextlib import closing, suppress

import av
import numpy as np
import pytest

from models.errors import UserError
from realtime.sources.decoding import Decoder
from realtime.sources.display import Fields
from realtime.sources.live import connection, reconnecting
from realtime.sources.live.connection import Arrival, Picture
from realtime.sources.live.reconnecting import LiveSource
from realtime.sources.protocol import SourceInfo
from tests.capture.cameras import LOW_DELAY, encoder_for, flat, level_of
from tests.capture.watching import picture


class Scripted(LiveSource):
    info = SourceInfo("script", "test", live=True)

    def __init__(self, codec):
        self.decoder = Decoder(av.CodecContext.create(codec, "r"), Fields.AS_FLAGGED, None)
        self._packets = queue.Queue()

    def arrive(self, packets, wait=True):
        """When each one did."""
        arrivals = [Arrival(packet, self.decoder, time.perf_counter()) for packet in packets]
        for arrival in arrivals:
            self._packets.put(arrival)
        if wait:
            self._packets.join()
        return [arrival.arrived_s for arrival in arrivals]

    def _receive(self, closed):
        while not closed.is_set():
            with suppress(queue.Empty):
                yield self._packets.get(timeout=0.01)
                self._packets.task_done()


def encoded(codec, count, **options):
    encoder = encoder_for(codec, 64, 48, {**options, "qp": "4"})
    frames = [flat(64, 48, level) for level in range(count)]
    return [packet for frame in (*frames, None) for packet in encoder.encode(frame)]


@pytest.mark.parametrize(("codec", "most_decoded"), [("mjpeg", 2), ("h264", 16)])
def test_a_slow_reader_gets_the_newest_frame_and_the_rest_are_counted(codec, most_decoded, monkeypatch):
    monkeypatch.setattr(connection, "OPENING_BURST_S", 0)
    monkeypatch.setattr(connection, "CATCH_UP_S", 60)
    first, *later = encoded(codec, 95, **LOW_DELAY)
    source = Scripted(codec)
    source.arrive([first], wait=False)
    with closing(source.frames()) as frames:
        assert level_of(next(frames)) == 0
        stamps_s = source.arrive(later)
        newest = next(frames)
    assert level_of(newest) == 94
    assert newest.captured_s == stamps_s[-1]
    assert source.dropped == 93
    assert source.decoder.codec.frame_num <= most_decoded  # it skipped to the last key frame


def test_a_reordered_frame_keeps_the_time_that_its_own_packet_arrived(monkeypatch):
    monkeypatch.setattr(connection, "CATCH_UP_S", 60)
    packets = encoded("h264", 12, **{"x264-params": "bframes=2:b-adapt=0:scenecut=0"})
    source = Scripted("h264")
    stamps_s = source.arrive(packets[:4], wait=False)
    with closing(source.frames()) as frames:
        next(frames)
        stamps_s += source.arrive(packets[4:8])
        frame = next(frames)
    assert frame.captured_s == stamps_s[[packet.pts for packet in packets].index(level_of(frame))] < stamps_s[-1]


def test_a_garbled_packet_is_skipped():
    source = Scripted("mjpeg")
    source.arrive(encoded("mjpeg", 1), wait=False)
    with closing(source.frames()) as frames, pytest.MonkeyPatch.context() as patch:
        picture(frames)
        patch.setattr(reconnecting, "SIGNAL_TIMEOUT_S", 0.05)
        source.arrive([av.Packet(b"not a JPEG")])
        assert not next(frames).has_signal
        patch.undo()
        source.arrive(encoded("mjpeg", 8)[-1:])
        assert level_of(picture(frames)) == 7


def test_a_source_that_never_decodes_is_refused(monkeypatch):
    monkeypatch.setattr(reconnecting, "UNDECODABLE_TIMEOUT_S", 0.05)
    source = Scripted("mjpeg")
    source.arrive([av.Packet(b"not a JPEG")], wait=False)
    with pytest.raises(UserError, match="nothing that can be decoded"):
        next(source.frames())


@pytest.mark.parametrize(("intervals_s", "patience_s"), [([0.03] * 4, 2), ([0.03, 0.03, 60], 2), ([1.5] * 2, 4.5)])
def test_a_slow_source_is_given_more_time(intervals_s, patience_s):
    signal = reconnecting._Signal("camera", expected_at_once=False)
    for arrived_s in np.cumsum([1, *intervals_s]):
        signal.frame(Picture(None, arrived_s, arrived_s))
    assert signal.patience_s == pytest.approx(patience_s)
