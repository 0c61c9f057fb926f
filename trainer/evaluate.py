"""python -m trainer.evaluate"""

from pathlib import Path

from models.card import Precision
from models.command_line import run_command
from models.errors import UserError

FIGURES, CURVES, ERRORS, SHEET = "figures.json", "precision-recall.svg", "errors.json", "errors.png"


def main(
    *,
    model: str,
    data: Path,
    backend: str = "auto",
    precision: Precision | None = None,
    predictions: Path | None = None,
    out: Path | None = None,
) -> None:
    """Measure a model on labelled pictures, through the detector that realtime.run uses.

    Args:
        model: A shipped model's name, or a bundle's folder.
        data: A COCO annotation file, with the pictures beside it.
        backend: auto, tensorrt, tensorrt-no-plugins, cuda, openvino, onnxruntime or eager.
        precision: By default, float16 on a GPU, and on the CPU the lowest that the model card allows.
        predictions: Write the unthresholded detections here, as COCO results.
        out: A folder for the figures as JSON, precision-recall curves, and a list and a sheet of the errors.
    """
    from models.documents import write_json  # here, since --help needs none of them
    from realtime.detector import load_detector
    from trainer.accuracy.mistakes import find_mistakes
    from trainer.accuracy.plot import write_curves
    from trainer.accuracy.sheet import write_sheet
    from trainer.accuracy.summary import summarise
    from trainer.coco import read_coco
    from trainer.metrics import Scoring, coco_results, scored_names
    from trainer.prediction import predict, without_training_patients

    labelled = read_coco(data)
    if predictions and predictions.is_file() and not predictions.read_bytes().lstrip().startswith(b"["):
        raise UserError(f"{predictions} exists and is not a results file; choose another --predictions")
    if out and out.is_file():
        raise UserError(f"{out} is a file; give a folder as --out")
    detector = load_detector(model, backend, precision)
    card = detector.bundle.card
    labelled = without_training_patients(labelled, card)
    scored_names(labelled, card.classes)  # refuses an unknown class now, not after the last picture
    if out:
        out.mkdir(parents=True, exist_ok=True)
    found = predict(detector, labelled)
    if predictions:
        write_json(predictions, coco_results(labelled, found, card.classes))
    scoring = Scoring(labelled, found, card.classes, card.thresholds.show, detector.framing.is_ct)
    print(summary := summarise(labelled, scoring, detector))
    if out:
        mistakes = find_mistakes(labelled, found, card.classes, card.thresholds.show)
        write_json(out / FIGURES, summary)
        write_json(out / ERRORS, [mistake.record() for mistake in mistakes])
        write_curves(out / CURVES, scoring.curves(scoring.once), summary)
        write_sheet(out / SHEET, mistakes, detector.framing, summary.title)
        print(f"\nSaved in {out}: {FIGURES}, {CURVES}, {ERRORS} and {SHEET}")


if __name__ == "__main__":
    run_command(main)
