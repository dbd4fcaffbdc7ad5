"""`hyperood evaluate`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from hyperood.cli import options
from hyperood.cli.files import load_model, read_all, reading_options
from hyperood.cli.terminal import counted, print_facts, progress

if TYPE_CHECKING:
    from hyperood.detectors.items import ItemDetector
    from hyperood.scoring import Assessment


def evaluate(
    model: options.Model,
    familiar: Annotated[
        Path, Argument(metavar="ID", help="Familiar items that the model was not fitted on.")
    ],
    novel: Annotated[Path, Argument(metavar="OOD", help="Items that it should flag.")],
    alpha: options.Alpha = 0.05,
    structure_column: options.StructureColumn = None,
    id_column: options.IdColumn = None,
    ignore_columns: options.IgnoreColumns = None,
    format: options.Format = None,
    device: options.Device = "cpu",
    workers: options.Workers = None,
) -> None:
    """Measure how well a model tells two labelled sets apart.

    The baseline scores a graph by its number of nodes, and a vector by its norm.
    """
    import numpy as np

    from hyperood.scoring import metrics

    detector = load_model(model, device)
    reading = reading_options(structure_column, id_column, ignore_columns, format)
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
        baselines.append(naive[readable])
        with progress("Scoring"):
            found.append(detector.assess(items[readable]))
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
