"""python -m trainer.froc"""

from pathlib import Path

from models.command_line import run_command
from models.errors import UserError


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
    from models.bundle import open_bundle  # late, so that --help is quick
    from trainer.luna16.curve import measure_froc
    from trainer.luna16.plot import check_plot_path, write_plot
    from trainer.luna16.printing import print_counts, print_sensitivity
    from trainer.luna16.scoring import judge_scan
    from trainer.luna16.selection import select_series
    from trainer.luna16.tables import NO_MARKS, marks_by_series, read_mark_rows, read_marks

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
    print_counts(outcomes, froc)
    print_sensitivity(froc)
    print(f"CPM {froc.cpm.value:.3f}")


if __name__ == "__main__":
    run_command(main)
