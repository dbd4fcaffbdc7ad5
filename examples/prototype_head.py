"""Give a torch classifier a hyperbolic prototype head, and score digits it has never seen."""

import torch
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from torch import nn

from hyperood.losses import prototype_nce
from hyperood.manifolds import PoincareBall, distance, to_manifold
from hyperood.nn import Prototypes

# isort: split
from geoopt.optim import RiemannianAdam  # after hyperood, which silences geoopt's import


class Classifier(nn.Module):
    """Any backbone, with one prototype for each class in place of the last linear layer."""

    def __init__(self, classes: int, dim: int = 16) -> None:
        super().__init__()
        self.backbone = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, dim))
        self.ball = PoincareBall(c=0.5)
        self.prototypes = Prototypes(classes, dim, self.ball)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return to_manifold(self.backbone(images), self.ball, clip=2.3)


def run(steps: int = 300, seed: int = 0) -> tuple[float, float]:
    """Train on digits 0 to 5. Return the test accuracy, and the AUC against digits 6 to 9."""
    torch.manual_seed(seed)
    images, labels = map(torch.as_tensor, load_digits(return_X_y=True))
    images, known = images.float() / 16, labels < 6
    train = known & (torch.rand(len(labels)) < 0.7)

    model = Classifier(classes=6)
    optimizer = RiemannianAdam(model.parameters(), lr=0.01)  # plain Adam for plain parameters
    for _ in range(steps):
        batch = train.float().multinomial(128)
        (centers,), points = model.prototypes.centers, model(images[batch])
        loss = prototype_nce(points, centers, labels[batch], model.ball, temperature=1.0)
        # The softmax is content with points far beyond their prototype. The score is not.
        loss = loss + distance(points, centers[labels[batch]], model.ball)
        optimizer.zero_grad()
        loss.mean().backward()
        optimizer.step()

    with torch.no_grad():
        # The nearest prototype is the class, and the distance to it is the OOD score.
        scores, guesses = model.prototypes(model(images[~train])).min(1)
    accuracy = (guesses == labels[~train])[known[~train]].float().mean()
    return float(accuracy), roc_auc_score(~known[~train], scores)


if __name__ == "__main__":
    accuracy, auc = run()
    print(f"accuracy on known digits {accuracy:.1%}, AUC against new digits {auc:.1%}")
