"""Give a torch classifier a hyperbolic prototype head, and score digits it has never seen."""

import torch
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from torch import nn

from hyperood.manifolds import PoincareBall
from hyperood.nn import PrototypeHead

# isort: split
from geoopt.optim import RiemannianAdam  # after hyperood, which silences geoopt's import


def run(steps: int = 300, seed: int = 0) -> tuple[float, float]:
    """Train on digits 0 to 5. Return the test accuracy, and the AUC against digits 6 to 9."""
    torch.manual_seed(seed)
    images, labels = map(torch.as_tensor, load_digits(return_X_y=True))
    images, known = images.float() / 16, labels < 6
    train = known & (torch.rand(len(labels)) < 0.7)

    backbone = nn.Sequential(nn.Linear(64, 128), nn.ReLU())  # any network
    head = PrototypeHead(128, classes=6, dim=16, manifold=PoincareBall(0.5), temperature=1.0)
    optimizer = RiemannianAdam([*backbone.parameters(), *head.parameters()], lr=0.01)
    for _ in range(steps):
        batch = train.float().multinomial(128)
        optimizer.zero_grad()
        head.loss(backbone(images[batch]), labels[batch]).mean().backward()
        optimizer.step()

    with torch.no_grad():
        features = backbone(images[~train])
        guesses, scores = head(features).argmax(1), head.ood_score(features)
    accuracy = (guesses == labels[~train])[known[~train]].float().mean()
    return float(accuracy), roc_auc_score(~known[~train], scores)


if __name__ == "__main__":
    accuracy, auc = run()
    print(f"accuracy on known digits {accuracy:.1%}, AUC against new digits {auc:.1%}")
