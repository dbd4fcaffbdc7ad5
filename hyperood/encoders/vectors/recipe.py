"""The choices that the training data settles once, and that every fold's model then shares."""

from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from hyperood.encoders.vectors.scatter import neighbor_rows
from hyperood.encoders.vectors.sparse import SparseScale, column_facts
from hyperood.manifolds import Manifold
from hyperood.scoring.lift import Lift

Scaling: TypeAlias = Literal["auto", "columns", "shared"]
Vectors: TypeAlias = NDArray[np.floating] | csr_array

# Narrower vectors gain nothing from whitening, and nor do tables of up to twice the width.
WIDE = 64
_FEWEST_EQUAL_COLUMNS = 16
_WIDEST_RATIO = 7


@dataclass(frozen=True)
class Recipe:
    """How vectors become views.

    Attributes:
        by_column: Whether each column gets a scale of its own.
        manifold: Where the views lie.
        whiten: Whether to add the whitened views.
        rectified: Whether the vectors are activations, which are never negative.
        spherical: Whether they have one length and point every way. Such embeddings were trained
            for their cosines, so one view keeps those as they are.
        head_share: The share of the score that comes from the head; 0 gives none.
        train: Whether the head is trained, or stays where the class means put it.
        seed: The seed of the head's batches.
    """

    by_column: bool
    manifold: Manifold
    whiten: bool = False
    rectified: bool = False
    spherical: bool = False
    head_share: float = 0.0
    train: bool = True
    seed: int = 0

    @classmethod
    def choose(
        cls,
        vectors: Vectors,
        classes: NDArray[np.int64] | None,
        manifold: Manifold,
        scaling: Scaling,
        train: bool,
        random_state: int | None,
    ) -> "Recipe":
        """Choose for (n, d) training vectors and their (n,) classes, where −1 is no class."""
        if scaling not in get_args(Scaling):
            raise ValueError(f"scaling must be one of {get_args(Scaling)}, not {scaling!r}.")
        by_column = not shares_a_unit(vectors) if scaling == "auto" else scaling == "columns"
        whiten = not issparse(vectors) and vectors.shape[1] >= (2 * WIDE if by_column else WIDE)
        return replace(
            cls.of(vectors, by_column, whiten, manifold),
            head_share=0.0 if classes is None else _head_share(vectors, classes, by_column),
            train=train,
            seed=int(np.random.default_rng(random_state).integers(2**31)),
        )

    @classmethod
    def of(cls, vectors: Vectors, by_column: bool, whiten: bool, manifold: Manifold) -> "Recipe":
        """Return the recipe without a head for these choices."""
        if by_column or not whiten:
            return cls(by_column, manifold, whiten)
        return cls(by_column, manifold, whiten, bool(vectors.min() == 0), _is_spherical(vectors))


def shares_a_unit(vectors: Vectors) -> bool:
    """Whether the columns look like an embedding's coordinates, and not like a table's fields.

    They must be many, with no few of them holding most of the variance. Those that are rarely 0
    must have like spreads, and whole numbers must not stand beside fractions.
    """
    if vectors.shape[1] < WIDE:
        return False
    if isinstance(vectors, csr_array):
        squares, whole = column_facts(vectors)
        # A few whole columns arise by chance, as from a text of one word in TF-IDF.
        return _is_spread(squares) and not len(whole) / 2 < whole.sum() < len(whole)
    spread = (vectors / max(np.abs(vectors).max(), 1e-30)).std(0, dtype=np.float64)
    varies = np.ptp(vectors, axis=0) > 0
    live = spread[varies & ((vectors == 0).mean(0) < 0.1)]
    low, high = np.quantile(live, (0.1, 0.9)) if len(live) else (1, 1)
    whole = (vectors == vectors.round()).all(0)[varies]
    mixed = whole.any() and not whole.all()
    return _is_spread(spread**2) and bool(high <= _WIDEST_RATIO * low) and not mixed


def _is_spherical(vectors: Vectors) -> bool:
    norms = np.linalg.norm(vectors, axis=1)
    centered = np.linalg.norm(vectors.mean(0)) < norms.mean() / 2
    return bool(centered and norms.std() < 0.01 * norms.mean())


def _is_spread(variances: NDArray[np.float64]) -> bool:
    return bool(variances.sum() ** 2 >= _FEWEST_EQUAL_COLUMNS * np.square(variances).sum())


def _head_share(vectors: Vectors, classes: NDArray[np.int64], by_column: bool) -> float:
    """A head sees only what tells classes apart: little if they are few, or if they overlap."""
    labelled = np.flatnonzero(classes >= 0)
    sizes = np.unique(classes[labelled], return_counts=True)[1]
    if len(sizes) < 2:
        return 0.0
    vectors, classes = vectors[labelled], classes[labelled]
    if isinstance(vectors, csr_array):
        rows, near = neighbor_rows(SparseScale.fit(vectors, by_column)(vectors), 1)
    else:
        rows, near = neighbor_rows(Lift.fit(vectors, by_column).scaled(vectors), 1)
    chance = np.square(sizes / sizes.sum()).sum()
    agreement = ((classes[rows] == classes[near[:, 0]]).mean() - chance) / (1 - chance)
    directions = 1 / chance - 1  # the effective number of classes, less one
    share = 0.9 * directions**2 / (directions**2 + 12**2) * np.clip(2 * agreement, 0, 1)
    return max(float(share), 0.001)
