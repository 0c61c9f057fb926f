"""The model card: everything about a bundle that is not weights."""

import hashlib
import unicodedata
from typing import Annotated, Literal, Self

import msgspec

from models.msdet.config import MsDetConfig
from models.prior_detr.config import PriorDetrConfig

FORMAT_VERSION = 1
ANY_NODULE = "nodule"  # as a class or category name, it matches every class
Architecture = PriorDetrConfig | MsDetConfig
Precision = Literal["float32", "float16", "int8"]
GraphPrecision = Literal["float32", "int8"]  # a bundle has a graph in each
Sensitivity = Literal["low", "normal", "high"]
Score = Annotated[float, msgspec.Meta(gt=0, le=1)]


class Preprocessing(msgspec.Struct, frozen=True):
    """What `models.processing` must do for these weights; any other value is refused."""

    crop: Literal["scan-area", "lungs"] = "scan-area"
    colour: Literal["grey"] = "grey"
    resize: Literal["stretch", "1-mm"] = "stretch"

    @classmethod
    def of(cls, architecture: Architecture) -> Self:
        return cls("lungs", "grey", "1-mm") if isinstance(architecture, MsDetConfig) else cls()


class Levels(msgspec.Struct, frozen=True):
    """The score from which each sensitivity shows a nodule."""

    low: Score
    normal: Score
    high: Score


class Sensitivities(msgspec.Struct, frozen=True):
    still: Levels  # `normal` is the `show` that all were chosen with
    video: Levels  # a track must stay above these for a while


TYPICAL_SENSITIVITIES = Sensitivities(still=Levels(0.6, 0.5, 0.4), video=Levels(0.55, 0.45, 0.35))


class Thresholds(msgspec.Struct, frozen=True, omit_defaults=True):
    """Editing `show` moves the thresholds of every sensitivity with it."""

    show: Score  # a nodule is reported from this score on
    keep: Score  # a reported nodule is followed down to this score; a CT nodule, judged in 3-D, is reported from it
    sensitivities: Sensitivities | None = None  # ultrasound only; None stands for the typical ones

    def at(self, sensitivity: Sensitivity, kind: Literal["still", "video"]) -> Self:
        """`show` and `keep`, for one sensitivity and kind of picture."""
        table = self.sensitivities or TYPICAL_SENSITIVITIES
        return self.moved(table.still.normal, getattr(getattr(table, kind), sensitivity))

    def moved(self, start: float, end: float) -> Self:
        """With the odds of `show` and `keep` changed as from `start` to `end`, so that both remain scores."""

        def move(score: float) -> float:
            gained, lost = score * end * (1 - start), (1 - score) * (1 - end) * start
            return end if score == start else round(gained / (gained + lost), 6) if gained + lost else score

        return type(self)(*((self.show, self.keep) if start == end else (move(self.show), move(self.keep))))


class Accuracy(msgspec.Struct, frozen=True):
    """None stands where a set has nothing to measure the figure on."""

    images: int
    ap: float | None
    ap50: float | None
    ap75: float | None
    ap50_by_class: dict[str, float | None]
    ap50_any_class: float | None
    precision: float | None  # this and the rest: any class, at the `show` threshold
    recall: float | None
    normal_images_boxed: float | None
    hit_rate: float | None = None  # CT only: by LUNA16's rule, at half a false positive a slice
    f1: float | None = None  # this and the next are missing from older cards
    ap_by_size: dict[str, float | None] = {}  # COCO's small, medium and large


class TrainingData(msgspec.Struct, frozen=True):
    name: str
    images: int
    nodules: int
    credit: str
    patients: list[str] = []  # CT only: the `patient_key` of each patient and series


class ModelCard(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    architecture: Architecture
    preprocessing: Preprocessing = Preprocessing()
    classes: Annotated[list[str], msgspec.Meta(min_length=1)]
    thresholds: Thresholds
    precision: GraphPrecision = "float32"  # what the CPU backends run by default
    training_data: list[TrainingData] = []
    limits: list[str] = []
    accuracy: dict[GraphPrecision, dict[str, Accuracy]] = {}  # by precision, then by data set
    sha256: dict[str, str] = {}  # of each other file in the bundle

    def __post_init__(self) -> None:
        if self.preprocessing != Preprocessing.of(self.architecture):
            raise ValueError(f"this release has no such preprocessing for {self.architecture.title}")
        self.classes[:] = (unicodedata.normalize("NFC", name) for name in self.classes)  # as labels' names are read

    def was_trained_on(self, *identifiers: object) -> bool:
        """Whether one of these patient ids or series UIDs is in the training data."""
        keys = {patient_key(identifier) for identifier in identifiers if identifier is not None}
        return any(not keys.isdisjoint(data.patients) for data in self.training_data)


def patient_key(identifier: object) -> str:
    """A digest, since a card is passed on and must not list patients."""
    return hashlib.sha256(str(identifier).encode(errors="replace")).hexdigest()[:12]
