"""Turns a trained network into a bundle, choosing its thresholds and precision on validation data."""

import logging
import tempfile
from pathlib import Path

import msgspec
from msgspec.structs import replace

from export.backends.choice import BACKENDS, BackendUnavailableError, allowed_choices, load_first_working
from export.packaging import write_bundle
from models.bundle import CARD, Bundle, seal_bundle
from models.card import Accuracy, GraphPrecision, ModelCard, Preprocessing, Thresholds, TrainingData, patient_key
from models.documents import read_document
from models.networks import Network
from realtime.detector import Detector
from trainer.coco import LabelledSet
from trainer.method import Method
from trainer.metrics import mean_ap, measure, nodule_count
from trainer.prediction import predict
from trainer.splits import Splits
from trainer.thresholds import choose_thresholds
from trainer.video.sensitivities import can_sweep, choose_sensitivities, record_sweeps

log = logging.getLogger(__name__)

MAX_AP_LOSS = 0.01  # that reduced precision may cost
CALIBRATION_PICTURES = 128
LIMIT = "It misses nodules, and boxes things that are not nodules. No box does not mean no nodule."
FINE_TUNED = "It was fine-tuned from {parent} and measured on the new data only: it may do worse on that model's data."


class _Credit(msgspec.Struct):
    credit: str = "The user's own data."
    limit: str | None = None


def make_bundle(network: Network, method: Method, splits: Splits, folder: Path) -> Bundle:
    card = _unmeasured_card(network, splits, [*method.limits, LIMIT])
    if method.parent:
        card = _with_ancestry(card, method.parent)
    calibration = method.data.plain_pictures(CALIBRATION_PICTURES)
    with tempfile.TemporaryDirectory(dir=folder) as staging:
        bundle = write_bundle(network, card, Path(staging), calibration, method.parity_pictures())
        bundle = seal_bundle(bundle.folder, _measured_card(bundle, splits))
        for name in (*bundle.card.sha256, CARD):  # the card last: it is what makes the folder a bundle
            (bundle.folder / name).replace(folder / name)
    return Bundle(folder, bundle.card)


def _unmeasured_card(network: Network, splits: Splits, limits: list[str]) -> ModelCard:
    known = read_document(Path(__file__).with_name("credits.toml"), dict[str, _Credit], "reinstall Nodulescope")
    credits = [known.get(data.folder_name, _Credit()) for data in splits.train]
    return ModelCard(
        architecture=network.config,
        preprocessing=Preprocessing.of(network.config),
        classes=splits.classes,
        thresholds=Thresholds(1.0, 1.0),
        training_data=[
            TrainingData(data.name, len(data.images), nodule_count(data), credit.credit, _patients(data))
            for data, credit in zip(splits.train, credits, strict=True)
        ],
        limits=limits + [credit.limit for credit in credits if credit.limit],
    )


def _with_ancestry(card: ModelCard, parent: Bundle) -> ModelCard:
    """The parent's data is still in the weights, and so are its terms, its patients and its faults."""
    inherited = [data for data in parent.card.training_data if data not in card.training_data]
    unmeasured = [FINE_TUNED.format(parent=parent.name)] if inherited else []
    limits = dict.fromkeys([*parent.card.limits, *card.limits, *unmeasured])
    return replace(card, training_data=inherited + card.training_data, limits=list(limits))


def _patients(data: LabelledSet) -> list[str]:
    return sorted({patient_key(identifier) for image in data.images for identifier in image.patient_identifiers})


def _measured_card(bundle: Bundle, splits: Splits) -> ModelCard:
    def detector(precision: GraphPrecision) -> Detector:
        choices = allowed_choices(bundle, "auto", precision)  # the card's figures are for the bundle's own graphs
        return Detector(bundle, load_first_working(bundle, [c for c in choices if not BACKENDS[c.backend].needs_gpu]))

    def accuracy(detector: Detector, sets: list[LabelledSet]) -> dict[str, Accuracy]:
        show, is_ct = thresholds.show, detector.framing.is_ct
        return {data.name: measure(data, predict(detector, data), splits.classes, show, is_ct) for data in sets}

    detectors: dict[GraphPrecision, Detector] = {"float32": detector("float32")}
    thresholds = choose_thresholds([(data, predict(detectors["float32"], data)) for data in splits.validation])
    bundle = Bundle(bundle.folder, replace(bundle.card, thresholds=thresholds))
    try:
        detectors["int8"] = detector("int8")
    except BackendUnavailableError as error:
        log.warning("the bundle will run in float32: %s", error)

    measured = {precision: accuracy(d, splits.validation) for precision, d in detectors.items()}
    ap = {precision: mean_ap(list(by_set.values())) for precision, by_set in measured.items()}
    precision: GraphPrecision = "int8" if "int8" in ap and ap["float32"] - ap["int8"] <= MAX_AP_LOSS else "float32"
    measured = {p: by_set | accuracy(detectors[p], splits.test) for p, by_set in measured.items()}
    thresholds = _with_sensitivities(Detector(bundle, detectors[precision].backend), splits.validation)
    return replace(bundle.card, thresholds=thresholds, precision=precision, accuracy=measured)


def _with_sensitivities(detector: Detector, validation: list[LabelledSet]) -> Thresholds:
    if detector.framing.is_ct:
        return detector.bundle.card.thresholds
    if not can_sweep(validation):
        log.warning(
            "too few validation pictures, with a lesion or without, to tune the tracker: it gets typical values"
        )
        return detector.bundle.card.thresholds
    return choose_sensitivities(detector, validation, list(record_sweeps(detector, validation).values()))
