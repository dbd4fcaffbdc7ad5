"""A classifier head of prototypes, which also says how unfamiliar an input is."""

import torch
from torch import Tensor, nn

from hyperood.losses import prototype_nce
from hyperood.manifolds import Manifold, PoincareBall, to_manifold
from hyperood.manifolds.distances import ambiguity
from hyperood.nn.prototypes import Prototypes


class PrototypeHead(nn.Module):
    """A linear map onto a manifold, with one prototype there for each class.

    It takes the place of a network's last linear layer. The prototypes are a `ManifoldParameter`,
    so train it with `geoopt.optim.RiemannianAdam`.

    Args:
        in_features: The width of the input.
        classes: The number of classes, 2 or more.
        dim: The dimension of the manifold.
        manifold: Any geoopt manifold whose points are vectors. None is `PoincareBall(c=1.0)`.
        temperature: Logits are −distance / temperature.
        clip: The largest norm that is kept before the exponential map, or None.
        generator: The source of the first weights, or None for torch's global one.

    Example:
        >>> head, features = PrototypeHead(32, classes=4, dim=8), torch.randn(6, 32)
        >>> head.loss(features, torch.tensor([0, 1, 2, 3, 0, 1])).mean().backward()
        >>> head(features).shape, head.ood_score(features).shape
        (torch.Size([6, 4]), torch.Size([6]))
    """

    def __init__(
        self,
        in_features: int,
        classes: int,
        dim: int = 128,
        manifold: Manifold | None = None,
        *,
        temperature: float = 0.15,
        clip: float | None = 2.3,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()
        if classes < 2 or in_features < 1 or not temperature > 0:
            raise ValueError("a head needs 2 classes, 1 input feature and a positive temperature")
        self.manifold = PoincareBall(c=1.0) if manifold is None else manifold
        self.temperature, self.clip = temperature, clip
        self.prototypes = Prototypes(classes, dim, self.manifold, generator=generator)
        weight = torch.randn(dim, in_features, generator=generator)
        self.weight = nn.Parameter(weight / (2 * (in_features * dim) ** 0.5))
        self.bias = nn.Parameter(torch.zeros(dim))

    def project(self, x: Tensor) -> Tensor:
        """The vectors, (n, dim), that `embed` lifts, of inputs x, (n, in_features)."""
        return nn.functional.linear(x, self.weight, self.bias)

    def embed(self, x: Tensor) -> Tensor:
        """The points of inputs, (n, in_features), on the manifold."""
        return to_manifold(self.project(x), self.manifold, self.clip)

    def forward(self, x: Tensor) -> Tensor:
        """The logits, (n, classes), of inputs x, (n, in_features): −distance / temperature."""
        return self.prototypes(self.embed(x)) / -self.temperature

    def loss(self, x: Tensor, targets: Tensor, pull: float = 1.0) -> Tensor:
        """`prototype_nce`, plus `pull` times the distance to the row's own prototype, (n,).

        Args:
            x: Inputs, (n, in_features).
            targets: Classes, (n,), with −100 to ignore a row, or probabilities, (n, classes).
            pull: The distance's weight. The softmax alone is content with points far beyond their
                prototype, and `ood_score` is not.
        """
        points, centers = self.embed(x), self.prototypes.centers[0]
        losses = prototype_nce(points, centers, targets, self.manifold, self.temperature)
        if not pull:
            return losses
        distances, targets = self.prototypes(points), torch.as_tensor(targets, device=x.device)
        if targets.is_floating_point():
            return losses + pull * (targets * distances).sum(1)
        return losses - pull * nn.functional.nll_loss(distances, targets.long(), reduction="none")

    def ood_score(self, x: Tensor) -> Tensor:
        """The distance to the nearest prototype over the mean of the ten nearest, (n,).

        It runs from 0, on a prototype, to 1 for an input that no class explains better than others.
        """
        return ambiguity(self.prototypes(self.embed(x)))

    @torch.no_grad()
    def initialize(self, x: Tensor, labels: Tensor) -> None:
        """Start from data: map onto its principal axes, with prototypes along the class means.

        Args:
            x: Inputs, (n, in_features).
            labels: Their classes, (n,), among which every class occurs.
        """
        (dim, width), classes = self.weight.shape, len(self.prototypes.centers[0])
        labels = torch.as_tensor(labels, device=x.device).long()
        if x.shape != (len(labels), width) or labels.unique().tolist() != list(range(classes)):
            raise ValueError(
                f"expected rows of width {width}, and labels that cover 0 to {classes - 1}"
            )
        mean = x.mean(0)
        x = x - mean
        axes = _principal_axes(x, dim)
        z = x @ axes.T
        scale = 0.7 / z.norm(dim=1).mean().clamp_min(1e-30)
        self.weight.copy_(scale * axes)
        self.bias.copy_(-scale * axes @ mean)
        means = z.new_zeros(classes, dim).index_add_(0, labels, z) / labels.bincount()[:, None]
        # A mean is shorter than its members, and training would spend its steps stretching it.
        self.prototypes.assign([to_manifold(1.5 * scale * means, self.manifold, self.clip)])


def _principal_axes(x: Tensor, count: int) -> Tensor:
    """The leading axes of centred rows, (count, d). Those beyond the rows' own number are zero."""
    if len(x) < x.shape[1]:
        axes = torch.linalg.svd(x, full_matrices=False).Vh[:count]
    else:
        axes = torch.linalg.eigh((x.T @ x).double()).eigenvectors.T.flip(0)[:count].to(x)
    return nn.functional.pad(axes, (0, 0, 0, count - len(axes)))
