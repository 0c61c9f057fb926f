"""The live window. It is SDL's, since OpenCV's window is reported to hang beside PyAV."""

import os
import time

from models.processing import Region
from realtime.pipeline import Pipeline
from realtime.records import TrackedFrame
from realtime.sinks.overlay import Overlay

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame

DESKTOP_SHARE = 0.9
QUIT_KEYS = (pygame.K_q, pygame.K_ESCAPE)
STILL_S = 1.0


class Window:
    """Shows the whole screen with its overlay. Q, Escape or closing it stops the pipeline.

    Live frames show as they come; a recording plays at its own speed.
    """

    def __init__(self, overlay: Overlay, pipeline: Pipeline) -> None:
        self._overlay, self._pipeline = overlay, pipeline
        self._surface: pygame.Surface | None = None
        self._clock_offset_s, self._shows_still = 0.0, False
        pygame.display.set_caption("Nodulescope: research software, not a medical device")

    def write(self, tracked: TrackedFrame) -> None:
        view = Region.whole(tracked.frame.image)
        if self._surface is None:
            desktop = pygame.display.get_desktop_sizes()[0]
            scale = min(1, *(DESKTOP_SHARE * room / side for room, side in zip(desktop, view.size, strict=True)))
            self._surface = pygame.display.set_mode([round(side * scale) for side in view.size], pygame.RESIZABLE)
            self._clock_offset_s = time.monotonic() - tracked.frame.time_s
        self._handle_events_until(self._clock_offset_s + tracked.frame.time_s)
        self._shows_still = tracked.frame.still
        size = self._surface.get_size()
        self._surface.blit(pygame.image.frombuffer(self._overlay.draw(tracked, view, size).data, size, "BGR"))
        pygame.display.flip()

    def close(self) -> None:
        if self._shows_still:  # or the last one would only flash
            self._handle_events_until(time.monotonic() + STILL_S)
        pygame.display.quit()

    def _handle_events_until(self, due_s: float) -> None:
        while True:
            for event in pygame.event.get():
                if event.type == pygame.QUIT or (event.type == pygame.KEYDOWN and event.key in QUIT_KEYS):
                    self._pipeline.stop()
            early_s = due_s - time.monotonic()
            if early_s <= 0 or self._pipeline.source.info.live or self._pipeline.stopped:
                return
            time.sleep(min(early_s, 0.02))


def open_window(overlay: Overlay, pipeline: Pipeline) -> Window | None:
    """None where the display cannot be reached."""
    try:
        pygame.display.init()
    except pygame.error:
        return None
    return None if pygame.display.get_driver() == "offscreen" else Window(overlay, pipeline)
