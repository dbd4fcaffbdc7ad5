"""Let the labelled nodes say how the edges should be used."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hyperood.nodes.experts import Expert, Mix, Panel
from hyperood.nodes.reach import (
    NEIGHBORHOOD,
    NEIGHBORS,
    OWN,
    REGION,
    SOURCES,
    TARGETS,
    TWO_STEPS,
    WIDE_REGION,
    Reach,
)

VIEWS = {
    "own": OWN,
    "neighborhood": NEIGHBORHOOD,
    "neighbors": NEIGHBORS,
    "sources": SOURCES,
    "targets": TARGETS,
}
# Each kind of use: what `info` says of it, and how far the scores are diffused.
KINDS = {
    "diffuse": ("features and scores diffused", REGION),
    "light": ("scores diffused a little", NEIGHBORHOOD),
    "apart": ("neighbours' features kept apart from a node's own", OWN),
    "ignore": ("not used", OWN),
}

_ALONE = Expert(OWN, OWN)
# A node's neighbours vote for the classes that they seem to have. It helps only if they are alike.
_VOTE = Expert(OWN, NEIGHBORS)
# The same, with each neighbour judged by its own neighbours, which helps where features are weak.
_FAR_VOTE = Expert(NEIGHBORS, TWO_STEPS)
_DIFFUSED = [Expert(OWN, REGION), Expert(WIDE_REGION, WIDE_REGION)]
_APART = [Expert(NEIGHBORS, NEIGHBORS), Expert(TWO_STEPS, TWO_STEPS)]
_DIRECTED = [Expert(SOURCES, SOURCES), Expert(TARGETS, TARGETS)]
# Those that classify where the kind is settled without comparing classes.
_EXPERTS = {
    "diffuse": _DIFFUSED,
    "light": [_ALONE, *_DIFFUSED],
    "apart": [_ALONE, *_APART],
    "ignore": [_ALONE],
}
# Gains in held-out cross-entropy, in nats, that chance seldom gives and hardly ever gives, and
# that are large enough to be compared as shares.
_LIKELY, _CLEAR, _AMPLE = 2.0, 5.0, 10.0
# The share of the loss that direction must save, since it ties a model to directed graphs.
_WORTHWHILE = 0.02
# Neighbours are of other classes if their votes tell under this share of what their features do,
# or miss this share of all that there is to tell.
_UNLIKE = 0.2
# What the vote must tell of the classes, as a share of what a node's own features tell.
_VOTE_TO_DIFFUSE, _VOTE_TO_SMOOTH = 0.35, 0.2
# The share of it that must survive when a node's own predictions are diffused.
_KEPT = 0.8
# The nodes that stand for a second class, where only one is labelled.
_CONTRAST = 512


@dataclass(frozen=True)
class EdgeUse:
    """How a model uses the edges.

    Attributes:
        kind: A key of `KINDS`.
        views: The weight of each of the `VIEWS` in which distances are measured.
        directed: Whether sources and targets are read separately.
    """

    kind: str
    views: dict[str, float]
    directed: bool = False

    @property
    def smoothing(self) -> Reach:
        """How far the scores are diffused."""
        return KINDS[self.kind][1]

    def __str__(self) -> str:
        return KINDS[self.kind][0] + (", with direction" if self.directed else "")


def check_kind(kind: Any) -> None:
    """Raise an error unless `kind` is "auto" or one of the `KINDS`."""
    if kind not in ("auto", *KINDS):
        raise ValueError(f"edges must be one of auto, {', '.join(KINDS)}, not {kind!r}.")


def choose(panel: Panel, kind: str, seed: int) -> tuple[EdgeUse, Mix]:
    """Decide how to measure distances and how to classify, by the training nodes of `panel`.

    Args:
        panel: The graph and its labels.
        kind: "auto", or one of the `KINDS` to insist on.
        seed: Picks the nodes that a single class is contrasted with.
    """
    if kind == "auto" and not panel.graph.has_edges:
        kind = "ignore"
    elif kind == "auto" and panel.classes.shape[1] == 1:
        kind = _kind_for_one_class(panel, seed)
    if kind != "auto":
        views = _views(kind, {"own": 1.0, "neighbors": 1.0})
        return EdgeUse(kind, views), panel.mix(_EXPERTS[kind])

    experts = [_ALONE, *_DIFFUSED, *_APART]
    mix, directed = panel.mix(experts), False
    if panel.graph.outgoing is not None:
        wider = panel.mix([*experts, *_DIRECTED])
        if directed := bool(mix.loss - wider.loss > max(_CLEAR, _WORTHWHILE * mix.loss)):
            mix = wider
    chance, alone = panel.mix([]).loss, panel.mix([_ALONE])
    gains = {"own": chance - alone.loss} | {
        name: chance - panel.mix([Expert(VIEWS[name], VIEWS[name])]).loss
        for name in (("sources", "targets") if directed else ("neighbors",))
    }
    kind = _kind(panel, gains, chance, added=alone.loss - mix.loss)
    if kind == "ignore":
        return EdgeUse(kind, _views(kind, gains)), alone
    return EdgeUse(kind, _views(kind, gains), directed), mix


def _kind(panel: Panel, gains: dict[str, float], chance: float, added: float) -> str:
    """Decide by what each view and the votes tell of the classes.

    Args:
        panel: The graph and its labels.
        gains: How much each view lowers the held-out loss from `chance`.
        chance: That loss, when only the classes' shares are known.
        added: How much all uses of the edges lower it from that of the nodes' own features.
    """
    trials = [_VOTE], [_VOTE, _FAR_VOTE], _DIFFUSED[:1], _DIFFUSED[1:]
    vote, votes, smoothed, diffused = (chance - panel.mix(experts).loss for experts in trials)
    own, others = gains["own"], max(gain for name, gain in gains.items() if name != "own")
    unlike = votes < others * _UNLIKE or others - votes > chance * _UNLIKE
    if unlike and others > max(_AMPLE, own / 2):
        return "apart"
    # Where the labels show little, and nothing against it, most graphs are better off diffused.
    if own < _AMPLE and own - diffused < _LIKELY / 2:
        return "diffuse"
    if vote >= _VOTE_TO_SMOOTH * own and smoothed >= _KEPT * own:
        return "diffuse" if vote >= _VOTE_TO_DIFFUSE * own else "light"
    return "apart" if added > _CLEAR else "ignore"


def _views(kind: str, gains: dict[str, float]) -> dict[str, float]:
    """Neighbours that tell much less than the node itself would only add noise to distances."""
    if kind != "apart":
        return {"neighborhood" if kind == "diffuse" else "own": 1.0}
    return {name: 1.0 for name, gain in gains.items() if name == "own" or gain >= gains["own"] / 2}


def _kind_for_one_class(panel: Panel, seed: int) -> str:
    """Diffuse, unless that makes it harder to tell the class from a sample of all other nodes."""
    train, rng = panel.nodes[: panel.n_train], np.random.default_rng(seed)
    others = rng.permutation(np.setdiff1d(np.arange(len(panel.graph)), train))[:_CONTRAST]
    if not len(others):
        return "diffuse"
    nodes = np.append(train[:_CONTRAST], others)
    both = Panel(panel.points, panel.graph, nodes, np.isin(nodes, others).astype(int), len(nodes))
    alone, diffused = (both.mix([expert]).loss for expert in (_ALONE, _DIFFUSED[0]))
    return "ignore" if diffused - alone > _LIKELY else "diffuse"
