"""A FROC evaluation's counts and sensitivities, as lines of text."""

from trainer.luna16.curve import CPM_POINTS, Froc
from trainer.luna16.scoring import MAX_FINDINGS, ScanOutcome


def print_counts(outcomes: list[ScanOutcome], froc: Froc) -> None:
    hits = sum(len(outcome.hit_scores) for outcome in outcomes)
    counts = {
        "scans": froc.scans,
        "nodules": froc.nodules,
        "true positives": hits,
        "false positives": sum(len(outcome.false_scores) for outcome in outcomes),
        "misses": froc.nodules - hits,
        "ignored": sum(outcome.ignored for outcome in outcomes),
        "double detections": sum(outcome.doubles for outcome in outcomes),
        f"beyond {MAX_FINDINGS} a scan": sum(outcome.over_limit for outcome in outcomes),
    }
    for name, count in counts.items():
        print(f"{name:<24}{count:>11}")


def print_sensitivity(froc: Froc) -> None:
    rows = {rate: froc.sensitivity[index] for rate, index in CPM_POINTS.items()}
    print(f"\n{'false positives a scan':<24}sensitivity  95% interval")
    for name, (value, low, high) in (rows | {"mean": froc.cpm}).items():
        print(f"{name:<24}{value:>11.3f}  {low:.3f}-{high:.3f}")
    print()
