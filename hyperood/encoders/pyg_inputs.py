"""What a user's network is called with."""

import inspect
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hyperood.data.edges import EDGE_ATTR, WEIGHT
from hyperood.data.graphs import Graphs


def call(module: nn.Module, graphs: Graphs) -> Tensor:
    """Run the network on graphs, of which all have their originals or none does."""
    parameters = inspect.signature(module.forward).parameters
    like = next(module.parameters(), torch.zeros(()))
    looks_up = any(isinstance(part, nn.Embedding) for part in module.modules())
    as_given = len(graphs.originals) and graphs.originals[0] is not None
    batch = _given(graphs) if as_given else _packed(graphs)
    if "x" not in batch or not batch.x.numel():
        batch.x = torch.ones(len(graphs.labels), 1)
    elif not looks_up:
        batch.x = batch.x.to(like.dtype)
    batch = batch.apply(lambda v: v.to(like.device, like.dtype if v.is_floating_point() else None))
    if not parameters.keys() & {"x", "edge_index", "pos"}:
        return module(batch)
    inputs = {name: batch[name] for name in parameters if name in batch}
    # Labels are our own codes, and need not be what a network with an optional edge_attr expects.
    codes = not as_given and EDGE_ATTR in inputs and not inputs[EDGE_ATTR].is_floating_point()
    if codes and parameters[EDGE_ATTR].default is None:
        del inputs[EDGE_ATTR]
    for name, parameter in parameters.items():
        variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if name not in inputs and parameter.default is parameter.empty and not variadic:
            raise ValueError(f"The network takes {name}, which these graphs do not have.")
    return module(**inputs)


def _given(graphs: Graphs) -> Any:
    from torch_geometric.data import Batch, Data

    if len(names := {frozenset(fields) for fields in graphs.originals}) > 1:
        odd = ", ".join(sorted(frozenset.union(*names) - frozenset.intersection(*names)))
        raise ValueError(f"Only some of the graphs have {odd}; give each graph the same fields.")
    return Batch.from_data_list(
        [
            Data(**{name: torch.tensor(array) for name, array in fields.items()}, num_nodes=size)
            for fields, size in zip(graphs.originals, graphs.sizes.tolist(), strict=True)
        ]
    )


def _packed(graphs: Graphs) -> Any:
    from torch_geometric.data import Batch

    x = torch.tensor(graphs.labels)
    if graphs.attributes.shape[1]:
        x = torch.cat([torch.tensor(graphs.attributes), x], 1)
    features = dict(graphs.edge_features)
    weights = features.pop(WEIGHT, None)
    fields = {
        "edge_index": graphs.edge_index,
        "edge_attr": np.hstack(list(features.values())) if features else graphs.edge_labels,
        "batch": graphs.batch,
        "ptr": graphs.node_ptr,
    } | ({} if weights is None else {"edge_weight": weights[:, 0]})
    return Batch(x=x, **{name: torch.tensor(array) for name, array in fields.items()})
