"""The spaces, points and reference values that the geometry tests share."""

from dataclasses import dataclass

import mpmath
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperood.manifolds import rebuild, to_manifold

CURVATURES = (1e-8, 0.01, 1.0, 100.0)
DTYPES = (torch.float32, torch.float64)
HYPERBOLIC = ("poincare", "lorentz")
KINDS = (*HYPERBOLIC, "euclidean", "sphere")


@dataclass(repr=False)
class Space:
    kind: str
    c: float = 1.0
    dtype: torch.dtype = torch.float64
    dim: int = 3
    seed: int = 0

    def __post_init__(self):
        self.manifold = rebuild({"kind": self.kind, "c": self.c})
        self.radius = self.c**-0.5 if self.kind in HYPERBOLIC else 1.0
        self.generator = torch.Generator().manual_seed(self.seed)
        self.tolerance = 2e-4 if self.dtype == torch.float32 else 1e-10

    def __repr__(self):
        return f"Space({self.kind!r}, {self.c}, {self.dtype}, {self.dim}, {self.seed})"

    def normal(self, *shape):
        return torch.randn(*shape, generator=self.generator, dtype=torch.float64)

    def vectors(self, n, reach=1.0):
        """Vectors with norms up to `reach` radii."""
        z = torch.nn.functional.normalize(self.normal(n, self.dim))
        return (z * self.normal(n, 1).tanh() * reach * self.radius).to(self.dtype)

    def points(self, n, reach=1.0):
        return to_manifold(self.vectors(n, reach), self.manifold)

    def tangents(self, x):
        """Tangent vectors at x that are one radius long."""
        u = self.manifold.proju(x, self.normal(*x.shape).to(x))
        return u * (self.radius / self.length(x, u))[:, None]

    def length(self, x, u):
        return self.manifold.inner(x, u).sqrt()

    def isometry(self):
        """A random rotation, then a random translation."""
        turn = torch.linalg.qr(self.normal(self.dim, self.dim)).Q.to(self.dtype)
        shift = self.points(1)
        if self.kind == "lorentz":
            turn = torch.block_diag(turn.new_ones(1, 1), turn)
        if self.kind in HYPERBOLIC:
            return lambda x: self.manifold.mobius_add(shift, x @ turn)
        return lambda x: x @ turn + shift * (self.kind == "euclidean")

    def assert_close(self, actual, expected, unit=None):
        atol = self.tolerance * (unit or self.radius)
        torch.testing.assert_close(actual, expected, rtol=self.tolerance, atol=atol)

    def exact_distance(self, x, y):
        """The textbook formula in 60 digits, on the very numbers that x and y hold."""
        with mpmath.workdps(60):
            x, y, c = mpmath.matrix(x.tolist()), mpmath.matrix(y.tolist()), mpmath.mpf(self.c)
            norm = mpmath.norm
            if self.kind == "euclidean":
                return float(norm(x - y))
            if self.kind == "sphere":
                return float(mpmath.acos(mpmath.fdot(x, y) / norm(x) / norm(y)).real)
            if self.kind == "poincare":
                rooms = (1 - c * norm(x) ** 2) * (1 - c * norm(y) ** 2)
                cosh = 1 + 2 * c * norm(x - y) ** 2 / rooms
            else:
                x, y = x[1:, 0], y[1:, 0]
                times = mpmath.sqrt((1 + c * norm(x) ** 2) * (1 + c * norm(y) ** 2))
                cosh = times - c * mpmath.fdot(x, y)
            return float(mpmath.acosh(cosh).real / mpmath.sqrt(c))


def in_spaces(kinds=KINDS, dtypes=DTYPES, examples=3):
    """Run a test on every kind, dtype and curvature, with drawn dimensions and points."""

    def decorate(test):
        @settings(max_examples=examples, deadline=None, derandomize=True, database=None)
        @given(dim=st.integers(2, 9), seed=st.integers(0, 2**31))
        def run(dim, seed):
            for kind in kinds:
                for dtype in dtypes:
                    for c in CURVATURES if kind in HYPERBOLIC else (1.0,):
                        test(Space(kind, c, dtype, dim, seed))

        return run

    return decorate
