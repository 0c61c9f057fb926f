"""A simulated sweep: speckled tissue under a moving probe, on a scanner's screen."""

from functools import cached_property

import cv2
import numpy as np

from models.boxes import Floats, Pixels
from models.processing import Region
from realtime.records import Frame
from realtime.sources.protocol import Frames, Source, SourceInfo

FPS, FRAME_COUNT = 30, 300
SCREEN_SIZE = (960, 600)
SCAN_AREA = Region(200, 70, 800, 550)
TISSUE_SIZE = (2300, 500)
NODULES = ((800, 170, 88, 54), (1560, 215, 58, 47))  # centre and radii in the tissue, in pixels


class Phantom(Source):
    """The probe starts on normal tissue, and passes over two nodules."""

    info = SourceInfo("phantom", "phantom", simulated=True, frame_count=FRAME_COUNT)

    def frames(self) -> Frames:
        for index in range(FRAME_COUNT):
            yield Frame(self.screen(index), index / FPS)

    def screen(self, index: int) -> Pixels:
        screen = self._empty_screen.copy()
        SCAN_AREA.crop(screen)[:] = _view(index).crop(self._tissue[index % len(self._tissue)])
        return screen

    def true_boxes(self, index: int) -> Floats:
        """Every nodule's box in screen pixels, whether or not it is inside the scan area."""
        centres, radii = np.hsplit(np.array(NODULES, np.float32), 2)
        centres += np.subtract(SCAN_AREA[:2], _view(index)[:2])
        return np.hstack([centres - radii, centres + radii])

    @cached_property
    def _tissue(self) -> list[Pixels]:
        """The same tissue under a few draws of noise, which the frames cycle through."""
        rng = np.random.default_rng(0)
        # Scatterers summed through the beam's spot interfere: that is speckle.
        amplitude = _echogenicity(rng) * np.hypot(_noise(rng, 2.2, 0.9), _noise(rng, 2.2, 0.9))
        decibels = 20 * np.log10(cv2.GaussianBlur(amplitude, (0, 0), 1.2) + 0.02)
        grey = 118 + 4.2 * decibels
        return [(grey + 2 * _noise(rng, 1, 1)).clip(0, 255).astype(np.uint8) for _ in range(3)]

    @cached_property
    def _empty_screen(self) -> Pixels:
        screen = np.zeros(SCREEN_SIZE[::-1], np.uint8)
        screen[:44] = 40
        screen[110:330, 880:896] = np.linspace(255, 0, 220)[:, None]
        labels = {"SIMULATED PHANTOM": 30, "B-mode": 100, "12 MHz": 130, "Gain 50": 160}
        for text, y in labels.items():
            cv2.putText(screen, text, (20, y), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 220, 1, cv2.LINE_AA)
        return screen


def _view(index: int) -> Region:
    """The part of the tissue under the probe, which slows over each nodule and bobs a little."""
    done = index / (FRAME_COUNT - 1)
    x = round((TISSUE_SIZE[0] - SCAN_AREA.size[0]) * (done + 0.045 * np.sin(4 * np.pi * done)))
    y = round(8 + 6 * np.sin(index / 11))
    return Region(x, y, x + SCAN_AREA.size[0], y + SCAN_AREA.size[1])


def _echogenicity(rng: np.random.Generator) -> Floats:
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in TISSUE_SIZE))
    depth = y + 5 * _noise(rng, 90, 60)
    layers = np.interp(depth, (0, 26, 38, 70, 95, 300, 340, 500), (2.6, 2.2, 0.8, 0.8, 1.6, 1.2, 0.6, 0.15))
    echo = layers * np.exp(0.38 * _noise(rng, 20, 2.5) + 0.15 * _noise(rng, 30, 12))
    wobble = 0.03 * _noise(rng, 14, 14)
    for centre_x, centre_y, radius_x, radius_y in NODULES:
        across = (x - centre_x) / radius_x
        inside = ((1 - np.hypot(across, (y - centre_y) / radius_y) + wobble) * 12 + 0.5).clip(0, 1)
        enhanced = (1 - across**2).clip(0, 1) * ((y - centre_y) / radius_y).clip(0, 1)
        echo = echo * (1 + 0.6 * enhanced) * (1 - inside) + 0.09 * inside
    return echo.astype(np.float32)


def _noise(rng: np.random.Generator, sigma_x: float, sigma_y: float) -> Floats:
    """Smooth noise of unit variance. Broad noise is drawn small and enlarged, which is faster."""
    shrink = [max(1, sigma / 2) for sigma in (sigma_x, sigma_y)]
    white = rng.standard_normal([round(TISSUE_SIZE[axis] / shrink[axis]) for axis in (1, 0)], np.float32)
    smooth = cv2.GaussianBlur(white, (0, 0), sigmaX=sigma_x / shrink[0], sigmaY=sigma_y / shrink[1])
    return np.asarray(cv2.resize(smooth / smooth.std(), TISSUE_SIZE), np.float32)
