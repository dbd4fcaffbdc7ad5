"""Open the models and inputs that commands name."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from hyperood.cli.terminal import progress

if TYPE_CHECKING:
    from hyperood.data import Records
    from hyperood.detectors.items import ItemDetector


def check_device(device: str) -> None:
    """Raise ValueError unless torch can compute on `device`."""
    import torch

    if device.partition(":")[0] not in ("cpu", "cuda"):  # Apple's mps, for one, has no float64
        raise ValueError(f"hyperood has no device {device!r}; use --device cpu or cuda.")
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise ValueError(
            f"torch {torch.__version__} has no device {device!r} here; use --device cpu."
        ) from None


def load_with_detector(path: Path, device: str = "cpu") -> tuple[Any, "ItemDetector"]:
    """Return what a file holds and its detector, which differ only for an `ErrorModel`."""
    from hyperood.detectors.items import ItemDetector
    from hyperood.detectors.loading import load

    check_device(device)
    model = load(path, device=device)
    detector = getattr(model, "detector_", model)
    if not isinstance(detector, ItemDetector):
        raise ValueError(f"{path} is a model of nodes; use it with `hyperood nodes --model`.")
    return model, detector


def reading_options(
    structure_column: str | None,
    id_column: str | None,
    ignore_columns: list[str] | None,
    format: str | None,
    keep_columns: list[str] | None = None,
) -> dict[str, Any]:
    """Turn the command's options into those of `read_graphs`."""
    return {
        "structure_column": structure_column,
        "id_column": id_column,
        "format": format,
        "ignore_columns": _names(ignore_columns),
        "keep_columns": _names(keep_columns),
    }


def _names(given: list[str] | None) -> list[str]:
    names = (name.strip() for option in given or [] for name in option.split(","))
    return list(dict.fromkeys(filter(None, names)))


def read_all(
    detector: "ItemDetector", path: Path | list[Path], workers: int | None, reading: dict[str, Any]
) -> "Records":
    """Read a whole input, parsing on all cores. Its `items` are what the detector takes."""
    from hyperood.batch.feeding import read_whole

    with progress("Reading") as update:
        return read_whole(detector, path, workers=workers, progress=update, **reading)
