"""Why a scan might hide a nodule."""

import numpy as np

from realtime.ct.lungs import GRID_MM, Lungs
from realtime.ct.volume import Volume

MAX_THICKNESS_MM = 3.0
GAP_RATIO = 1.5  # of the usual spacing
MAX_END_SECTION_MM2 = 1000  # what is left of an apex or a recess
MIN_LUNG_SHARE = 0.1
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

    ends = {"bottom": sections_mm2[0], "top": sections_mm2[-1]}
    cut = [end for end, section_mm2 in ends.items() if section_mm2.sum() > MAX_END_SECTION_MM2]
    if lungs.cells_at_edge * GRID_MM * volume.spacing_mm > MAX_CUT_SIDE_MM2:
        cut.append("side")
    if cut:
        reasons.append(f"partial coverage: the lungs run past the {' and the '.join(cut)} of the scan")
    if (shares := sections_mm2.sum(0) / sections_mm2.sum()).min() < MIN_LUNG_SHARE:
        reasons.append(f"only the {('right', 'left')[shares.argmax()]} lung was found")
    return reasons
