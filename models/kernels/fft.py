"""`AmplitudePhase` and `InverseFFT`, as a fused DFT.

Each is two products with a small basis. The change to or from amplitude and phase happens in
registers, so the complex spectrum is never stored. cuFFT would need it stored, and transposed.
"""

import triton
import triton.language as tl
from torch import Tensor

from models.kernels.operator import Operator, Plan, Shape
from models.prior_detr.fft_branch import POWER_EPSILON

SIDE = 32
_SIDE, _POWER_EPSILON = tl.constexpr(SIDE), tl.constexpr(POWER_EPSILON)


@triton.jit
def _place(M: tl.constexpr, N: tl.constexpr) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """This program's matrix, and its rows and columns of that [M, N] product."""
    m = tl.program_id(1) * _SIDE + tl.arange(0, _SIDE)[:, None]
    n = tl.program_id(2) * _SIDE + tl.arange(0, _SIDE)[None, :]
    return tl.program_id(0), m, n, (m < M) & (n < N)


@triton.jit
def _product(
    basis: tl.tensor,
    x: tl.tensor,
    amplitude: tl.tensor,
    STRIDES: tl.constexpr,
    M: tl.constexpr,
    K: tl.constexpr,
    N: tl.constexpr,
) -> tl.tensor:
    """A tile of basis [M, K] @ x [K, N]. An amplitude [K / 2, N] scales both halves of x."""
    matrix, m, n, _ = _place(M, N)
    total = tl.zeros((_SIDE, _SIDE), tl.float32)
    for start in range(0, K, _SIDE):
        k = start + tl.arange(0, _SIDE)
        left = tl.load(basis + m * STRIDES[0] + k[None, :] * STRIDES[1], (m < M) & (k[None, :] < K), other=0.0)
        mask = (k[:, None] < K) & (n < N)
        right = tl.load(x + (matrix * K + k[:, None]) * N + n, mask, other=0.0).to(tl.float32)
        if amplitude is not None:
            right *= tl.load(amplitude + (matrix * (K // 2) + k[:, None] % (K // 2)) * N + n, mask, other=0.0)
        total = tl.dot(left, right, total, input_precision="tf32x3")  # plain tf32 drowns weak frequencies
    return total


@triton.jit
def _transform(
    basis: tl.tensor,
    x: tl.tensor,
    amplitude: tl.tensor,
    out: tl.tensor,
    STRIDES: tl.constexpr,
    M: tl.constexpr,
    K: tl.constexpr,
    N: tl.constexpr,
) -> None:
    matrix, m, n, mask = _place(M, N)
    tl.store(out + (matrix * M + m) * N + n, _product(basis, x, amplitude, STRIDES, M, K, N), mask)


@triton.jit
def _transform_to_polar(
    basis: tl.tensor,
    x: tl.tensor,
    amplitude: tl.tensor,
    phase: tl.tensor,
    STRIDES: tl.constexpr,
    M: tl.constexpr,
    N: tl.constexpr,
) -> None:
    real = _product(basis, x, None, STRIDES, M, 2 * M, N)
    imaginary = _product(basis + M * STRIDES[0], x, None, STRIDES, M, 2 * M, N)
    length = tl.sqrt(real * real + imaginary * imaginary + _POWER_EPSILON)
    matrix, m, n, mask = _place(M, N)
    tl.store(amplitude + (matrix * M + m) * N + n, length, mask)
    tl.store(phase + (2 * matrix * M + m) * N + n, real / length, mask)
    tl.store(phase + ((2 * matrix + 1) * M + m) * N + n, imaginary / length, mask)


def _grid(matrices: int, m: int, n: int) -> tuple[int, int, int]:
    return matrices, triton.cdiv(m, SIDE), triton.cdiv(n, SIDE)


def _multiply(basis: Tensor, x: Tensor, out: Tensor, columns: int, amplitude: Tensor | None = None) -> None:
    """out = basis @ x, where x is a dense stack of matrices with this many columns."""
    m, k = basis.shape
    _transform[_grid(x.numel() // (k * columns), m, columns)](basis, x, amplitude, out, basis.stride(), m, k, columns)


def _plan_forward(x: Shape, rows: Shape, _: Shape) -> Plan:
    n, height, _width, channels = x
    spectrum = (height, rows[0] // 2, channels)
    return Plan([(n, *spectrum), (n, 2, *spectrum)], (n, 2, *spectrum))


def _forward(x: Tensor, rows: Tensor, columns: Tensor, amplitude: Tensor, phase: Tensor, scratch: Tensor) -> None:
    n, height, frequencies, channels = amplitude.shape
    _multiply(rows, x.view(-1), scratch, channels)
    _transform_to_polar[_grid(n, height, frequencies * channels)](
        columns, scratch, amplitude, phase, columns.stride(), height, frequencies * channels
    )


def _plan_inverse(amplitude: Shape, phase: Shape, rows: Shape, _: Shape) -> Plan:
    n, height, _frequencies, channels = amplitude
    return Plan([(n, height, rows[0], channels)], phase)


def _inverse(amplitude: Tensor, phase: Tensor, rows: Tensor, columns: Tensor, out: Tensor, scratch: Tensor) -> None:
    *_, frequencies, channels = amplitude.shape
    _multiply(columns.T, phase.view(-1), scratch, frequencies * channels, amplitude.view(-1))
    _multiply(rows, scratch, out, channels)


amplitude_phase = Operator(_plan_forward, _forward, table_count=2, output_count=2)
inverse_fft = Operator(_plan_inverse, _inverse, table_count=2)
