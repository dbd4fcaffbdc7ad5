"""Open a saved detector."""

import os
from typing import Any

from hyperood.detectors.migration import migrated
from hyperood.detectors.modes import usual_modes
from hyperood.exports import resolve
from hyperood.io import Schema
from hyperood.io.model_file import read_model

_KINDS = ("EmbeddingDetector", "ErrorModel", "GraphDetector", "HGOODD", "LMN", "NodeDetector")


@usual_modes()
def load(
    path: str | os.PathLike[str], *, encoders: dict[str, Any] | None = None, device: str = "cpu"
) -> Any:
    """Return the detector that `save` wrote. No code in the file is run or imported.

    Args:
        path: The model file.
        encoders: Your own encoders, if the model has any, each under the name of its class. They
            get the saved weights, and must then reproduce saved points.
        device: Where the detector computes, wherever it was fitted.

    Raises:
        ValueError: The file is damaged, is no model, or has a newer format.
    """
    model = read_model(path)
    return restored(migrated(_of_known_kind(model, path)), encoders or {}, device)


def restored(model: dict[str, Any], own: dict[str, Any], device: str) -> Any:
    """Rebuild the estimator that gave these `contents`."""
    kind, params = (
        resolve(_of_known_kind(model, "The file")["kind"]),
        model["params"] | {"device": device},
    )
    detector = kind._restore(params, model["state"], own)
    if "file_schema" in model:
        detector.file_schema_ = Schema(**model["file_schema"])
    return detector


def _of_known_kind(model: dict[str, Any], source: object) -> dict[str, Any]:
    if model.get("kind") not in _KINDS:
        raise ValueError(f"{source} holds an unknown kind of model: {model.get('kind')!r}.")
    return model
