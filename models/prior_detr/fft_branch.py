"""MSFFM's frequency branch. Maps are channels-last.

At these sizes the orthonormal real 2-D DFT is two small matrix products, which every backend
runs, while some have no FFT operator.
"""

import numpy as np
import torch
from torch import Tensor, nn

from models.prior_detr.layers import BatchNorm

POWER_EPSILON = 1e-8  # the amplitude has no gradient at zero


def dft_bases(size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Real matrices for a square map, with K = size // 2 + 1 frequencies along a row.

    Returns the row transform [(re, im)·K, W], the column transform [(re, im)·H, H·(re, im)],
    whose inverse is its transpose, and the inverse row transform [W, (re, im)·K].
    """
    row = np.fft.rfft(np.eye(size), axis=0, norm="ortho")
    column = np.fft.fft(np.eye(size), axis=0, norm="ortho")
    unit = np.eye(len(row))
    bases = (
        np.concatenate([row.real, row.imag]),
        np.stack([np.vstack([column.real, column.imag]), np.vstack([-column.imag, column.real])], -1),
        np.fft.irfft(np.hstack([unit, 1j * unit]), size, axis=0, norm="ortho"),
    )
    rows, columns, inverse_rows = (torch.tensor(b, dtype=torch.float32).flatten(1) for b in bases)
    return rows, columns, inverse_rows


class AmplitudePhase(nn.Module):
    """x [N, H, W, C] → amplitude [N, H, K, C] and phase as a unit vector [N, (cos, sin), H, K, C]."""

    def forward(self, x: Tensor, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
        n, height, _, channels = x.shape
        spectrum = (columns @ (rows @ x).reshape(n, 2 * height, -1)).reshape(n, 2, height, -1, channels)
        real, imaginary = spectrum.unbind(1)
        amplitude = (real * real + imaginary * imaginary + POWER_EPSILON).sqrt()
        return amplitude, spectrum / amplitude[:, None]


class InverseFFT(nn.Module):
    """The inverse of `AmplitudePhase`."""

    def forward(self, amplitude: Tensor, phase: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        n, height, _, channels = amplitude.shape
        spectrum = (amplitude[:, None] * phase).reshape(n, 2 * height, -1)
        return rows @ (columns.T @ spectrum).reshape(n, height, -1, channels)


class FFTBranch(nn.Module):
    """Figure 4, bottom: filter the amplitude spectrum with PW, BN and ReLU; keep the phase."""

    rows: Tensor
    columns: Tensor
    inverse_rows: Tensor

    def __init__(self, channels: int, size: int) -> None:
        super().__init__()
        for name, basis in zip(("rows", "columns", "inverse_rows"), dft_bases(size), strict=True):
            self.register_buffer(name, basis, persistent=False)
        self.transform = AmplitudePhase()
        self.filter = nn.Sequential(nn.Linear(channels, channels, bias=False), BatchNorm(channels), nn.ReLU())
        self.inverse = InverseFFT()

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):  # weak frequencies drown in 16-bit rounding
            amplitude, phase = self.transform(x.float(), self.rows, self.columns)
            return self.inverse(self.filter(amplitude), phase, self.inverse_rows, self.columns)
