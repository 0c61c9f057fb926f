import pygame

from realtime.pipeline import Pipeline
from realtime.sinks.overlay import NODULE_COLOUR, Overlay
from realtime.sinks.window import open_window
from tests.support import NODULE_FRAME, PHANTOM


def test_the_window_shows_the_overlay_and_q_quits(detector, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    pipeline = Pipeline(PHANTOM, detector)
    window = open_window(Overlay(), pipeline)
    frames = pipeline.pipelined()
    tracked = next(tracked for tracked in frames if tracked.index == NODULE_FRAME)
    window.write(tracked)
    shown = pygame.surfarray.array3d(pygame.display.get_surface())
    assert (shown[..., ::-1] == NODULE_COLOUR).all(-1).sum() > 500
    pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_q))
    window.write(tracked)
    assert len(list(frames)) < 30
    window.close()
