"""Bi-level training: the backbone on the training loss, the predictor on the validation loss."""

from copy import deepcopy

import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn.functional import cross_entropy

from hyperood.nodes.inputs import NetworkInput
from hyperood.nodes.labels import Labels
from hyperood.nodes.mixing import MixingNetwork

# The predictor takes a step, and the validation loss is checked, once in this many epochs.
_ROUND = 4
# The size of the one gradient step that stands for the inner problem's solution.
_LOOKAHEAD = 0.1
_PREDICTOR_RATE = 0.01
# GCNII's two weight decays: on the maps in its layers, and on its first and last layer.
_MAP_DECAY, _END_DECAY = 0.01, 1e-3


def outer_loss(
    network: MixingNetwork,
    inputs: NetworkInput,
    labels: Labels,
    generator: torch.Generator | None = None,
) -> Tensor:
    """Return `L_val(θ − η ∇θ L_train(θ, φ), φ)`, differentiable in φ through that step too."""
    train, validation, targets = _tensors(labels, inputs)
    posterior = network.posterior(inputs, rescale=True)
    weights, theta = network.weights(inputs, posterior), dict(network.backbone.named_parameters())
    inner = network.loss(
        inputs, network.backbone(inputs, weights, generator), posterior, train, targets
    )
    slopes = torch.autograd.grad(
        inner, [*theta.values()], create_graph=True, materialize_grads=True
    )
    ahead = {name: theta[name] - _LOOKAHEAD * s for name, s in zip(theta, slopes, strict=True)}
    logits = functional_call(network.backbone, ahead, (inputs, weights))
    return network.loss(inputs, logits, posterior, validation, targets)


@torch.enable_grad()
def train_network(
    network: MixingNetwork,
    inputs: NetworkInput,
    labels: Labels,
    *,
    epochs: int = 100,
    learning_rate: float = 0.02,
    bilevel: bool = True,
    seed: int = 0,
) -> dict[str, list[float]]:
    """Train in place, and keep the weights with the lowest validation loss.

    Args:
        network: The model, on the device of `inputs`.
        inputs: The graph.
        labels: The calibration nodes among them are not read.
        epochs: The number of steps on the backbone. The first fifth leave the predictor alone.
        learning_rate: Adam's, for the backbone.
        bilevel: False trains the predictor on the training loss too.
        seed: Decides the dropout.

    Returns:
        The `epoch` of each check, and the `train` and `validation` cross-entropy there.
    """
    backbone, (train, validation, targets) = network.backbone, _tensors(labels, inputs)
    phi = [] if network.predictor is None else list(network.predictor.parameters())
    ends = [*backbone.first.parameters(), *backbone.last.parameters()]
    groups = [
        {"params": [backbone.maps], "weight_decay": _MAP_DECAY},
        {"params": ends, "weight_decay": _END_DECAY},
        {"params": phi, "lr": _PREDICTOR_RATE},
    ]
    optimizer = torch.optim.Adam(groups, learning_rate)
    generator = torch.Generator(targets.device).manual_seed(seed)

    def training_loss(posterior: Tensor | None) -> Tensor:
        logits = backbone(inputs, network.weights(inputs, posterior), generator)
        return network.loss(inputs, logits, posterior, train, targets)

    def descend(loss: Tensor, parameters: list[torch.nn.Parameter]) -> None:
        optimizer.zero_grad()  # Adam skips the other parameters, which then have no gradient
        loss.backward(inputs=parameters)
        optimizer.step()

    history: dict[str, list[float]] = {"epoch": [], "train": [], "validation": []}
    posterior, lowest, best = None, torch.inf, deepcopy(network.state_dict())
    for epoch in range(1, epochs + 1):
        descend(training_loss(posterior), list(backbone.parameters()))
        if (epochs - epoch) % _ROUND:
            continue
        warm = epoch > epochs // 5
        if phi and warm and bilevel:
            descend(outer_loss(network, inputs, labels, generator), phi)
        elif phi and warm:
            descend(training_loss(network.posterior(inputs, rescale=True)), phi)
        with torch.no_grad():
            logits, posterior = network(inputs)
            loss = network.loss(inputs, logits, posterior, validation, targets).item()
        history["epoch"].append(epoch)
        for name, nodes in (("train", train), ("validation", validation)):
            history[name].append(cross_entropy(logits[nodes], targets[nodes]).item())
        if warm and loss < lowest:
            lowest, best = loss, deepcopy(network.state_dict())
    network.load_state_dict(best)
    return history


def _tensors(labels: Labels, inputs: NetworkInput) -> list[Tensor]:
    """Return the training nodes, the validation nodes (failing those, the same) and the targets."""
    validation = labels.validation if len(labels.validation) else labels.train
    parts = (labels.train, validation, labels.targets)
    return [torch.from_numpy(part).to(inputs.weights.device) for part in parts]
