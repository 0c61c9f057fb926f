"""python -m trainer.froc"""

from pathlib import Path

from models.bundle import open_bundle
from models.command_line import run_command
from models.errors import UserError
from trainer.luna16.curve import CPM_POINTS, Froc, measure_froc
from trainer.luna16.plot import check_plot_path, write_plot
from trainer.luna16.scoring import MAX_FINDINGS, ScanOutcome, judge_scan
from trainer.luna16.selection import select_series
from trainer.luna16.tables import NO_MARKS, marks_by_series, read_mark_rows, read_marks


def main(
    *,
    findings: Path,
    annotations: Path,
    excluded: Path,
    series: Path,
    plot: Path | None = None,
    model: str | None = None,
) -> None:
    """Score findings in chest CT by LUNA16's rules: the FROC curve and its CPM. Tables may be gzipped.

    Args:
        findings: A run's candidates.csv, or any CSV of seriesuid, coordX, coordY, coordZ and probability.
        annotations: The true nodules, with diameter_mm in place of probability.
        excluded: The findings that count neither way, in the same columns; a header alone if there are none.
        series: The scans examined: a UID a line, or a CSV with a seriesuid column, such as a batch's scans.csv.
        plot: Draw the curve in this SVG file.
        model: A shipped model's name, or a bundle's folder: leave out the scans that it was trained on.
    """
    if plot:
        check_plot_path(plot)
    card = None if model is None else open_bundle(model).card
    finding_rows = read_mark_rows(findings, "probability")
    found = marks_by_series(finding_rows, "probability")
    nodules, neutral = read_marks(annotations, "diameter_mm"), read_marks(excluded, "diameter_mm")
    if any((marks[:, 3] <= 0).any() for marks in nodules.values()):
        raise UserError(
            f"{annotations} has a nodule whose diameter_mm is not above 0; "
            "mend it, or check that --annotations and --excluded are not swapped"
        )
    outcomes = [
        judge_scan(found.get(uid, NO_MARKS), nodules.get(uid, NO_MARKS), neutral.get(uid, NO_MARKS))
        for uid in select_series(series, finding_rows, card)
    ]
    froc = measure_froc(outcomes)
    if plot:
        write_plot(plot, froc)
    _print_counts(outcomes, froc)
    _print_sensitivity(froc)
    print(f"CPM {froc.cpm.value:.3f}")


def _print_counts(outcomes: list[ScanOutcome], froc: Froc) -> None:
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


def _print_sensitivity(froc: Froc) -> None:
    rows = {rate: froc.sensitivity[index] for rate, index in CPM_POINTS.items()}
    print(f"\n{'false positives a scan':<24}sensitivity  95% interval")
    for name, (value, low, high) in (rows | {"mean": froc.cpm}).items():
        print(f"{name:<24}{value:>11.3f}  {low:.3f}-{high:.3f}")
    print()


if __name__ == "__main__":
    run_command(main)
