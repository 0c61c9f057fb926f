"""Feature distillation: the network learns to carry what its teacher sees in the same picture."""

import torch
import torch.nn.functional as F
from torch import Tensor

from models.prior_detr.network import Predictions, PriorDetr

RIDGE = 1e-2  # against features of unit variance


def distillation_loss(student: Predictions, teacher: PriorDetr, pictures: Tensor) -> Tensor:
    """Over the backbone's features at stride 16, and the encoder's."""
    with torch.no_grad():
        taught = teacher.predict(pictures)
    backbone = unexplained_share(_deep_features(student), _deep_features(taught))
    return backbone + unexplained_share(student.tokens.flatten(0, 1), taught.tokens.flatten(0, 1))


def unexplained_share(features: Tensor, goals: Tensor) -> Tensor:
    """How much of the variance of `goals` [n, D] the best linear map of `features` [n, C] leaves: 0 to 1.

    The map is solved for in each batch, so there is no adapter to train, to save or to strip from the bundle.
    """
    with torch.autocast(features.device.type, enabled=False):
        x, y = (F.batch_norm(rows.float(), None, None, training=True) for rows in (features, goals))
        with torch.no_grad():
            covariance = x.T @ x / len(x) + RIDGE * torch.eye(x.shape[1], device=x.device)
            mapping = torch.linalg.solve_ex(covariance, x.T @ y / len(x)).result
        return F.mse_loss(x @ mapping, y)


def _deep_features(predictions: Predictions) -> Tensor:
    """[places at stride 16, the channels of strides 16 and 32]"""
    _, middle, deepest = predictions.backbone_maps
    both = torch.cat([middle, F.interpolate(deepest, middle.shape[2:], mode="bilinear")], 1)
    return both.permute(0, 2, 3, 1).flatten(0, 2)
