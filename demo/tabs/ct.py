"""A chest CT: the sweep, and then its slices."""

from dataclasses import dataclass, field, replace
from typing import cast

import cv2
import numpy as np

from demo.equipment import Equipment
from demo.markup import render
from demo.stage import Caption
from demo.tabs.recording import findings, record
from demo.uploads.opening import open_ct
from demo.visits import Run
from models.boxes import Pixels
from models.processing import Region
from realtime.cart import Cart, Settings
from realtime.ct.scan import Scan
from realtime.records import TrackedFrame, TrackedNodule
from realtime.sinks.overlay import Overlay

LUNG_LEVEL_HU, LUNG_WIDTH_HU = -600, 1500
SHOWN_SIDE = 720


@dataclass
class Slices:
    """A scan as a radiologist views it: whole, in a lung window."""

    scan: Scan
    overlay: Overlay
    nodules: dict[int, tuple[TrackedNodule, ...]] = field(default_factory=dict)  # by slice, once they are judged

    def note(self, tracked: TrackedFrame) -> None:
        self.nodules[tracked.index] = tracked.nodules

    def draw(self, index: int) -> Pixels:
        black_hu = LUNG_LEVEL_HU - LUNG_WIDTH_HU / 2  # below air, so nothing is negative
        scale = 255 / LUNG_WIDTH_HU
        image = np.asarray(cv2.convertScaleAbs(self.scan.volume.hu[index], None, scale, -black_hu * scale))
        whole = Region.whole(image)
        tracked = TrackedFrame(index, replace(self.scan.slice(index), image=image), whole, self.nodules.get(index, ()))
        picture = self.overlay.draw(tracked, whole, _fitted(np.array(whole.size)))
        return np.asarray(cv2.resize(picture, _fitted(np.multiply(whole.size, self.scan.volume.pixel_mm))))


def examine(equipment: Equipment, run: Run, model: str) -> str:
    scan = cast(Scan, equipment.chest) if run.is_example else open_ct(run.upload)
    slices = Slices(scan, Overlay.of(scan.info))
    cart = Cart(scan, equipment.detectors[model], Settings(out=run.folder))
    summary = record(run, cart, lambda swept: slices.draw(swept.index), slices.note)
    slices.overlay = replace(slices.overlay, incomplete=summary.incomplete)
    run.draw_slice, listed, count = slices.draw, findings(run), len(scan.volume.hu)
    first_shown = next((int(row["best_slice"]) for row in listed.rows), count // 2)
    text = "Simulated chest" if summary.simulated else summary.source
    run.show(Caption(text=text, slices=f"{run.url}/slices", slice_count=count, first_shown=first_shown))
    return render("ct", run=summary, findings=listed)


def _fitted(size: np.ndarray) -> tuple[int, int]:
    width, height = (size * SHOWN_SIDE / size.max()).round().clip(1).astype(int).tolist()
    return width, height
