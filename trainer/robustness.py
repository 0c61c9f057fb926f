"""python -m trainer.robustness"""

from pathlib import Path

from models.card import Precision
from models.command_line import run_command
from models.errors import UserError


def main(*, model: str, data: Path, backend: str = "auto", precision: Precision | None = None) -> None:
    """Measure how an ultrasound model's answers change with gain, contrast, depth, aspect, tint, JPEG and calipers.

    Args:
        model: A shipped model's name, or a bundle's folder.
        data: A COCO annotation file, with the pictures beside it.
        backend: As for trainer.evaluate.
        precision: As for trainer.evaluate.
    """
    from rich.console import Console  # here, since --help needs none of them

    from models.bundle import open_bundle
    from realtime.detector import load_detector
    from realtime.framing import Framing
    from trainer.accuracy.steadiness import table_of_changes
    from trainer.coco import read_coco
    from trainer.metrics import nodule_count, scored_names

    labelled, card = read_coco(data), open_bundle(model).card
    if Framing(card.architecture).is_ct:
        raise UserError(f"{model} is a CT model, and these changes are an ultrasound scanner's; use trainer.evaluate")
    scored_names(labelled, card.classes)  # refuses an unknown class now, not after the last picture
    detector = load_detector(model, backend, precision)
    table, normal = table_of_changes(detector, labelled), sum(not image.names for image in labelled.images)
    print(f"{labelled.name}: {detector.bundle.name} on {detector.backend.name} in {detector.backend.precision}")
    print(
        f"{nodule_count(labelled)} lesions and {normal} normal images, at {card.thresholds.show}; simulated changes\n"
    )
    Console().print(table)


if __name__ == "__main__":
    run_command(main)
