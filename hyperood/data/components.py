"""The connected components of graphs, such as the parts of a mixture."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hyperood.data.assembly import RawGraphs, assemble
from hyperood.data.graphs import Graphs, offsets
from hyperood.jit import kernel


def component_counts(graphs: Graphs) -> NDArray[np.int64]:
    """Return (G,) how many components each graph has."""
    first_nodes = _roots(graphs.edge_ptr, graphs.neighbors) == np.arange(len(graphs.labels))
    return np.diff(offsets(first_nodes)[graphs.node_ptr])


def components(graphs: Graphs) -> Graphs:
    """Return each component as a graph of its own, in the order of the graphs."""
    roots = _roots(graphs.edge_ptr, graphs.neighbors)
    _, parts, sizes = np.unique(roots, return_inverse=True, return_counts=True)
    nodes = np.argsort(parts, kind="stable")
    places = np.argsort(nodes) - offsets(sizes)[parts]
    ends = graphs.edge_index.T
    edges = np.argsort(parts[ends[:, 0]], kind="stable")
    raw = RawGraphs(
        sizes,
        np.bincount(parts[ends[:, 0]], minlength=len(sizes)),
        places[ends[edges]],
        graphs.edge_labels[edges],
        graphs.labels[nodes],
        graphs.attributes[nodes],
    )
    smiles = graphs.smiles.repeat(component_counts(graphs))
    return assemble(raw, graphs.source_nodes[nodes]).changed(smiles=smiles, form=graphs.form)


def highest_of_parts(graphs: Graphs, score: Callable[[Graphs], NDArray]) -> NDArray[np.float64]:
    """Return (G,) the highest `score` of each graph's components, or 0 if it has only one."""
    counts, highest = component_counts(graphs), np.zeros(len(graphs))
    if len(rows := np.flatnonzero(counts > 1)):
        np.maximum.at(highest, rows.repeat(counts[rows]), score(components(graphs[rows])))
    return highest


@kernel(nogil=True)
def _roots(edge_ptr: NDArray, neighbors: NDArray) -> NDArray:
    """Return (N,) the first node of each node's component."""
    roots, stack = np.full(len(edge_ptr) - 1, -1), np.empty(len(edge_ptr), np.int64)
    for root in range(len(roots)):
        if roots[root] < 0:
            roots[root], stack[0], height = root, root, 1
            while height:
                height -= 1
                node = stack[height]
                for other in neighbors[edge_ptr[node] : edge_ptr[node + 1]]:
                    if roots[other] < 0:
                        roots[other], stack[height] = root, other
                        height += 1
    return roots
