"""The formulas of each space of constant curvature, as pure float64 tensor functions.

A chart gives every point x coordinates p and a scale s such that

    chord(x, y)² = s_x s_y ‖p_x − p_y‖²,

where the chord is the straight line in the ambient (Euclidean or Minkowski) space. The distance
grows with the chord, so one Gram matrix serves distances, neighbours and clusters in all spaces.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

# The largest √c‖z‖ that a map returns: 1 − tanh is then 1.2e-5 and 7.6e-11 of the radius.
SATURATION = {torch.float32: 6.0, torch.float64: 12.0}
# Stands in for a zero norm, so that f(‖z‖) / ‖z‖ takes its limit.
TINY = 1e-100
# How far a point may lie off a sphere or hyperboloid, relatively. It admits half precision.
SURFACE_TOLERANCE = 1e-2


def norm(x: Tensor) -> Tensor:
    """Euclidean norm over the last axis, which is kept. Its gradient at zero is zero."""
    return torch.linalg.vector_norm(x, dim=-1, keepdim=True)


def dot(x: Tensor, y: Tensor) -> Tensor:
    """Euclidean inner product over the last axis, which is kept."""
    return (x * y).sum(-1, keepdim=True)


def result_dtype(*tensors: Tensor) -> torch.dtype:
    """float64 if any input is, else float32: half precision cannot hold points near the rim."""
    return torch.float64 if any(x.dtype == torch.float64 for x in tensors) else torch.float32


class Located(NamedTuple):
    """Points in a chart, in float64."""

    coordinates: Tensor  # (..., d)
    scale: Tensor  # (..., 1)


class Chart:
    """Flat space. The curved spaces override what differs."""

    sign = 0  # of the curvature
    rule = "its coordinates must be under 1e150"

    def __init__(self, radius: float | Tensor = 1.0) -> None:
        self.radius = radius

    def coordinates(self, x: Tensor) -> Tensor:
        """The coordinates of points."""
        return x.double()

    def scale(self, p: Tensor) -> Tensor:
        """The scale at coordinates, which is the conformal factor of the metric."""
        return p.new_ones((*p.shape[:-1], 1))

    def locate(self, x: Tensor) -> Located:
        """Coordinates and scales of points."""
        p = self.coordinates(x)
        return Located(p, self.scale(p))

    def points(self, coordinates: Tensor, dtype: torch.dtype) -> Tensor:
        """Valid points from coordinates: the inverse of `coordinates`."""
        return coordinates.to(dtype)

    def contains(self, x: Tensor) -> Tensor:
        """Whether each point is finite and on the manifold, (..., 1)."""
        return norm(x.double()) < 1e150

    def arc(self, chord: Tensor) -> Tensor:
        """The geodesic distance that spans a chord."""
        return chord

    def exp0(self, z: Tensor, length: Tensor, clipped: Tensor, dtype: torch.dtype) -> Tensor:
        """The point at distance 2 `clipped` along z, whose norm is `length`."""
        return (z * (2 * clipped / length)).to(dtype)

    def log0(self, x: Tensor) -> Tensor:
        """The inverse of `exp0`."""
        return x / 2

    def center(self, mean: Tensor, spread: Tensor, mass: Tensor, weight: Tensor) -> Tensor:
        """Coordinates of the point with the least weighted sum of squared chords.

        Args:
            mean: Σ w s p / Σ w s.
            spread: Σ w s ‖p − mean‖².
            mass: Σ w s.
            weight: Σ w.
        """
        return mean

    def chord(self, x: Tensor, y: Tensor) -> Tensor:
        """The chord between matching points, (..., 1)."""
        (p, s), (q, t) = self.locate(x), self.locate(y)
        return norm(p - q) * (s * t).sqrt()

    def distance(self, x: Tensor, y: Tensor) -> Tensor:
        """The distance between matching points, (..., 1)."""
        return self.arc(self.chord(x, y))


class SphereChart(Chart):
    """The unit sphere: p = x / ‖x‖ and s = 1."""

    sign = 1
    rule = "its norm must be 1"

    def coordinates(self, x: Tensor) -> Tensor:
        p = x.double()
        return p / norm(p)

    def points(self, coordinates: Tensor, dtype: torch.dtype) -> Tensor:
        length = norm(coordinates)
        # Zero has no direction, and every point is as good as another: take the first axis.
        axis = torch.arange(coordinates.shape[-1], device=coordinates.device) == 0
        return torch.where(length == 0, axis, coordinates / length.clamp_min(TINY)).to(dtype)

    def contains(self, x: Tensor) -> Tensor:
        return (norm(x) - 1).abs() <= SURFACE_TOLERANCE

    def arc(self, chord: Tensor) -> Tensor:
        return 2 * (chord / 2).clamp_max(1 - 2e-16).asin()

    def exp0(self, z: Tensor, length: Tensor, clipped: Tensor, dtype: torch.dtype) -> Tensor:
        return self.points(z, dtype)

    def log0(self, x: Tensor) -> Tensor:
        return x


class BallChart(Chart):
    """The Poincaré ball of radius R = 1/√c: p = x and s = 2 / (1 − c‖x‖²)."""

    sign = -1
    rule = "its norm must be under 1/√c"

    def scale(self, p: Tensor) -> Tensor:
        return (0.5 - dot(p, p) * (0.5 / self.radius**2)).reciprocal()

    def saturate(self, p: Tensor, dtype: torch.dtype) -> Tensor:
        """Pull Poincaré coordinates in to the largest radius that `dtype` resolves."""
        limit = self.radius * math.tanh(SATURATION[dtype])
        return p / (norm(p) / limit).clamp_min(1)

    def points(self, coordinates: Tensor, dtype: torch.dtype) -> Tensor:
        return self.saturate(coordinates, dtype).to(dtype)

    def contains(self, x: Tensor) -> Tensor:
        return norm(x.double()) < self.radius * (1 - 1e-14)

    def arc(self, chord: Tensor) -> Tensor:
        return 2 * self.radius * (chord / (2 * self.radius)).asinh()

    def exp0(self, z: Tensor, length: Tensor, clipped: Tensor, dtype: torch.dtype) -> Tensor:
        angle = (clipped / self.radius).clamp_max(SATURATION[dtype])
        return (z * (self.radius * angle.tanh() / length)).to(dtype)

    def log0(self, x: Tensor) -> Tensor:
        ratio = norm(x).clamp_min(TINY) / self.radius
        return x * (ratio.atanh() / ratio)

    def center(self, mean: Tensor, spread: Tensor, mass: Tensor, weight: Tensor) -> Tensor:
        # The Einstein midpoint. The Minkowski norm of the summed points is written as a sum of
        # positive terms, where time² − space² would cancel near the rim.
        minkowski_norm = (weight**2 + mass * spread / self.radius**2).sqrt()
        return mean * (mass / (mass - weight + minkowski_norm))

    def add(self, p: Tensor, q: Tensor, room_q: Tensor | None = None) -> Tensor:
        """Möbius addition of Poincaré coordinates, arranged so that (−p) ⊕ p is exactly zero.

        `room_q` is 1 − c‖q‖², where that is known to more digits than q holds.
        """
        total = p + q
        gap = dot(total, total) / self.radius**2
        room_p, room_q = 2 / self.scale(p), 2 / self.scale(q) if room_q is None else room_q
        return (room_p * total + gap * p) / (room_p * room_q + gap)


class LorentzChart(BallChart):
    """The hyperboloid, through its projection onto the ball. Time follows from space."""

    rule = "its first coordinate must be √(1/c + ‖rest‖²)"

    def time(self, space: Tensor) -> Tensor:
        """The first coordinate of the point that has the given other ones."""
        return (dot(space, space) + self.radius**2).sqrt()

    def coordinates(self, x: Tensor) -> Tensor:
        return self.locate(x).coordinates

    def locate(self, x: Tensor) -> Located:
        space = x[..., 1:].double()
        scale = 1 + self.time(space) / self.radius
        return Located(space / scale, scale)

    def complete(self, space: Tensor) -> Tensor:
        """Put the time coordinate in front."""
        return torch.cat([self.time(space), space], -1)

    def points(self, coordinates: Tensor, dtype: torch.dtype) -> Tensor:
        p = self.saturate(coordinates, dtype)
        return self.complete(p * self.scale(p)).to(dtype)

    def contains(self, x: Tensor) -> Tensor:
        return (x[..., :1] / self.time(x[..., 1:].double()) - 1).abs() <= SURFACE_TOLERANCE

    def exp0(self, z: Tensor, length: Tensor, clipped: Tensor, dtype: torch.dtype) -> Tensor:
        angle = 2 * (clipped / self.radius).clamp_max(SATURATION[dtype])
        return self.complete(z * (self.radius * angle.sinh() / length)).to(dtype)

    def log0(self, x: Tensor) -> Tensor:
        ratio = norm(x[..., 1:]).clamp_min(TINY) / self.radius
        return x[..., 1:] * (ratio.asinh() / (2 * ratio))
