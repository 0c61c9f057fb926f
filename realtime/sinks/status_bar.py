"""The lines beneath the live picture: the run's state, and its keys."""

import time

import cv2
import numpy as np

from models.boxes import Pixels
from realtime.cart import Cart
from realtime.meter import Meter
from realtime.records import TrackedFrame
from realtime.sinks.overlay import FONT, NOTICE_COLOUR

HEIGHT = 52
BACKGROUND, TEXT, QUIET, RECORDING = (36, 30, 26), (235, 235, 235), (160, 150, 145), (90, 90, 255)  # BGR
KEYS = "Space pause    S snapshot    + / - sensitivity    N new patient    Q quit"
CT_KEYS = "Space pause    S snapshot    Q quit"
NOTICE_S = 2.0
type Field = tuple[str, tuple[int, int, int]]


class StatusBar:
    def __init__(self, cart: Cart) -> None:
        self.meter = Meter()
        self._cart = cart
        self._notice, self._notice_until_s = "", 0.0
        self._drawn: tuple[object, Pixels] | None = None

    def announce(self, notice: str) -> None:
        self._notice, self._notice_until_s = notice, time.monotonic() + NOTICE_S

    def fields(self, tracked: TrackedFrame) -> list[Field]:
        cart, info = self._cart, self._cart.source.info
        signal = ("signal OK" if info.live else "playback", TEXT)
        fields = [
            signal if tracked.frame.has_signal else ("NO SIGNAL", NOTICE_COLOUR),
            ("REC", RECORDING) if cart.settings.record and not cart.paused else ("not recording", QUIET),
        ]
        if cart.paused:
            fields.append(("PAUSED", NOTICE_COLOUR))
        elif tracked.frame.has_signal:
            fields.append((f"{self.meter.fps:.0f} fps", TEXT))
            if info.live:  # a file's frames wait in queues for their turn
                fields.append((f"latency {self.meter.latency_ms:.0f} ms", TEXT))
        if not info.ct:
            fields += [(f"sensitivity {cart.sensitivity}", TEXT), (f"patient {cart.patient}", TEXT)]
            fields.append(("sizes in mm", TEXT) if tracked.frame.calibration else ("no scale", QUIET))
        return fields

    def draw(self, tracked: TrackedFrame, width: int) -> Pixels:
        rows = self.fields(tracked), [self._second_line()]
        if self._drawn is None or self._drawn[0] != (rows, width):
            self._drawn = (rows, width), _render(rows, width)
        return self._drawn[1]

    def _second_line(self) -> Field:
        if time.monotonic() < self._notice_until_s:
            return self._notice, NOTICE_COLOUR
        if self._cart.awaits_new_picture:
            return "The scanner still shows the last patient's picture; unfreeze it", NOTICE_COLOUR
        return CT_KEYS if self._cart.source.info.ct else KEYS, QUIET


def _render(rows: tuple[list[Field], ...], width: int) -> Pixels:
    bar = np.tile(np.array(BACKGROUND, np.uint8), (HEIGHT, width, 1))
    for number, row in enumerate(rows, 1):
        left = 10
        for text, colour in row:
            cv2.putText(bar, text, (left, 22 * number - 2), FONT, 0.5, colour, 1, cv2.LINE_AA)
            left += cv2.getTextSize(text, FONT, 0.5, 1)[0][0] + 22
    return bar
