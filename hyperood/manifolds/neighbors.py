"""Exact nearest neighbours, in bounded memory."""

import math
from typing import Any

import torch
from geoopt import Manifold
from torch import Tensor

from hyperood.manifolds import bounds
from hyperood.manifolds.catalog import as_points, block_rows, chart_of, require_same_width
from hyperood.manifolds.charts import Located, norm, result_dtype
from hyperood.manifolds.distances import distance, generic_cdist, pair_squares

_TILE = 4096  # bank points in one product
_PAIRS = 2**21  # entries in one product on a CPU, so that it is still in cache when it is read
_GROUP = 16  # bank points that are discarded together, by their smallest bound
_FEW_POINTS, _FEW_NEIGHBORS = 8192, 16  # up to here, one compiled pass over the bounds is faster


def nearest(x: Any, bank: Any, manifold: Manifold, k: int = 1) -> tuple[Tensor, Tensor]:
    """The k rows of `bank` that are nearest to each row of x.

    The search is exact, ties go to the lower index, and no row's result depends on the others.
    To search one bank many times, keep a `NeighborIndex`.

    Args:
        x: Queries, (n, d).
        bank: Points, (m, d).
        manifold: Any geoopt manifold.
        k: How many neighbours, from 1 to m.

    Returns:
        Distances in rising order, which carry gradients, and indices into `bank`, both (n, k).

    Example:
        >>> from hyperood.manifolds import Euclidean
        >>> nearest(torch.tensor([[2.0]]), torch.tensor([[0.0], [3.0], [9.0]]), Euclidean(), k=2)
        (tensor([[1., 2.]]), tensor([[1, 0]]))
    """
    return NeighborIndex(bank, manifold).query(x, k)


class NeighborIndex:
    """A bank of points, checked and prepared once for many calls of `nearest`.

    Args:
        bank: Points, (m, d). Neither they nor the curvature may change afterwards.
        manifold: Any geoopt manifold.
    """

    def __init__(self, bank: Any, manifold: Manifold) -> None:
        self.bank, self.manifold = as_points(bank, manifold, "bank"), manifold
        if not len(self.bank):
            raise ValueError("the bank is empty")
        self._chart = chart_of(manifold)
        self._tiles: dict[torch.dtype, list[Tensor]] = {}
        if self._chart is not None:
            with torch.no_grad():
                self._located = self._chart.locate(self.bank.detach())
                self._origin = bounds.middle(self.bank, self._chart)
                blocks = self._located.coordinates.split(block_rows(self.bank))
                self._extent = torch.stack([norm(q - self._origin).max() for q in blocks]) ** 2

    def query(self, x: Any, k: int = 1) -> tuple[Tensor, Tensor]:
        """The (n, k) distances and indices of the bank points nearest to the queries x, (n, d)."""
        x, bank = as_points(x, self.manifold), self.bank
        require_same_width(x, bank, "x and the bank")
        if not 1 <= k <= len(bank):
            raise ValueError(f"k must be from 1 to the bank's {len(bank)} points, not {k}")
        dtype = result_dtype(x, bank)
        if not len(x):
            return x.new_empty(0, k, dtype=dtype), x.new_empty(0, k, dtype=torch.long)
        pairs = _PAIRS if x.is_cpu else 32 * _PAIRS
        if self._chart is None:
            search, size = self._search_generic, block_rows(x, len(bank))
        else:
            search, size = self._search, pairs // max(min(len(bank), _TILE), k, x.shape[1])
        with torch.no_grad():
            found = [search(block, k) for block in x.split(max(size, 1))]
        distances, indices = (torch.cat(parts) for parts in zip(*found, strict=True))
        if torch.is_grad_enabled() and any(
            tensor.requires_grad for tensor in (x, bank, *self.manifold.parameters())
        ):
            columns = [distance(x, bank[column], self.manifold) for column in indices.T]
            distances = torch.stack(columns, 1)
        return distances.to(dtype), indices

    def _search_generic(self, x: Tensor, k: int) -> tuple[Tensor, Tensor]:
        distances, indices = generic_cdist(x.double(), self.bank, self.manifold).sort(stable=True)
        return distances[:, :k].clone(), indices[:, :k].clone()

    def _search(self, x: Tensor, k: int) -> tuple[Tensor, Tensor]:
        assert self._chart is not None
        p, scale = self._chart.locate(x)
        reach = norm(p - self._origin).square_() + self._extent.max()
        dtype = bounds.screening_dtype(x, self._extent, reach, self._located.scale)
        best = self._scan(p, k, dtype) or self._scan(p, k, torch.float64)
        assert best is not None
        return self._chart.arc((best.keys * scale).sqrt_()), best.indices

    def _prepared(self, dtype: torch.dtype) -> list[Tensor]:
        if dtype not in self._tiles:
            shrink = bounds.rounding(self.bank.shape[1], dtype)
            tiles = zip(*(part.split(_TILE) for part in self._located), strict=True)
            self._tiles[dtype] = [
                _pad(bounds.target_terms(Located(*tile), self._origin, dtype, shrink))
                for tile in tiles
            ]
        return self._tiles[dtype]

    def _scan(self, p: Tensor, k: int, dtype: torch.dtype) -> "_Best | None":
        """Search the bank tile by tile. None if float32 tells too few of its points apart."""
        best = _Best(p, self._located, k)
        terms = bounds.point_terms(p, self._origin).to(dtype)
        if p.is_cpu and len(self.bank) <= _FEW_POINTS and k <= _FEW_NEIGHBORS:
            for number, tile in enumerate(self._prepared(dtype)):
                best.take(bounds.product(terms, tile), number * _TILE)
            return best
        limit = terms.new_full((len(p),), torch.finfo(dtype).max / 4)
        for number, tile in enumerate(self._prepared(dtype)):
            group = _GROUP if len(tile) >= 2 * k * _GROUP else 1
            lower = bounds.product(tile, terms).view(-1, group, len(p))
            smallest, start = lower.amin(1), number * _TILE
            open_groups = smallest <= limit
            if open_groups.count_nonzero() > 2 * k * len(p):
                # Any k points bound the k-th key. Take the best of the k best groups.
                groups = smallest.T.contiguous().topk(k, largest=False, sorted=False).indices
                rows = torch.arange(len(p), device=p.device).repeat_interleave(k)
                groups = groups.flatten()
                columns = start + groups * group + lower[groups, :, rows].argmin(1)
                keys = best.exact(rows, columns).view(-1, k)
                limit = limit.minimum(_round_up(keys.amax(1), dtype))
                open_groups = smallest <= limit
            groups, rows = open_groups.nonzero(as_tuple=True)
            hits, members = (lower[groups, :, rows] <= limit[rows, None]).nonzero(as_tuple=True)
            if dtype == torch.float32 and len(hits) > len(p) * (4 * k + len(tile) // 32):
                return None
            best.offer(rows[hits], start + groups[hits] * group + members)
            if best.waiting > k * len(p) // 2:
                best.settle()
                limit = limit.minimum(_round_up(best.keys[:, -1], dtype))
        best.settle()
        return best


def _pad(tile: Tensor) -> Tensor:
    """Fill the last group with targets whose bound is above every limit."""
    filler = tile.new_zeros(-len(tile) % _GROUP, tile.shape[1])
    filler[:, -1] = torch.finfo(tile.dtype).max / 2
    return torch.cat([tile, filler]) if len(filler) else tile


def _round_up(keys: Tensor, dtype: torch.dtype) -> Tensor:
    return (keys * (1 + 1e-6) + torch.finfo(dtype).tiny).to(dtype)


class _Best:
    """The k smallest exact keys of each query so far. Offers come in rising index for each."""

    def __init__(self, p: Tensor, bank: Located, k: int) -> None:
        self.p, self.bank = p, bank
        self.keys = p.new_full((len(p), k), math.inf)
        self.indices = torch.zeros_like(self.keys, dtype=torch.long)
        self.offers: list[tuple[Tensor, Tensor]] = []
        self.waiting = 0

    def exact(self, rows: Tensor, columns: Tensor) -> Tensor:
        q, scale = self.bank
        real = columns.clamp_max(len(q) - 1)
        keys = pair_squares(self.p, q, rows, real) * scale[real, 0]
        return keys.masked_fill_(columns != real, math.inf)

    def take(self, lower: Tensor, start: int) -> None:
        """Consider the bank's rows from `start` on, given (n, m) bounds on their keys, on a CPU."""
        from hyperood.manifolds.refining import keep_best

        parts = self.p, self.bank.coordinates, self.bank.scale[:, 0], self.keys, self.indices
        keep_best(lower.numpy(), start, *(part.contiguous().numpy() for part in parts))

    def offer(self, rows: Tensor, columns: Tensor) -> None:
        self.offers.append((rows, columns))
        self.waiting += len(rows)

    def settle(self) -> None:
        if not self.waiting:
            return
        rows, columns = (torch.cat(parts) for parts in zip(*self.offers, strict=True))
        self.offers, self.waiting = [], 0
        rows, order = rows.sort(stable=True)
        columns, (n, k) = columns[order], self.keys.shape
        counts = rows.bincount(minlength=n)
        slots = k + torch.arange(len(rows), device=rows.device) - (counts.cumsum(0) - counts)[rows]
        room = (0, int(counts.max()))
        keys = torch.nn.functional.pad(self.keys, room, value=math.inf)
        indices = torch.nn.functional.pad(self.indices, room)
        keys[rows, slots], indices[rows, slots] = self.exact(rows, columns), columns
        keys, order = keys.sort(stable=True)
        self.keys, self.indices = keys[:, :k], indices.gather(1, order[:, :k])
