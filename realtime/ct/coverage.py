"""Why a scan might hide a nodule."""

import numpy as np

from realtime.ct.lungs import Lungs
from realtime.ct.volume import Volume

MAX_THICKNESS_MM = 3.0
GAP_RATIO = 1.5  # of the usual spacing
MAX_END_SECTION_MM2 = 1000  # what is left of an apex or a recess
ONE_LUNG_SHARE, AIRLESS_SHARE = 0.1, 1 / 3
MIN_LITRES = 1.0
MAX_CUT_SIDE_MM2 = 1500


def shortcomings(volume: Volume, lungs: Lungs) -> list[str]:
    """Each reason to call a result incomplete."""
    reasons, sections_mm2 = [], lungs.sections_mm2
    steps_mm, has_lung = np.diff(volume.depths_mm), sections_mm2.any(1)
    gaps = np.flatnonzero((steps_mm > GAP_RATIO * volume.spacing_mm) & (has_lung[:-1] | has_lung[1:]))
    if len(gaps):
        widest = gaps[np.argmax(steps_mm[gaps])]
        low_mm, high_mm = volume.origins_mm[widest : widest + 2, 2]
        more = f", and in {len(gaps) - 1} more places" if len(gaps) > 1 else ""
        reasons.append(f"slices are missing between z = {low_mm:.1f} and {high_mm:.1f} mm{more}")
    thickness_mm = max(volume.spacing_mm, volume.thickness_mm or 0, *volume.pixel_mm)
    if round(thickness_mm, 1) > MAX_THICKNESS_MM:
        reasons.append(f"thick slices ({thickness_mm:.3g} mm) can hide small nodules")

    shares = sections_mm2.sum(0) / sections_mm2.sum()
    smaller, larger = np.array(["right", "left"])[shares.argsort()]
    if cut := cut_sides(lungs):
        reasons.append(f"partial coverage: the lungs run past the {' and the '.join(cut)} of the scan")
    elif lungs.litres < MIN_LITRES:
        reasons.append(f"only {lungs.litres:.1f} litres of lung were found")
    if shares.min() < ONE_LUNG_SHARE:
        reasons.append(f"only the {larger} lung was found")
    elif shares.min() < AIRLESS_SHARE and not cut:
        reasons.append(f"much of the {smaller} lung is missing or holds no air, and was not examined")
    return reasons


def cut_sides(lungs: Lungs) -> list[str]:
    bottom_mm2, top_mm2 = lungs.sections_mm2[[0, -1]].sum(1)
    cut = {
        "bottom": bottom_mm2 > MAX_END_SECTION_MM2,
        "top": top_mm2 > MAX_END_SECTION_MM2,
        "side": lungs.open_side_mm2 > MAX_CUT_SIDE_MM2,
    }
    return [side for side, is_cut in cut.items() if is_cut]
