"""A CT volume, and where its voxels lie in the patient."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Hounsfield = NDArray[np.int16]
Coordinates = NDArray[np.float64]
AIR_HU = -1024  # also what padding and anything lower is read as


@dataclass(frozen=True, eq=False)
class Volume:
    """Parallel slices in order, which may be unevenly spaced or sheared by a tilted gantry.

    World coordinates are LPS millimetres. A voxel is (column, row, slice), and whole at its centre.
    """

    hu: Hounsfield  # [slices, rows, columns]
    origins_mm: Coordinates  # [slices, 3]: each slice's first voxel
    steps_mm: Coordinates  # [2, 3]: to the next column, and to the next row
    thickness_mm: float | None = None  # of a slice, where the file says
    fault: str | None = None  # why its geometry cannot be trusted: the cause, then the remedy

    @cached_property
    def pixel_mm(self) -> tuple[float, float]:
        """Width and height."""
        width, height = np.linalg.norm(self.steps_mm, axis=1).tolist()
        return width, height

    @cached_property
    def normal(self) -> Coordinates:
        """The unit vector across the slices, towards the last."""
        normal = np.cross(*self.steps_mm)
        return normal / np.linalg.norm(normal) * np.copysign(1, normal @ (self.origins_mm[-1] - self.origins_mm[0]))

    @cached_property
    def depths_mm(self) -> Coordinates:
        """Each slice's distance from the first."""
        return (self.origins_mm - self.origins_mm[0]) @ self.normal

    @cached_property
    def spacing_mm(self) -> float:
        """The usual distance between slices."""
        return float(np.median(np.diff(self.depths_mm))) if len(self.hu) > 1 else self.thickness_mm or 1.0

    def to_world(self, voxels: ArrayLike) -> Coordinates:
        """[..., 3] → [..., 3]. Slices beyond the ends are taken as the end ones."""
        voxels = np.asarray(voxels, float)
        return self._origins_at(voxels[..., 2]) + voxels[..., :2] @ self.steps_mm

    def to_voxels(self, points_mm: ArrayLike) -> Coordinates:
        """[..., 3] → [..., 3]. A point beyond the ends falls on the end slice."""
        points_mm = np.asarray(points_mm, float)
        slices = np.interp((points_mm - self.origins_mm[0]) @ self.normal, self.depths_mm, np.arange(len(self.hu)))
        in_plane = (points_mm - self._origins_at(slices)) @ self._per_mm
        return np.concatenate([in_plane, np.expand_dims(slices, -1)], -1)

    def sample(self, points_mm: ArrayLike) -> NDArray[np.float32]:
        """[..., 3] → [...]: the density, linear between voxels, and beyond the volume that of its edge."""
        voxels = np.moveaxis(self.to_voxels(points_mm), -1, 0)[::-1]
        neighbours, shares = [], []
        for axis, (position, count) in enumerate(zip(voxels, self.hu.shape, strict=True)):
            position = position.clip(0, count - 1)
            before = position.astype(np.intp)
            pair = np.stack([before, np.minimum(before + 1, count - 1)])
            neighbours.append(np.expand_dims(pair, tuple({0, 1, 2} - {axis})))
            shares.append((position - before).astype(np.float32))
        hu = self.hu[*neighbours].astype(np.float32)  # [2, 2, 2, ...]
        for share in shares:
            hu = hu[0] + share * (hu[1] - hu[0])
        return hu

    def axial(self) -> Self:
        """As radiologists view it, however it was stored: columns run left, rows back, and slices up.

        Axes are swapped and reversed, never resampled. Slices of another plane must be evenly spaced.
        """
        across = self.normal * self.spacing_mm
        directions = np.vstack([self.steps_mm, across])
        volume = self
        if (upward := int(np.argmax(np.abs(directions[:, 2]) / np.linalg.norm(directions, axis=1)))) != 2:
            kept = 1 - upward
            hu = self.hu.transpose(2 - upward, 0, 2 - kept)
            origins_mm = self.origins_mm[0] + np.arange(len(hu))[:, None] * self.steps_mm[upward]
            mean_step_mm = (self.origins_mm[-1] - self.origins_mm[0]) / (len(self.hu) - 1 or 1)
            uneven = not np.allclose(np.diff(self.depths_mm), self.spacing_mm, rtol=0.1)
            fault = "its slices are neither axial nor evenly spaced; give the axial series" if uneven else None
            steps_mm = np.array([self.steps_mm[kept], mean_step_mm if mean_step_mm.any() else across])
            volume = type(self)(hu, origins_mm, steps_mm, self.thickness_mm, self.fault or fault)

        hu, origins_mm, steps_mm = volume.hu, volume.origins_mm, volume.steps_mm.copy()
        if abs(steps_mm[0, 0]) < abs(steps_mm[0, 1]):
            hu, steps_mm = hu.transpose(0, 2, 1), steps_mm[::-1]
        for axis in (0, 1):
            if steps_mm[axis, axis] < 0:
                origins_mm = origins_mm + (hu.shape[2 - axis] - 1) * steps_mm[axis]
                hu, steps_mm[axis] = np.flip(hu, 2 - axis), -steps_mm[axis]
        if volume.normal[2] < 0:
            hu, origins_mm = hu[::-1], origins_mm[::-1]
        return type(self)(hu, origins_mm, steps_mm, volume.thickness_mm, volume.fault)

    @cached_property
    def _per_mm(self) -> Coordinates:
        """[3, 2]: the columns and rows that a millimetre along each world axis spans."""
        return np.linalg.pinv(self.steps_mm)

    def _origins_at(self, slices: Coordinates) -> Coordinates:
        return np.stack([np.interp(slices, np.arange(len(self.hu)), axis) for axis in self.origins_mm.T], -1)
