"""Network cameras on loopback. Every picture is flat, and its grey level is its number."""

import contextlib
import itertools
import re
import socket
import struct
import threading
import time
from fractions import Fraction

import av
import numpy as np

INTERVAL_S = 0.01
LOW_DELAY = {"tune": "zerolatency", "preset": "ultrafast", "g": "20"}


def flat(width, height, level):
    planes = np.full((height * 3 // 2, width), 128, np.uint8)
    planes[:height] = 2 * (level + 10)
    return av.VideoFrame.from_ndarray(planes, "yuvj420p")


def level_of(frame):
    return round(frame.image.mean() / 2) - 10


def encoder_for(codec, width, height, options):
    encoder = av.CodecContext.create(codec, "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = width, height, "yuvj420p", Fraction(1, 30)
    encoder.options, encoder.thread_count = options if codec == "h264" else {}, 1
    return encoder


class Camera:
    """MPEG-TS over TCP."""

    scheme, codec = "tcp", "h264"

    def __init__(self, size=(64, 48), port=0):
        self.size, self.level, self.viewers, self.connections = size, 0, 0, 0
        self.sending, self._off = threading.Event(), threading.Event()
        self.sending.set()
        self._server = socket.create_server(("127.0.0.1", port))
        self.port = self._server.getsockname()[1]
        self.url = f"{self.scheme}://admin:hunter2@127.0.0.1:{self.port}"
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self):
        self._off.set()
        self.sending.set()
        with contextlib.suppress(OSError):
            self._server.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._server.close()

    def packets(self):
        while True:
            size, encoder = self.size, encoder_for(self.codec, *self.size, LOW_DELAY)
            while size == self.size:
                time.sleep(INTERVAL_S)
                self.sending.wait()
                if self._off.is_set():
                    return
                yield from encoder.encode(flat(*size, self.level))

    def serve(self, client):
        with client.makefile("wb", 0) as wire, av.open(wire, "w", "mpegts", {"flush_packets": "1"}) as container:
            stream = container.add_mux_stream("h264", 30, width=self.size[0], height=self.size[1])
            for index, packet in enumerate(self.packets()):
                packet.stream, packet.pts, packet.dts = stream, index, index
                container.mux(packet)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._attend, args=[self._server.accept()[0]], daemon=True).start()

    def _attend(self, client):
        self.viewers, self.connections = self.viewers + 1, self.connections + 1
        with client, contextlib.suppress(OSError, av.FFmpegError):
            self.sending.wait()
            self.serve(client)
        self.viewers -= 1


class HttpCamera(Camera):
    """Motion JPEG, which has no timestamps."""

    scheme, codec = "http", "mjpeg"

    def serve(self, client):
        client.recv(4096)
        client.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=next\r\n\r\n")
        for packet in self.packets():
            head = b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % packet.size
            client.sendall(head + bytes(packet) + b"\r\n")


class RtspCamera(Camera):
    """H.264 in RTP, interleaved with the requests."""

    scheme = "rtsp"
    DESCRIPTION = b"v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"

    def serve(self, client):
        request = b""
        while not request.startswith(b"PLAY"):
            if not (request := client.recv(4096)):
                return
            body = self.DESCRIPTION if request.startswith(b"DESCRIBE") else b""
            head = b"Session: 1\r\nTransport: RTP/AVP/TCP;interleaved=0-1\r\nContent-Length: %d" % len(body)
            client.sendall(
                b"RTSP/1.0 200 OK\r\n%s\r\n%s\r\n\r\n%s" % (re.search(rb"CSeq: \d+", request)[0], head, body)
            )
        numbers = itertools.count()
        for index, packet in enumerate(self.packets()):
            units = re.split(b"\0?\0\0\1", bytes(packet))[1:]
            for unit in units:
                marked_type = 96 + 128 * (unit is units[-1])
                head = struct.pack(
                    ">2sHBBHII", b"$\0", len(unit) + 12, 128, marked_type, next(numbers), 3000 * index, 1
                )
                client.sendall(head + unit)


class LockedCamera(HttpCamera):
    def serve(self, client):
        client.recv(4096)
        client.sendall(b"HTTP/1.0 401 Unauthorized\r\n\r\n")
