"""`hyperood evaluate`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from hyperood.cli import errors, options
from hyperood.cli.files import load_with_detector, read_all, reading_options
from hyperood.cli.terminal import print_facts, progress
from hyperood.words import counted

if TYPE_CHECKING:
    from hyperood.detectors.items import ItemDetector
    from hyperood.scoring import Assessment


def evaluate(
    model: options.Model,
    familiar: Annotated[
        Path, Argument(metavar="ID", help="Familiar items that the model was not fitted on.")
    ],
    novel: Annotated[
        Path | None, Argument(metavar="[OOD]", help="Items that it should flag.")
    ] = None,
    alpha: options.Alpha = 0.05,
    value_column: errors.ValueColumn = None,
    prediction_column: errors.PredictionColumn = None,
    spread_column: errors.SpreadColumn = None,
    coverage: errors.Coverage = 0.9,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw errors and coverage: .png, .svg or .pdf.")
    ] = None,
    structure_column: options.StructureColumn = None,
    id_column: options.IdColumn = None,
    ignore_columns: options.IgnoreColumns = None,
    format: options.Format = None,
    device: options.Device = "cpu",
    workers: options.Workers = None,
) -> None:
    """Measure how well a model tells two labelled sets apart, or foresees your model's errors.

    With OOD, the baseline scores a graph by its number of nodes, and a vector by its norm.
    Without, a model of errors is compared with the true values in ID, by familiarity.
    """
    import numpy as np

    from hyperood.io.output import check_output
    from hyperood.scoring import metrics

    loaded, detector = load_with_detector(model, device)
    reading = reading_options(structure_column, id_column, ignore_columns, format)
    given = errors.given_columns(value_column, prediction_column, spread_column)
    if novel is None:
        if loaded is detector and not given:
            raise BadParameter("give OOD, the items that the model should flag.")
        check_output(plot, model, familiar)
        return errors.evaluate_errors(loaded, familiar, given, coverage, plot, workers, reading)
    if given or plot:
        raise BadParameter("errors are evaluated on one file; leave OOD out.")
    found, baselines = [], []
    for path in (familiar, novel):
        items = read_all(detector, path, workers, reading).items
        naive = detector.baseline(items)
        readable = ~np.isnan(naive)
        if not readable.any():
            reason = detector.assess(items[:1], on_error="keep").errors[0]
            raise ValueError(f"No record of {path} is readable (row 1: {reason}).")
        if failed := int((~readable).sum()):
            warnings.warn(f"Left out {counted(failed, 'unreadable row')} of {path}.", stacklevel=2)
        with progress("Scoring"):
            found.append(detector.assess(items[readable]))
        baselines.append(naive[readable])
        if known := int(found[-1].known.sum()):
            warnings.warn(
                f"{path} has {counted(known, 'row')} from the training set, which no model flags. "
                "Remove them, or the figures will not hold for new items.",
                stacklevel=2,
            )
    rows: dict[str, list] = {
        "hyperood": [part.scores for part in found],
        detector.baseline_name: baselines,
    }
    print_facts(
        [["", "AUROC", "AUPR", "FPR at 95% recall"]]
        + [
            [name, *(f"{value:.1%}" for value in metrics.evaluate(*scores).values())]
            for name, scores in rows.items()
        ]
    )
    print(describe_flags(detector, found[0], found[1], alpha))


def describe_flags(
    detector: "ItemDetector", familiar: "Assessment", novel: "Assessment", alpha: float
) -> str:
    """Give the real false-alarm rate and the recall at `alpha`, in one sentence."""
    import numpy as np

    flags = detector.flag(np.concatenate([familiar.p_values, novel.p_values]), alpha)
    if not detector.can_flag(alpha):
        return f"This model cannot flag at alpha {alpha:g}."
    alarms, hits = np.split(flags, [len(familiar.scores)])
    return (
        f"At alpha {alpha:g}, the false-alarm rate is {alarms.mean():.1%} of {len(alarms):,} "
        f"familiar items, and {hits.mean():.1%} of {len(hits):,} novel ones are flagged."
    )
