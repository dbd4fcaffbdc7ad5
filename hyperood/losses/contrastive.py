"""InfoNCE with negative geodesic distance as the similarity. Equations are HGOOD-D's."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from hyperood.manifolds import Manifold, cdist, distance
from hyperood.manifolds.catalog import readable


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

    Example:
        >>> from hyperood.manifolds import Euclidean
        >>> x = torch.tensor([[0.0], [1.0]])
        >>> info_nce(x, x, Euclidean(), temperature=1)  # log(1 + exp(-1))
        tensor([0.3133, 0.3133])
    """
    _require_pairs(x, y)
    if negatives is None:
        return -_logits(cdist(x, y, manifold), temperature).log_softmax(1).diagonal()
    distances = torch.cat([distance(x, y, manifold)[:, None], cdist(x, negatives, manifold)], 1)
    return -_logits(distances, temperature).log_softmax(1)[:, 0]


def prototype_nce(
    x: Tensor,
    prototypes: Tensor,
    targets: Tensor,
    manifold: Manifold,
    temperature: float = 0.2,
    *,
    ignore_index: int = -100,
) -> Tensor:
    """−log softmax(−d / τ) of each point's own prototype among all of them (Eq. 19).

    Args:
        x: Points, (n, d).
        prototypes: Points, (k, d).
        targets: The prototype of each point, (n,), or the probability of each, (n, k), as
            mixup and label smoothing give.
        manifold: Any geoopt manifold.
        temperature: τ.
        ignore_index: A row with this target has a loss of 0, and no gradient.

    Returns:
        The loss of each row, (n,).
    """
    logits = _logits(cdist(x, prototypes, manifold), temperature)
    targets, count = torch.as_tensor(targets, device=x.device), len(prototypes)
    if targets.is_floating_point():
        targets, shape = targets.to(logits.dtype), logits.shape
        valid = targets.isfinite() & (targets >= 0)
    else:
        targets, shape = targets.long(), logits.shape[:1]
        valid = ((targets >= 0) & (targets < count)) | (targets == ignore_index)
    if targets.shape != shape or (readable(targets) and not valid.all()):
        raise ValueError(
            f"for each row of x, targets must hold one integer from 0 to {count - 1}, "
            f"{ignore_index} to ignore the row, or {count} probabilities"
        )
    if targets.is_floating_point():
        return cross_entropy(logits, targets, reduction="none")
    return cross_entropy(logits, targets, ignore_index=ignore_index, reduction="none")


def supervised_contrastive(
    x: Tensor,
    labels: Tensor,
    manifold: Manifold,
    temperature: float = 0.2,
    *,
    ignore_index: int = -100,
) -> Tensor:
    """The supervised contrastive loss (Khosla et al. 2020), with −d in place of the cosine.

    A row's loss is the mean, over the other rows of its class, of −log softmax(−d / τ) among all
    other rows. For several views of a batch, concatenate them and repeat the labels.

    Args:
        x: Points, (n, d).
        labels: The class of each point, as any integer, (n,).
        manifold: Any geoopt manifold.
        temperature: τ.
        ignore_index: A row with this label is neither an anchor, a positive nor a negative.

    Returns:
        The loss of each row, (n,). It is 0 for a row that is ignored or alone in its class.
    """
    logits = _logits(cdist(x, x, manifold), temperature)
    labels = torch.as_tensor(labels, device=x.device)
    if labels.shape != (len(x),) or labels.is_floating_point():
        raise ValueError(f"labels must hold one integer for each of the {len(x)} rows of x")
    labels = labels.long()
    others = (labels != ignore_index) & ~torch.eye(len(x), dtype=torch.bool, device=x.device)
    positives = others & (labels[:, None] == labels)
    # Not −inf: a row with no other would then have a gradient of NaN.
    shares = logits.where(others, torch.finfo(logits.dtype).min / 2).log_softmax(1)
    return -shares.where(positives, 0).sum(1) / positives.sum(1).clamp_min(1)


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
    if distances.ndim != 2:
        raise ValueError("a loss takes one row for each point; flatten the leading axes")
    if not isinstance(temperature, Tensor) and not temperature > 0:
        raise ValueError(f"temperature must be positive, not {temperature}")
    return distances / -temperature


def _require_pairs(x: Tensor, y: Tensor) -> None:
    if x.shape != y.shape:
        raise ValueError(
            f"two views need the same rows and width, but are {tuple(x.shape)} and {tuple(y.shape)}"
        )
