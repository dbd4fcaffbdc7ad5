"""Train a `PrototypeHead` on fixed vectors, and read its two views."""

import numpy as np
import torch
from geoopt.optim import RiemannianAdam
from numpy.typing import NDArray
from torch import Tensor

from hyperood.encoders.vectors.recipe import Recipe
from hyperood.manifolds import Manifold, to_manifold
from hyperood.nn import PrototypeHead
from hyperood.scoring.lift import in_half_space
from hyperood.scoring.views import View, Views

_DIM = 128
_BATCH = 256
_EPOCHS = 12
_MOST_STEPS = 200
_RATE = 6e-3


def new_head(width: int, classes: int, manifold: Manifold) -> PrototypeHead:
    """Return a head that has learned nothing, and leave torch's global generator alone."""
    dim = min(max(width, 2), _DIM)
    return PrototypeHead(width, classes, dim, manifold, generator=torch.Generator())


def fit_head(x: Tensor, classes: NDArray[np.int64], recipe: Recipe) -> PrototypeHead:
    """Return the head of (n, d) vectors, whose (n,) classes are numbered from 0."""
    x, labels = x.float(), torch.from_numpy(classes)
    # Adam's steps have a fixed size, so the inputs must have one too.
    mean = x.mean(0)
    size = (x - mean).norm(dim=1).mean().clamp_min(1e-12)
    x = (x - mean) / size
    head = new_head(x.shape[1], int(classes.max()) + 1, recipe.manifold)
    head.initialize(x, labels)
    if recipe.train:
        _train(head, x, labels, recipe.seed)
    head.requires_grad_(False)
    head.weight.div_(size)
    head.bias.sub_(head.weight @ mean)
    return head


@torch.enable_grad()
def _train(head: PrototypeHead, x: Tensor, labels: Tensor, seed: int) -> None:
    steps = min(-(-_EPOCHS * len(x) // _BATCH), _MOST_STEPS)
    optimizer = RiemannianAdam([head.weight, *head.prototypes.parameters()], _RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    generator = torch.Generator().manual_seed(seed)
    for rows in torch.randint(len(x), (steps, _BATCH), generator=generator):
        head.zero_grad()
        head.loss(x[rows], labels[rows], pull=0).mean().backward()
        optimizer.step()
        schedule.step()


def head_views(head: PrototypeHead, x: Tensor, share: float) -> Views:
    """Return the views of (n, d) float64 vectors: by neighbours, and by the prototypes."""
    z = torch.addmm(head.bias.double(), x, head.weight.double().T)
    manifold, points = head.manifold, to_manifold(z.float(), head.manifold, head.clip)
    centers = head.prototypes.centers[0].data
    return {
        "head": View(in_half_space(2 * z, manifold), manifold, share / 2, {"neighbors": 1}),
        "classes": View(points, manifold, share / 2, {"ambiguity": 1}, centers),
    }
