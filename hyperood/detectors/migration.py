"""Bring the contents of an older model file to today's format, one format at a time."""

from typing import Any

import numpy as np

from hyperood.io.model_file import FORMAT_VERSION
from hyperood.manifolds import rebuild


def migrated(model: dict[str, Any]) -> dict[str, Any]:
    """Return what `read_model` gave, as this version would have saved it."""
    for version in range(model["format"], FORMAT_VERSION):
        _STEPS[version](model["kind"], model["params"], model["state"])
    return model


def _from_format_1(kind: str, params: dict[str, Any], state: dict[str, Any]) -> None:
    if kind == "EmbeddingDetector":
        params["manifold"] = params["manifold"] and rebuild(params["manifold"])
        state.update(scorer=_scorer_of_core(state), bank=None, encoder=None, schema=None)
        state["n_classes"] = None
        if lift := state["lift"]:
            manifold = state["banks"]["vectors"]["view"]["manifold"]
            recipe = {"by_column": True, "manifold": rebuild(manifold)}
            state["schema"] = {"width": len(lift["mean"]), "columns": lift.pop("columns")}
            state["encoder"] = {"recipe": recipe, "scale": lift}
    elif kind in ("NodeDetector", "LMN"):
        params["weight"], state["weighted"] = None, False
        if kind == "NodeDetector":
            params["edges"] = "diffuse"
            _diffusing_node_detector(state)
    else:
        params["merge_tautomers"] = False  # its bank holds each tautomer as it was drawn
        for encoder in state["encoders"].values():
            if "whiteners" in encoder["state"]:  # the moments, or a subclass of them
                encoder["state"].update(edges=None, trust=1.0)
            elif "discrete" in encoder["state"]:  # the counts
                encoder["state"]["angle_share"] = 0.0
        scorer = _scorer_of_core(state["core"] | {"n_items": state["n_items"]})
        state.update(scorer=scorer, unreadable=np.zeros(0, np.int64))


def _diffusing_node_detector(state: dict[str, Any]) -> None:
    """Format 1 always diffused, and classified the points that it measured distances between."""
    weight, bias = state["classifier"]["weight"], state["classifier"]["bias"]
    classifier = {"terms": [((0.3, 10), weight)], "bias": bias, "reads": (0.5, 4)}
    state.update(
        edge_use={"kind": "diffuse", "views": {"neighborhood": 1.0}},
        scorers=[_scorer_of_core(core) for core in state["cores"]],
        classifiers=[classifier, classifier],
        support_weight=0.0,
    )


def _scorer_of_core(core: dict[str, Any]) -> dict[str, Any]:
    """Format 1 held one share out, and did not keep the scores of the other training items."""
    banks, scales = {}, {}
    for name, bank in core["banks"].items():
        weight = bank.pop("prototype_weight")
        mean, spread = bank.pop("mean"), bank.pop("spread")
        used = slice(2 if weight else 1)
        measures = dict([("neighbors", 1 - weight), ("prototype", weight)][used])
        banks[name], scales[name] = bank | {"measures": measures}, (mean[used], spread[used])
    held, size = core["calibration_scores"], len(core["bank_keys"])
    keys = np.append(core["bank_keys"], core["held_out_keys"])
    return {
        "banks": banks,
        "scales": scales,
        "bank_ids": core["bank_ids"],
        "known_keys": np.sort(keys),
        "calibration_scores": np.sort(held),
        "decision_scores": np.full(core["n_items"], np.nan),
        "reference": {
            "keys": keys,
            "scores": np.append(np.zeros(size), held),
            "calibrates": np.arange(len(keys)) >= size,
            "disguised": True,
            "held_out": core["held_out"] if len(held) else {},
        },
    }


_STEPS = {1: _from_format_1}
