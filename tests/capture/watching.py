"""Reading a live source until something happens."""

import time

PATIENCE_S = 60


def until(frames, condition):
    """The frames up to and with the first that meets `condition`."""
    seen, deadline_s = [], time.monotonic() + PATIENCE_S
    while not (seen and condition(seen[-1])):
        assert time.monotonic() < deadline_s, "it did not happen"
        seen.append(next(frames))
    return seen


def picture(frames):
    return until(frames, lambda frame: frame.has_signal)[-1]


def blank(frames):
    return until(frames, lambda frame: not frame.has_signal)[-1]


def sized(frames, width, height):
    return until(frames, lambda frame: frame.has_signal and frame.image.shape == (height, width, 3))[-1]


def eventually(condition):
    deadline_s = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline_s, "it did not happen"
        time.sleep(0.01)
