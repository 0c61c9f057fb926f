"""The live window and its keys. It is SDL's, since OpenCV's window is reported to hang beside PyAV."""

import math
import os
import time

from models.boxes import Pixels
from models.processing import Region
from realtime.cart import Cart
from realtime.records import TrackedFrame
from realtime.sinks import status_bar

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame

DESKTOP_SHARE = 0.9
MIN_SIZE = (720, 405)  # the status bar needs this width
STILL_S = 1.0
POLL_S = 0.02


class Window:
    """Shows the whole screen with its overlay. Live frames show as they come; a recording plays at its own speed."""

    def __init__(self, cart: Cart) -> None:
        self.bar = status_bar.StatusBar(cart)
        self._cart = cart
        self._shown: TrackedFrame | None = None
        self._fitted = False
        self._clock_offset_s = 0.0
        pygame.display.set_caption("Nodulescope: research software, not a medical device")

    def write(self, tracked: TrackedFrame) -> None:
        if not self._fitted and (tracked.frame.has_signal or self._shown is None):
            self._fit(Region.whole(tracked.frame.image).size)
            self._fitted = tracked.frame.has_signal
        if tracked.index == 0:
            self._clock_offset_s = time.monotonic() - tracked.frame.time_s
        elif not self._cart.source.info.live:
            self._wait_until(tracked.frame.time_s)
        self._show(tracked)
        self.bar.meter.add(tracked.frame.captured_s)
        # Keys and any pause, once the frame is on screen. A still's second passes here, so that they apply to it.
        self._wait_until(tracked.frame.time_s + STILL_S if tracked.frame.still else -math.inf)

    def close(self) -> None:
        pygame.display.quit()

    def _fit(self, size: tuple[int, int]) -> None:
        width, height = (DESKTOP_SHARE * side for side in pygame.display.get_desktop_sizes()[0])
        scale = min(1, width / size[0], (height - status_bar.HEIGHT) / size[1])
        width, height = (max(least, round(side * scale)) for side, least in zip(size, MIN_SIZE, strict=True))
        pygame.display.set_mode((width, height + status_bar.HEIGHT), pygame.RESIZABLE)

    def _show(self, tracked: TrackedFrame) -> None:
        self._shown = tracked
        surface = pygame.display.get_surface()
        assert surface is not None
        width, height = surface.width, max(1, surface.height - status_bar.HEIGHT)
        surface.blit(_surface(self._cart.overlay.draw(tracked, Region.whole(tracked.frame.image), (width, height))))
        surface.blit(_surface(self.bar.draw(tracked, width)), (0, height))
        pygame.display.flip()

    def _wait_until(self, time_s: float) -> None:
        """Serve the keys until the source's clock, which a pause holds, reaches `time_s`."""
        while True:
            started_s = time.monotonic()
            for event in pygame.event.get():
                self._handle(event)
            early_s = self._clock_offset_s + time_s - started_s
            if self._cart.stopped or (early_s <= 0 and not self._cart.paused):
                return
            time.sleep(POLL_S if self._cart.paused else min(early_s, POLL_S))
            if self._cart.paused and self._shown:
                self._show(self._shown)
                self._clock_offset_s += time.monotonic() - started_s

    def _handle(self, event: pygame.Event) -> None:
        cart = self._cart
        match event.key if event.type == pygame.KEYDOWN else pygame.K_q if event.type == pygame.QUIT else None:
            case pygame.K_q | pygame.K_ESCAPE:
                cart.stop()
            case pygame.K_SPACE | pygame.K_p:
                cart.toggle_pause()
            case pygame.K_s if self._shown:
                self.bar.announce("Snapshot saved" if cart.snapshot(self._shown) else "No scan, so no snapshot")
            case pygame.K_PLUS | pygame.K_KP_PLUS | pygame.K_EQUALS | pygame.K_UP:
                cart.step_sensitivity(1)
            case pygame.K_MINUS | pygame.K_KP_MINUS | pygame.K_DOWN:
                cart.step_sensitivity(-1)
            case pygame.K_n if not cart.source.info.ct:
                cart.new_patient()
                self.bar.announce(f"Patient {cart.patient} is closed")


def open_window(cart: Cart) -> Window | None:
    """None where the display cannot be reached."""
    try:
        pygame.display.init()
    except pygame.error:
        return None
    return None if pygame.display.get_driver() == "offscreen" else Window(cart)


def _surface(picture: Pixels) -> pygame.Surface:
    return pygame.image.frombuffer(picture.data, (picture.shape[1], picture.shape[0]), "BGR")
