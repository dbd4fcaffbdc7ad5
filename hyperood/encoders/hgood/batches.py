"""Packed graphs on a device, and batches of bounded size cut from them there."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from hyperood.data.graphs import Graphs
from hyperood.encoders.features import NodeFeatures
from hyperood.nn.propagation import Adjacency, pool

# The self-loops on each node of the padding graph.
PADDING_DEGREE = 32


@dataclass(frozen=True, eq=False)
class Batch:
    """G graphs with N nodes, as tensors. If `real` is given, a padding graph follows them.

    Attributes:
        features: (N, F) the first view of each node: its labels and attributes.
        structure: (N, 32) the second view: return probabilities and degree.
        adjacency: All edges.
        node_ptr: The boundaries of each graph's nodes.
        groups: (N,) the graph of each node.
        rows: (G,) each graph's position in the batch that this one was cut from.
        real: (N,) 1 for nodes and 0 for padding, or None without padding.
    """

    features: Tensor
    structure: Tensor
    adjacency: Adjacency
    node_ptr: Tensor
    groups: Tensor
    rows: Tensor
    real: Tensor | None = None

    @classmethod
    def of(cls, graphs: Graphs, features: NodeFeatures, device: torch.device | str) -> "Batch":
        """Move `graphs` to `device`."""
        arrays = features.transform(graphs), graphs.structure, graphs.edge_ptr, graphs.neighbors
        x, structure, edge_ptr, neighbors, node_ptr, groups, rows = (
            torch.as_tensor(np.require(array, requirements=["C", "W"]), device=device)
            for array in (*arrays, graphs.node_ptr, graphs.batch, np.arange(len(graphs)))
        )
        return cls(x, structure, Adjacency(edge_ptr, neighbors), node_ptr, groups, rows)

    def pool(self, states: Tensor) -> Tensor:
        """Sum (N, d) node states over each graph, into (G, d)."""
        sums = pool(states, self.node_ptr, self.groups)
        return sums if self.real is None else sums[:-1]

    def edge_mean(self, values: Tensor) -> Tensor:
        """Average (E,) values over the edges, without padding; 0 if there are none."""
        if self.real is None:
            return values.sum() / max(len(values), 1)
        real = self.real[self.adjacency.rows]
        return values @ real / real.sum().clamp(min=1)

    def padded(self, nodes: int) -> "Batch":
        """Append a padding graph of `nodes` nodes, with which `take` fills batches to one shape."""
        new = torch.arange(nodes, device=self.rows.device)
        edge_ptr, neighbors = self.adjacency.edge_ptr, self.adjacency.neighbors
        adjacency = Adjacency(
            torch.cat([edge_ptr, len(neighbors) + PADDING_DEGREE * (new + 1)]),
            torch.cat([neighbors, len(self.groups) + new.repeat_interleave(PADDING_DEGREE)]),
        )
        return Batch(
            pad(self.features, (0, 0, 0, nodes)),
            pad(self.structure, (0, 0, 0, nodes)),
            adjacency,
            pad(self.node_ptr, (0, 1), value=len(self.groups) + nodes),
            pad(self.groups, (0, nodes), value=len(self.rows)),
            self.rows,
            pad(self.features.new_ones(len(self.groups)), (0, nodes)),
        )

    def take(self, rows: Tensor, nodes: int, edges: int) -> "Batch":
        """Cut out the graphs at `rows`, without waiting for the device.

        `nodes` and `edges` are the totals of the result: exactly those of the graphs or, if there
        is a padding graph, enough for them and for `PADDING_DEGREE` spare edges a spare node.
        """
        chosen = rows if self.real is None else pad(rows, (0, 1), value=len(self.rows))
        whole = self.adjacency
        first, last = self.node_ptr[chosen], self.node_ptr[chosen + 1]
        node, node_ptr, groups, node_shift = _gather(first, last, nodes)
        edge, _, edge_groups, edge_shift = _gather(
            whole.edge_ptr[first], whole.edge_ptr[last], edges
        )
        edge_ptr = whole.edge_ptr.index_select(0, node) + edge_shift.index_select(0, groups)
        node_shift, edge_shift = (s.index_select(0, edge_groups) for s in (node_shift, edge_shift))
        adjacency = Adjacency(
            pad(edge_ptr.clamp(max=edges), (0, 1), value=edges),
            whole.neighbors.index_select(0, edge) + node_shift,
        )
        # Cutting these is faster than working them out again.
        vars(adjacency)["rows"] = whole.rows.index_select(0, edge) + node_shift
        vars(adjacency)["reverse"] = whole.reverse.index_select(0, edge) + edge_shift
        x, structure = self.features.index_select(0, node), self.structure.index_select(0, node)
        real = None if self.real is None else self.real[node]
        return Batch(x, structure, adjacency, node_ptr, groups, rows, real)


def _gather(first: Tensor, last: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Join ranges, up to `count` members: the members, boundaries, owners and each range's move."""
    ptr = pad((last - first).cumsum(0).clamp(max=count), (1, 0))
    owners, shift = torch.repeat_interleave(ptr.diff(), output_size=count), ptr[:-1] - first
    members = torch.arange(count, device=first.device) - shift.index_select(0, owners)
    return members, ptr, owners, shift
