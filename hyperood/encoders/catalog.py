"""The closed table of built-in encoders, and how a model file names any encoder."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from hyperood.encoders.base import GraphEncoder
from hyperood.encoders.counts import CountsEncoder
from hyperood.encoders.hgood import HGOODEncoder
from hyperood.encoders.moments import MomentsEncoder

BUILT_IN: dict[str, type[GraphEncoder]] = {
    "hgood-d": HGOODEncoder,
    "counts": CountsEncoder,
    "moments": MomentsEncoder,
}
_NAMES = {kind: name for name, kind in BUILT_IN.items()}


def build(item: str | GraphEncoder, **settings: Any) -> GraphEncoder:
    """Return a copy of an encoder, or the named built-in one with those `settings` it takes."""
    if not isinstance(item, str):
        if not isinstance(item, GraphEncoder):
            kind = type(item).__name__
            raise ValueError(f"{kind} is not a GraphEncoder; wrap a network in PyGEncoder(module).")
        return deepcopy(item)
    if item not in BUILT_IN:
        raise ValueError(f"Unknown encoder {item!r}; choose from {', '.join(BUILT_IN)}.")
    encoder = BUILT_IN[item]()
    return encoder.set_params(**{k: v for k, v in settings.items() if k in encoder.get_params()})


def named(encoders: Sequence[GraphEncoder]) -> dict[str, GraphEncoder]:
    """Name built-in encoders by the table and others by their class; a repeat gets -2, -3, ..."""
    kinds = [_NAMES.get(type(encoder), type(encoder).__name__) for encoder in encoders]
    repeats = [kinds[: position + 1].count(kind) for position, kind in enumerate(kinds)]
    names = [kind if n == 1 else f"{kind}-{n}" for kind, n in zip(kinds, repeats, strict=True)]
    return dict(zip(names, encoders, strict=True))


def export(encoder: GraphEncoder) -> dict[str, Any]:
    """Return a fitted encoder as plain values. A user's own leaves only its state."""
    kind = _NAMES.get(type(encoder))
    params = {k: v for k, v in encoder.get_params().items() if k != "device"} if kind else {}
    return {"kind": kind, "params": params, "state": encoder.get_state()}


def restore(saved: dict[str, Any], own: dict[str, Any], device: str) -> dict[str, GraphEncoder]:
    """Rebuild exported encoders, by name. A user's own must be in `own`, and are copied."""
    needed = [name for name, entry in saved.items() if entry["kind"] is None]
    if len(needed) == len(own) == 1:  # there is no doubt, whatever it is called
        own = dict(zip(needed, own.values(), strict=True))
    if own.keys() != set(needed):
        wanted = ", ".join(f"{name!r}: your_encoder" for name in needed)
        raise ValueError(
            f"This model uses {len(needed)} encoder(s) of your own. Open it in Python, with "
            f"load(path, encoders={{{wanted}}})."
        )
    encoders = {}
    for name, entry in saved.items():
        encoders[name] = build(entry["kind"] or own[name], **entry["params"], device=device)
        encoders[name].set_state(entry["state"])
    return encoders
