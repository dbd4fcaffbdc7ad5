"""InfoNCE with negative geodesic distance as the similarity. Equations are HGOOD-D's."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from hyperood.manifolds import Manifold, cdist, distance


def info_nce(
    x: Tensor,
    y: Tensor,
    manifold: Manifold,
    temperature: float = 0.2,
    negatives: Tensor | None = None,
) -> Tensor:
    """−log softmax(−d / τ) of each pair (x[i], y[i]) among its negatives (Eq. 10).

    Args:
        x: Anchors, (n, d).
        y: Their positives, (n, d).
        manifold: Any geoopt manifold.
        temperature: τ.
        negatives: Points, (m, d), that replace the other rows of y as negatives. A row's loss
            then does not depend on the rest of the batch.

    Returns:
        The loss of each row, (n,).
    """
    _require_pairs(x, y)
    if negatives is None:
        return -_logits(cdist(x, y, manifold), temperature).log_softmax(1).diagonal()
    distances = torch.cat([distance(x, y, manifold)[:, None], cdist(x, negatives, manifold)], 1)
    return -_logits(distances, temperature).log_softmax(1)[:, 0]


def prototype_nce(
    x: Tensor, prototypes: Tensor, targets: Tensor, manifold: Manifold, temperature: float = 0.2
) -> Tensor:
    """−log softmax(−d / τ) of each point's own prototype among all of them (Eq. 19).

    Args:
        x: Points, (n, d).
        prototypes: Points, (k, d).
        targets: The prototype of each point, (n,).
        manifold: Any geoopt manifold.
        temperature: τ.

    Returns:
        The loss of each row, (n,).
    """
    targets, count = torch.as_tensor(targets, device=x.device), len(prototypes)
    outside = targets.is_cpu and ((targets < 0) | (targets >= count)).any()
    if targets.shape != (len(x),) or targets.is_floating_point() or outside:
        raise ValueError(f"targets must hold one integer from 0 to {count - 1} for each row of x")
    logits = _logits(cdist(x, prototypes, manifold), temperature)
    return cross_entropy(logits, targets.long(), reduction="none")


def hierarchical_loss(
    x: Tensor,
    y: Tensor,
    levels_x: Sequence[Tensor],
    levels_y: Sequence[Tensor],
    manifold: Manifold,
    temperature: float = 0.2,
) -> Tensor:
    """Each view predicts the other's nearest prototype, at every level (Eq. 19 and 20).

    The loss is (1/M) Σₘ (1/m) (Lₘ(x → y) + Lₘ(y → x)) over the levels m = 1 … M.

    Args:
        x: The first view, (n, d).
        y: The second view, (n, d).
        levels_x: The first view's prototypes, (kₘ, d) for each level, finest first.
        levels_y: The second view's, with the same sizes. For one hierarchy, pass it twice.
        manifold: Any geoopt manifold.
        temperature: τ.

    Returns:
        The loss of each row, (n,).
    """
    _require_pairs(x, y)
    sizes = [len(level) for level in levels_x]
    if not sizes or sizes != [len(level) for level in levels_y]:
        raise ValueError("both hierarchies need the same sizes, with at least one level")
    distances = cdist(torch.cat([x, y]), torch.cat([*levels_x, *levels_y]), manifold)
    # (view, row, hierarchy, prototype): a view's own hierarchy lies on the diagonal.
    logits = _logits(distances, temperature).view(2, len(x), 2, sum(sizes))
    own = logits.detach().diagonal(dim1=0, dim2=2).split(sizes, 1)
    crossed = logits.flip(0).diagonal(dim1=0, dim2=2).split(sizes, 1)
    losses = [
        cross_entropy(guess, answer.argmax(1), reduction="none") / (level * len(sizes))
        for level, (guess, answer) in enumerate(zip(crossed, own, strict=True), 1)
    ]
    return torch.cat(losses, 1).sum(1)


def bottleneck_loss(
    part: Tensor, other: Tensor, whole: Tensor, manifold: Manifold, temperature: float = 0.2
) -> tuple[Tensor, Tensor]:
    """The two terms of the information bottleneck (Eq. 9), which is `instance + β * excess`.

    They come apart because Eq. 22 weights the first alone.

    Args:
        part: The first view after the bottleneck, (n, d).
        other: The second view, (n, d).
        whole: The first view before the bottleneck, (n, d).
        manifold: Any geoopt manifold.
        temperature: τ.

    Returns:
        `instance`, which is −I(part; other), and `excess`, which is I(whole; part) −
        I(whole; other). Both are (n,), and I is minus `info_nce`.
    """
    _require_pairs(part, other)
    _require_pairs(whole, other)
    logits = _logits(cdist(torch.cat([part, whole]), other, manifold), temperature)
    n = len(other)
    instance, shared = -logits.log_softmax(1).view(2, n, n).diagonal(dim1=1, dim2=2)
    return instance, shared - info_nce(whole, part, manifold, temperature)


def _logits(distances: Tensor, temperature: float) -> Tensor:
    if not isinstance(temperature, Tensor) and not temperature > 0:
        raise ValueError(f"temperature must be positive, not {temperature}")
    return distances / -temperature


def _require_pairs(x: Tensor, y: Tensor) -> None:
    if x.shape != y.shape:
        raise ValueError(
            f"two views need the same rows and width, but are {tuple(x.shape)} and {tuple(y.shape)}"
        )
