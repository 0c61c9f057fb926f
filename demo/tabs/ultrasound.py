"""A clip, pictures or ultrasound DICOM."""

from collections import deque
from functools import partial

from demo.equipment import Equipment
from demo.markup import render
from demo.stage import Caption
from demo.tabs.recording import findings, record
from demo.uploads.opening import open_ultrasound
from demo.visits import Run
from models.card import Sensitivity
from realtime.cart import Cart, Settings
from realtime.outputs import VIDEO
from realtime.records import TrackedFrame
from realtime.sinks.overlay import Overlay

SHOWN_SIDE = 960


def examine(equipment: Equipment, run: Run, model: str, sensitivity: Sensitivity) -> str:
    source = equipment.sweep if run.is_example else open_ultrasound(run.upload)
    draw = partial(Overlay.of(source.info).draw_scan, max_side=SHOWN_SIDE)
    last = deque[TrackedFrame](maxlen=1)
    cart = Cart(source, equipment.detectors[model], Settings(out=run.folder, sensitivity=sensitivity))
    summary = record(run, cart, draw, last.append)
    text = "Simulated sweep" if summary.simulated else summary.source
    if summary.frames == 1:
        run.show(Caption(text=text), partial(draw, last[0]))
    else:
        run.show(Caption(text=text, video=f"{run.url}/files/{VIDEO}"))
    return render("ultrasound", run=summary, findings=findings(run))
