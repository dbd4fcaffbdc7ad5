"""What `fit`, `score` and `evaluate` do for a model of prediction errors."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import BadParameter, Option

from hyperood.cli.files import read_all
from hyperood.cli.options import rate
from hyperood.cli.terminal import print_facts, progress, say
from hyperood.words import counted

if TYPE_CHECKING:
    from hyperood.detectors.errors import ErrorModel, Intervals

ValueColumn = Annotated[
    str | None, Option(metavar="NAME", help="The true values of what your own model predicts.")
]
PredictionColumn = Annotated[
    str | None,
    Option(metavar="NAME", help="Your model's predictions. For training rows, out of fold."),
]
SpreadColumn = Annotated[
    str | None, Option(metavar="NAME", help="Your model's own uncertainty, if it gives one.")
]
Coverage = Annotated[
    float,
    Option(metavar="RATE", callback=rate, help="The share of true values that intervals hold."),
]


def given_columns(value: str | None, prediction: str | None, spread: str | None) -> dict[str, str]:
    """Return the columns that were named, under the names of `ErrorModel.fit`'s arguments."""
    named = {"y": value, "predicted": prediction, "spread": spread}
    return {argument: column for argument, column in named.items() if column}


def intervals_of(model: Any, given: dict[str, str], coverage: float) -> "Intervals | None":
    """Return what adds the intervals to `score`'s output, if predictions were named."""
    if not given:
        if hasattr(model, "detector_"):
            say("Name your predictions with --prediction-column to get expected errors.")
        return None
    from hyperood.detectors.errors import Intervals

    if "predicted" not in given:
        raise BadParameter("--spread-column goes with --prediction-column.")
    columns = _error_model(model).columns_ | given
    return Intervals(model, columns["predicted"], columns.get("spread"), coverage)


def evaluate_errors(
    model: Any,
    path: Path,
    given: dict[str, str],
    coverage: float,
    plot: Path | None,
    workers: int | None,
    reading: dict[str, Any],
) -> None:
    """Print real and expected errors and coverage by familiarity, and perhaps draw them."""
    columns = _error_model(model).columns_ | given
    if not {"y", "predicted"} <= columns.keys():
        raise BadParameter("give --value-column and --prediction-column.")
    kept = {"keep_columns": list(dict.fromkeys(columns.values()))}
    records = read_all(model.detector_, path, workers, reading | kept)
    values = {argument: records.columns[name] for argument, name in columns.items()}
    with progress("Scoring"):
        table = model.evaluate(records.items, **values, coverage=coverage, on_error="keep")
    header = ["", "Items", "Mean error", "Expected", "Coverage", "Width", "Coverage at one width"]
    styles = ("", ",", ".3g", ".3g", ".1%", ".3g", ".1%")
    rows = zip(*table.values(), strict=True)
    print_facts([header, *([*map(format, row, styles)] for row in rows)])
    used = int(table["items"][-1])
    line = f"Evaluated {coverage:.4g} intervals on {used:,} of {counted(len(records), 'row')}."
    if plot:
        from matplotlib.figure import Figure

        from hyperood.io.atomic import atomic_write
        from hyperood.report import plot_errors

        figure = Figure((9, 3.6), layout="constrained")
        plot_errors(table, coverage, axes=figure.subplots(1, 2))
        with atomic_write(plot) as draft:
            figure.savefig(draft, format=plot.suffix[1:] or "png", dpi=150)
        line += f" Wrote {plot}."
    say(line)


def _error_model(model: Any) -> "ErrorModel":
    if not hasattr(model, "detector_"):
        raise ValueError(
            "This model has not learned your model's errors. Fit it with --value-column and "
            "--prediction-column."
        )
    return model
