"""The training loop: batches of bounded cost and, on a GPU, each step as one CUDA graph."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.adam import adam

from hyperood.data.graphs import Graphs
from hyperood.encoders.hgood.batches import PADDING_DEGREE, Batch

# Batches of large or dense graphs shrink to this cost, but keep enough negatives.
_BATCH_COST = 8192
_FEWEST_GRAPHS = 8
# A CUDA graph can be recorded once the libraries have allocated their state.
_EAGER_STEPS = 2

Progress = Callable[[int, int], object]


@dataclass(frozen=True)
class Schedule:
    """Which graphs each step sees. All batches have one size, and an epoch covers every graph."""

    sizes: NDArray[np.int64]
    edges: NDArray[np.int64]
    batches: int
    steps: int
    seed: int

    @classmethod
    def plan(
        cls, graphs: Graphs, batch_size: int, epochs: int, max_steps: int | None, seed: int
    ) -> "Schedule":
        """Plan `epochs` passes over the graphs, or `max_steps` steps if that is less."""
        affordable = max(_FEWEST_GRAPHS, int(_BATCH_COST / graphs.costs.mean()))
        batches = math.ceil(len(graphs) / min(batch_size, affordable))
        steps = epochs * batches if max_steps is None else min(max_steps, epochs * batches)
        return cls(graphs.sizes, graphs.edge_counts, batches, steps, seed)

    def epochs(self) -> Iterator[NDArray[np.int64]]:
        """Yield each epoch's (steps, batch size) rows; the same ones at every call."""
        rng, count = np.random.default_rng(self.seed), len(self.sizes)
        shape = self.batches, math.ceil(count / self.batches)
        for done in range(0, self.steps, self.batches):
            yield np.resize(rng.permutation(count), shape)[: self.steps - done]

    def totals(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return (steps, 2) the nodes and the edges of each batch."""
        return np.stack([self.sizes[rows].sum(1), self.edges[rows].sum(1)], 1)

    def capacity(self) -> tuple[int, int]:
        """Return the nodes and the edges to which every batch can be padded."""
        nodes, edges = np.concatenate([self.totals(rows) for rows in self.epochs()]).T
        spare_nodes = 1 + (edges.max() - edges) // PADDING_DEGREE
        return int((nodes + spare_nodes).max()), int(edges.max())


def train(
    loss: Callable[[Batch, Tensor], Tensor],
    parameters: Iterable[Tensor],
    data: Batch,
    schedule: Schedule,
    *,
    learning_rate: float,
    before_epoch: Callable[[], object],
    progress: Progress | None = None,
) -> None:
    """Minimise a loss with Adam, at a rate that falls along a half cosine.

    Args:
        loss: Takes a batch and (E,) uniform noise. On a GPU it is recorded once and replayed, so
            it must not wait for the device, and must change its state only in place.
        parameters: What to learn.
        data: All training graphs, on the device.
        schedule: The batches.
        learning_rate: The rate at the first step.
        before_epoch: Called before each epoch.
        progress: Called with the steps done and the steps in all.
    """
    device = data.rows.device
    generator = torch.Generator(device).manual_seed(schedule.seed)
    rate = data.features.new_tensor(learning_rate)
    optimizer = _Adam(list(parameters), rate)
    capacity = schedule.capacity() if device.type == "cuda" else None
    data = data.padded(capacity[0]) if capacity else data

    def descend(rows: Tensor, noise: Tensor, nodes: int) -> None:
        optimizer.descend(loss(data.take(rows, nodes, len(noise)), noise))

    step, done = _Replay(descend, device) if capacity else descend, 0
    for epoch in schedule.epochs():
        before_epoch()
        batches = torch.tensor(epoch, device=device)
        for rows, totals in zip(batches, schedule.totals(epoch), strict=True):
            nodes, edges = capacity or totals.tolist()
            rate.fill_(learning_rate * (1 + math.cos(math.pi * done / schedule.steps)) / 2)
            step(rows, rate.new_empty(edges).uniform_(generator=generator), nodes)
            done += 1
            if progress:
                progress(done, schedule.steps)


class _Adam:
    """Torch's fused Adam. Its `Optimizer` class would add a second of imports to each fit."""

    def __init__(self, parameters: list[Tensor], rate: Tensor) -> None:
        self.parameters, self.rate = parameters, rate
        self.means, self.squares = ([torch.zeros_like(p) for p in parameters] for _ in range(2))
        self.steps = [torch.zeros_like(rate) for _ in parameters]

    def descend(self, loss: Tensor) -> None:
        """Take one step down `loss`."""
        grads = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        with torch.no_grad():
            adam(
                self.parameters,
                [grad.contiguous() for grad in grads],
                self.means,
                self.squares,
                [],
                self.steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self.rate,
                weight_decay=0,
                eps=1e-8,
                maximize=False,
            )


class _Replay:
    """Runs a step of fixed shapes as a CUDA graph, since launches cost more than its kernels."""

    def __init__(self, step: Callable[[Tensor, Tensor, int], None], device: torch.device) -> None:
        self.step, self.calls = step, 0
        self.graph, self.stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(device)

    def __call__(self, rows: Tensor, noise: Tensor, nodes: int) -> None:
        caller = torch.cuda.current_stream(rows.device)
        self.stream.wait_stream(caller)
        with torch.cuda.stream(self.stream):
            if self.calls < _EAGER_STEPS:
                self.step(rows, noise, nodes)
            else:
                if self.calls == _EAGER_STEPS:
                    self.rows, self.noise = rows.clone(), noise.clone()
                    with torch.cuda.graph(self.graph, stream=self.stream):
                        self.step(self.rows, self.noise, nodes)
                self.rows.copy_(rows)
                self.noise.copy_(noise)
                self.graph.replay()
        caller.wait_stream(self.stream)
        self.calls += 1
