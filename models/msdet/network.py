"""MSDet, assembled."""

import numpy as np
import torch
from torch import Tensor, nn

from models.boxes import Floats
from models.msdet.backbone import Backbone
from models.msdet.config import MsDetConfig
from models.msdet.head import ANCHORS_PER_LEVEL, Head, decode
from models.msdet.neck import Neck
from models.msdet.pcam import PCAM

GREY_SCALE = 64.0  # with no mean taken off, a convolution's padding looks like the black around the lungs


class MsDet(nn.Module):
    """Figure 2: backbone with SPP → PCAM → neck with ERD and TODB → a head for each stride."""

    def __init__(self, config: MsDetConfig, classes: int) -> None:
        super().__init__()
        self.config = config
        self.backbone = Backbone(config)
        self.pcam = PCAM(config.widths[-1]) if config.pcam else nn.Identity()
        self.neck = Neck(config)
        levels = zip(config.widths[-len(config.strides) :], config.strides, strict=True)
        self.heads = nn.ModuleList(Head(width, stride, classes) for width, stride in levels)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """uint8 [N, 1, S, S] → the Q best anchors' scores [N, Q], classes [N, Q, classes] and cxcywh [N, Q, 4]."""
        raw, priors = self.predict(pictures)
        # Chosen before they are decoded: decoding every anchor took a seventh of the time in INT8.
        best = raw[..., 0].topk(min(self.config.candidates, len(priors))).indices
        logits, class_logits, boxes = decode(raw.gather(1, best[..., None].expand(-1, -1, raw.shape[-1])), priors[best])
        return logits.sigmoid(), class_logits.softmax(-1), boxes / pictures.shape[-1]

    def predict(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """What every head gives, finest first, for pictures of any size that is a multiple of 32."""
        *finer, deepest = self.backbone(pictures.float() / GREY_SCALE)
        levels = [head(level) for head, level in zip(self.heads, self.neck(*finer, self.pcam(deepest)), strict=True)]
        return torch.cat([raw for raw, _ in levels], 1), torch.cat([priors for _, priors in levels])

    def fit_anchors(self, sizes_px: Floats) -> None:
        """k-means over [boxes, (width, height)], in logarithms since it is ratios that matter."""
        from sklearn.cluster import KMeans  # only training needs it

        clusters = KMeans(len(self.heads) * ANCHORS_PER_LEVEL, n_init=4, random_state=0).fit(np.log(sizes_px))
        anchors = torch.tensor(np.exp(sorted(clusters.cluster_centers_, key=sum)))
        for head, level in zip(self.heads, anchors.split(ANCHORS_PER_LEVEL), strict=True):
            head.get_buffer("anchors").copy_(level)
