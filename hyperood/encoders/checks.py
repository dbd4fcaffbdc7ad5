"""Tests that an encoder keeps its contract."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch

from hyperood.data import Graphs, pack
from hyperood.encoders.base import GraphEncoder
from hyperood.scoring.views import Views, checked, concat, count, select


def check_encoder(encoder: GraphEncoder, graphs: Any = None) -> None:
    """Fit a copy of `encoder`, and raise a ValueError that names what it does wrong, if anything.

    Its views must hold a valid point for each graph. They must be the same when computed twice, in
    another order, for each graph alone, and after `set_state(get_state())` on an unfitted copy.

    Args:
        encoder: The encoder.
        graphs: Graphs of the kind that it reads; by default, 32 small ones without features.
    """
    graphs = _small_graphs() if graphs is None else pack(graphs, originals=encoder.reads_originals)
    fitted = deepcopy(encoder)
    fitted.fit(graphs)
    views = checked(fitted.transform(graphs))
    if count(views) != len(graphs):
        raise ValueError(f"transform gave {count(views)} points for {len(graphs)} graphs.")
    require_same(views, fitted.transform(graphs), "transform is not deterministic")
    order = np.random.default_rng(0).permutation(len(graphs))
    dependent = "transform depends on the other graphs in the batch"
    require_same(select(views, order), fitted.transform(graphs[order]), dependent)
    alone = concat([checked(fitted.transform(graphs[row])) for row in order[:8]])
    require_same(select(views, order[:8]), alone, dependent)
    restored, incomplete = deepcopy(encoder), "set_state(get_state()) does not restore the encoder"
    restored.set_state(fitted.get_state())
    try:
        require_same(views, restored.transform(graphs), incomplete)
    except AttributeError as error:
        raise ValueError(f"{incomplete}: {error}") from error


def require_same(expected: Views, found: Views, fault: str) -> None:
    """Raise a ValueError with `fault` unless the views agree, apart from rounding."""
    found = checked(found)
    if expected.keys() != found.keys():
        raise ValueError(f"{fault}: it gives the views {list(found)}, not {list(expected)}.")
    for name, view in expected.items():
        first, second = view.dense().cpu().double(), found[name].dense().double()
        slack = 1e-3 * float(first.square().mean().sqrt())
        if first.shape != second.shape or not torch.allclose(first, second, 1e-3, slack):
            raise ValueError(f"{fault}: view {name!r} differs.")


def _small_graphs() -> Graphs:
    import networkx as nx

    return pack([nx.gnp_random_graph(size, 3 / size, seed=size) for size in range(1, 33)])
