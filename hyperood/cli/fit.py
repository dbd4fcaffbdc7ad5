"""`hyperood fit`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from hyperood.cli import errors, options
from hyperood.cli.files import check_device, reading_options
from hyperood.cli.terminal import progress, say
from hyperood.words import counted

if TYPE_CHECKING:
    from hyperood.data import Records
    from hyperood.detectors.graph import GraphDetector


def fit(
    train: Annotated[
        list[Path],
        Argument(
            metavar="TRAIN...",
            help="Familiar molecules, graphs or embeddings: files or folders; - is standard input.",
        ),
    ],
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The file to write.")],
    fast: options.Fast = False,
    network: options.Network = False,
    group_column: Annotated[
        str | None,
        Option(metavar="NAME", help="Calibrate each row as if all that share its value were new."),
    ] = None,
    group_by_scaffold: Annotated[
        bool, Option("--group-by-scaffold", help="The same, for molecules that share a scaffold.")
    ] = False,
    label_column: Annotated[
        str | None, Option(metavar="NAME", help="Class labels; each class gets a prototype.")
    ] = None,
    scaling: Annotated[
        Literal["auto", "columns", "shared"],
        Option(help="For vectors: a scale for each column, as in a table, or one for all."),
    ] = "auto",
    value_column: errors.ValueColumn = None,
    prediction_column: errors.PredictionColumn = None,
    spread_column: errors.SpreadColumn = None,
    refuse_in_sample: Annotated[
        bool, Option(help="Refuse predictions that nearly equal the true values.")
    ] = True,
    calibration: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="Hold this share out for p-values. By default every item calibrates, in folds.",
        ),
    ] = None,
    standardize: Annotated[
        bool, Option(help="Reduce molecules to their neutral parent, without stereochemistry.")
    ] = True,
    merge_tautomers: Annotated[
        bool, Option(help="When standardising, treat a compound's tautomers as one.")
    ] = True,
    structure_column: options.StructureColumn = None,
    id_column: options.IdColumn = None,
    ignore_columns: options.IgnoreColumns = None,
    format: options.Format = None,
    device: options.Device = "cpu",
    seed: options.Seed = 0,
    workers: options.Workers = None,
) -> None:
    """Learn the familiar items, and save a model.

    With --value-column and --prediction-column, also learn how wrong your own model will be.
    """
    measured = errors.given_columns(value_column, prediction_column, spread_column)
    if measured and not (value_column and prediction_column):
        raise BadParameter("give both --value-column and --prediction-column.")
    if measured and label_column:
        raise BadParameter("--label-column cannot go with --value-column.")
    if group_column and group_by_scaffold:
        raise BadParameter("give --group-column or --group-by-scaffold, not both.")
    import numpy as np

    from hyperood.batch.feeding import parse_whole
    from hyperood.batch.screening import require_readable
    from hyperood.detectors.embedding import EmbeddingDetector
    from hyperood.detectors.errors import ErrorModel
    from hyperood.detectors.labels import class_numbers
    from hyperood.io import Input
    from hyperood.io.output import check_output

    check_output(output, *train)
    check_device(device)
    reading = reading_options(structure_column, id_column, ignore_columns, format)
    reading["keep_columns"] = list(
        dict.fromkeys(filter(None, (label_column, group_column, *measured.values())))
    )
    share = "auto" if calibration is None else calibration
    settings: dict[str, Any] = {"calibration": share, "device": device, "random_state": seed}

    def learn(detector: Any, items: Any, columns: dict[str, Any], /, **fitting: Any) -> Any:
        groups = "scaffold" if group_by_scaffold else columns.get(group_column or "")
        if measured:
            values = {argument: columns[name] for argument, name in measured.items()}
            model = ErrorModel(detector, refuse_in_sample=refuse_in_sample)
            model.fit(items, **values, groups=groups, **fitting).columns_ = measured
            return model
        labels = columns.get(label_column or "")
        if labels is not None and class_numbers(labels, np.ones(len(labels), bool)) is None:
            raise ValueError(
                f"The column {label_column!r} holds measurements, ids or blanks, not classes. "
                "Leave --label-column out."
            )
        return detector.fit(items, labels, groups, **fitting)

    detector: Any
    source = Input(train, **reading)
    if source.schema.kind == "vectors":
        if network or group_by_scaffold:
            raise ValueError(
                f"{train[0]} holds embeddings, which have no graph network or scaffold."
            )
        table = source.vectors()
        count = len(table)
        detector = EmbeddingDetector(train=not fast, scaling=scaling, **settings)
        model = learn(detector, table.values, table.columns, ids=table.ids, columns=table.names)
    else:
        detector = graph_detector(
            fast, network, standardize=standardize, merge_tautomers=merge_tautomers, **settings
        )
        with progress("Reading") as update:
            records = parse_whole(detector, source.records(), workers=workers, progress=update)
        count = len(records)
        require_readable(records)
        _warn_of_unreadable(records)
        with progress("Fitting") as update:
            model = learn(
                detector, records.items, records.columns, on_error="keep", progress=update
            )
    detector = model.detector_ if measured else model
    detector.file_schema_ = source.schema
    model.save(output)
    say(f"Read {source.schema.describe(count)}.")
    if calibration != 0:
        detector.flag(np.zeros(0))  # warns if the usual alpha is out of reach
    facts = model.info()
    if measured:
        say(f"The predictions are off by {facts['mean error']:g} on average.")
    say(
        f"Fitted on {counted(facts['training items'], 'row')} of {facts['input']}: "
        f"{facts['bank']:,} distinct ones in the bank, and {facts['calibration']:,} to calibrate "
        f"on. Wrote {output}."
    )


def graph_detector(fast: bool, network: bool, **settings: Any) -> "GraphDetector":
    """Return the default detector, or the one that adds the trained network."""
    if fast and network:
        raise BadParameter("--fast trains nothing, so it cannot go with --network.")
    from hyperood.detectors.graph import FAST_ENCODERS, GraphDetector

    return GraphDetector(("hgood-d", *FAST_ENCODERS) if network else FAST_ENCODERS, **settings)


def _warn_of_unreadable(records: "Records", most: int = 30) -> None:
    failed = records.errors != ""
    rows, reasons = records.rows[failed], records.errors[failed]
    if len(rows):
        more = f" and {len(rows) - most:,} more" if len(rows) > most else ""
        warnings.warn(
            f"Left out {counted(len(rows), 'unreadable row')}: {', '.join(map(str, rows[:most]))}"
            f"{more} (row {rows[0]}: {reasons[0]}). `hyperood score` gives each row's reason.",
            stacklevel=2,
        )
