"""A set's figures with their intervals, as they are printed and saved."""

from collections.abc import Hashable
from dataclasses import dataclass

from realtime.detector import Detector
from trainer.accuracy.bootstrap import Estimate, bootstrap
from trainer.accuracy.curves import FALSE_POSITIVES_PER_SLICE
from trainer.coco import LabelledImage, LabelledSet
from trainer.metrics import Scoring, named_figures

AT_THRESHOLD = ("precision", "recall", "F1", "normal images boxed")


@dataclass(frozen=True, kw_only=True)
class Summary:
    format_version: int = 1
    data: str
    model: str
    backend: str
    precision: str
    threshold: float
    images: int
    groups: int
    counts: dict[str, int]  # the fields of `Counts`
    figures: dict[str, Estimate]

    @property
    def title(self) -> str:
        return f"{self.data}: {self.model} on {self.backend} in {self.precision}"

    def __str__(self) -> str:
        over_groups = f"95% intervals over {self.groups} groups" if self.groups > 1 else "one group, so no intervals"
        rows, remarks = [("images", str(self.images), over_groups)], self._remarks()
        for name, estimate in self.figures.items():
            if estimate.value is None:
                rows.append((self._label(name), "-", ""))
            else:
                remark = f"{estimate.interval('.3f') or ''}  {remarks.get(name, '')}"
                rows.append((self._label(name), f"{estimate.value:.3f}", remark.strip()))
        width = max(len(label) for label, _, _ in rows)
        return "\n".join(
            [self.title, *(f"{label:{width}}  {value:>5}  {rest}".rstrip() for label, value, rest in rows)]
        )

    def _label(self, name: str) -> str:
        if name == "hit rate":
            return f"hit at {FALSE_POSITIVES_PER_SLICE} false positives a slice"
        return f"{name} at {self.threshold}" if name in AT_THRESHOLD else name

    def _remarks(self) -> dict[str, str]:
        return {
            "precision": "true boxes: {lesions_found}, false: {false_boxes}".format_map(self.counts),
            "recall": "{lesions_found} of {lesions} lesions found".format_map(self.counts),
            "normal images boxed": "{normal_images_boxed} of {normal_images}".format_map(self.counts),
        }


def summarise(data: LabelledSet, scoring: Scoring, detector: Detector) -> Summary:
    groups = [_group(image) for image in data.images]
    figures = bootstrap(lambda copies: named_figures(scoring.accuracy(copies)), groups)
    if not detector.framing.is_ct:
        del figures["hit rate"]
    return Summary(
        data=data.name,
        model=detector.bundle.name,
        backend=detector.backend.name,
        precision=detector.backend.precision,
        threshold=detector.bundle.card.thresholds.show,
        images=len(data.images),
        groups=len(set(groups)),
        counts=scoring.counts(scoring.once)._asdict(),
        figures=figures,
    )


def _group(image: LabelledImage) -> Hashable:
    """Its patient or case, else its CT series, else itself."""
    return image.group if image.group not in (None, "") else image.seriesuid or ("image", image.id)
