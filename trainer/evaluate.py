"""python -m trainer.evaluate"""

import dataclasses
import logging
from pathlib import Path

from rich.console import Console
from rich.markup import escape
from rich.table import Table

from models.card import Accuracy, ModelCard, Precision
from models.command_line import run_command
from models.documents import write_json
from models.errors import UserError
from realtime.detector import load_detector
from trainer.coco import LabelledSet, read_coco
from trainer.accuracy.curves import FALSE_POSITIVES_PER_SLICE
from trainer.metrics import coco_results, measure
from trainer.prediction import predict


def main(
    *,
    model: str,
    data: Path,
    backend: str = "auto",
    precision: Precision | None = None,
    predictions: Path | None = None,
) -> None:
    """Measure a model on labelled pictures, through the detector that realtime.run uses.

    Args:
        model: A shipped model's name, or a bundle's folder.
        data: A COCO annotation file, with the pictures beside it.
        backend: auto, tensorrt, tensorrt-no-plugins, cuda, openvino, onnxruntime or eager.
        precision: By default, float16 on a GPU, and on the CPU the lowest that the model card allows.
        predictions: Write the unthresholded detections here, as COCO results.
    """
    labelled = read_coco(data)
    if predictions and predictions.is_file() and not predictions.read_bytes().lstrip().startswith(b"["):
        raise UserError(f"{predictions} exists and is not a results file; choose another --predictions")
    detector = load_detector(model, backend, precision)
    card = detector.bundle.card
    labelled = _without_training_patients(labelled, card)
    found = predict(detector, labelled)
    if predictions:
        write_json(predictions, coco_results(labelled, found, card.classes))
    print(f"{labelled.name}: {detector.bundle.name} on {detector.backend.name} in {detector.backend.precision}")
    accuracy = measure(labelled, found, card.classes, card.thresholds.show, detector.framing.is_ct)
    Console().print(_table(accuracy, card.thresholds.show))


def _without_training_patients(data: LabelledSet, card: ModelCard) -> LabelledSet:
    unseen = [image for image in data.images if not card.was_trained_on(*image.patient_identifiers)]
    if not unseen:
        raise UserError(f"the model was trained on every patient in {data.path}; give a held-out set")
    if seen := len(data.images) - len(unseen):
        logging.getLogger(__name__).warning("left out %d images of patients that the model was trained on", seen)
    return dataclasses.replace(data, images=unseen)


def _table(accuracy: Accuracy, threshold: float) -> Table:
    figures = {
        "AP": accuracy.ap,
        "AP50": accuracy.ap50,
        "AP75": accuracy.ap75,
        **{f"AP50, {escape(name)}": value for name, value in accuracy.ap50_by_class.items()},
        "AP50, any class": accuracy.ap50_any_class,
        f"precision at {threshold}": accuracy.precision,
        f"recall at {threshold}": accuracy.recall,
        f"normal images boxed at {threshold}": accuracy.normal_images_boxed,
    }
    if accuracy.hit_rate is not None:
        figures[f"hit at {FALSE_POSITIVES_PER_SLICE} false positives a slice"] = accuracy.hit_rate
    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_row("images", str(accuracy.images))
    for name, value in figures.items():
        table.add_row(name, "-" if value is None else f"{value:.3f}")
    return table


if __name__ == "__main__":
    run_command(main)
