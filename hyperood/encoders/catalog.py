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
        if not callable(getattr(item, "transform", None)):
            raise ValueError(f"{item!r} is not an encoder; wrap a network in PyGEncoder(module).")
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


def restore(name: str, saved: dict[str, Any], own: dict[str, Any], device: str) -> GraphEncoder:
    """Rebuild what `export` gave. A user's own encoder must be in `own`, and is copied."""
    if saved["kind"] is None and name not in own:
        raise ValueError(
            f"This model uses an encoder of your own. Open it in Python, with "
            f"load(path, encoders={{{name!r}: your_encoder}})."
        )
    encoder = build(saved["kind"] or own[name], **saved["params"], device=device)
    encoder.set_state(saved["state"])
    return encoder
