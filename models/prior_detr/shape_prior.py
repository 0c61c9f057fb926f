"""The Gaussian-mixture prior over nodule shapes."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from models.prior_detr.config import SHAPE_COMPONENTS

FACTOR_RANGE = (0.25, 4.0)  # keeps the Gaussian tails positive and the taps near their pixel


class ShapePrior(nn.Module):
    """Equation 1: p(r, log w) = Σ π_m N(μ_m, Σ_m), with r = h / w, and Equation 3's bounds.

    Training draws a shape for each group of channels. Inference uses fixed, typical shapes,
    stored with the weights, so that a picture always gets the same answer.
    """

    weights: Tensor
    means: Tensor
    cholesky: Tensor
    median_log_width: Tensor
    typical_shapes: Tensor

    def __init__(self, groups: int) -> None:
        super().__init__()
        square = torch.tensor([1.0, 0.0])
        self.register_buffer("weights", torch.full((SHAPE_COMPONENTS,), 1 / SHAPE_COMPONENTS))
        self.register_buffer("means", square.repeat(SHAPE_COMPONENTS, 1))
        self.register_buffer("cholesky", torch.zeros(SHAPE_COMPONENTS, 2, 2))
        self.register_buffer("median_log_width", torch.zeros(()))
        self.register_buffer("typical_shapes", square.repeat(groups, 1))

    def fit(self, sizes_wh: NDArray[np.float32]) -> None:
        """Fit the mixture to training boxes [boxes, 2], sized as the network sees them."""
        from sklearn.mixture import GaussianMixture

        shapes = np.stack([sizes_wh[:, 1] / sizes_wh[:, 0], np.log(sizes_wh[:, 0])], 1).astype(float)
        mixture = GaussianMixture(SHAPE_COMPONENTS, reg_covar=1e-4, random_state=0).fit(shapes)
        self.weights.copy_(torch.tensor(mixture.weights_))
        self.means.copy_(torch.tensor(mixture.means_))
        self.cholesky.copy_(torch.tensor(np.linalg.cholesky(mixture.covariances_)))
        self.median_log_width.fill_(np.median(shapes[:, 1]))
        # Each group stands for an equal share of the nodules, from the narrowest to the widest.
        shares = np.array_split(shapes[shapes[:, 1].argsort()], len(self.typical_shapes))
        self.typical_shapes.copy_(torch.tensor(np.stack([np.median(s, 0) for s in shares])))

    def sample(self, count: int) -> Tensor:
        """Draw [count, (r, log w)]."""
        component = torch.multinomial(self.weights, count, replacement=True)
        noise = torch.randn(count, 1, 2, device=self.means.device)
        return self.means[component] + (self.cholesky[component] * noise).sum(-1)

    def forward(self) -> Tensor:
        """The reach [groups, (max_x, max_y)] = (w̃, w̃·r̃), in feature-map pixels."""
        shapes = self.sample(len(self.typical_shapes)) if self.training else self.typical_shapes
        ratio = shapes[:, 0].clamp(*FACTOR_RANGE)
        width = (shapes[:, 1] - self.median_log_width).exp().clamp(*FACTOR_RANGE)
        return torch.stack([width, width * ratio], 1)
