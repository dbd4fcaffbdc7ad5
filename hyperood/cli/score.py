"""`hyperood score` and `hyperood screen`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hyperood.cli import errors, options
from hyperood.cli.files import load_with_detector, read_all, reading_options
from hyperood.cli.terminal import progress, say
from hyperood.words import counted

if TYPE_CHECKING:
    from hyperood.batch.runner import Summary


def score(
    model: options.Model,
    inputs: options.Inputs,
    output: options.Output = None,
    alpha: options.Alpha = 0.05,
    keep_columns: options.KeepColumns = None,
    prediction_column: errors.PredictionColumn = None,
    spread_column: errors.SpreadColumn = None,
    coverage: errors.Coverage = 0.9,
    resume: Annotated[
        bool, Option("--resume", help="Go on from where an interrupted run stopped.")
    ] = False,
    structure_column: options.StructureColumn = None,
    id_column: options.IdColumn = None,
    ignore_columns: options.IgnoreColumns = None,
    format: options.Format = None,
    device: options.Device = "cpu",
    workers: options.Workers = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Score on this Dask scheduler's workers.")
    ] = None,
) -> None:
    """Score each item alone, in constant memory and on all cores."""
    from hyperood.batch.runner import score_file
    from hyperood.io.output import check_output

    check_output(output, model, *inputs)
    loaded, detector = load_with_detector(model, device)
    given = errors.given_columns(None, prediction_column, spread_column)
    intervals = errors.intervals_of(loaded, given, coverage)
    rows_on_screen = output is None and sys.stdout.isatty()
    with nullcontext() if rows_on_screen else progress("Scoring", "rows") as update:
        summary = score_file(
            detector,
            inputs,
            output,
            alpha=alpha,
            intervals=intervals,
            resume=resume,
            workers=workers,
            scheduler=scheduler,
            progress=update,
            **reading_options(structure_column, id_column, ignore_columns, format, keep_columns),
        )
    say(summary_line("Scored", summary, f"alpha {alpha:g}", output))


def screen(
    model: options.Model,
    inputs: options.Inputs,
    output: options.Output = None,
    fdr: options.Fdr = 0.1,
    keep_columns: options.KeepColumns = None,
    structure_column: options.StructureColumn = None,
    id_column: options.IdColumn = None,
    ignore_columns: options.IgnoreColumns = None,
    format: options.Format = None,
    device: options.Device = "cpu",
    workers: options.Workers = None,
) -> None:
    """Judge a pool together: limit the share of false flags, and name its new families."""
    from hyperood.batch.screening import screen_records
    from hyperood.io.output import check_output, check_table, write_table

    assert fdr is not None
    check_output(output, model, *inputs)
    check_table(output)
    _, detector = load_with_detector(model, device)
    reading = reading_options(structure_column, id_column, ignore_columns, format, keep_columns)
    pool = read_all(detector, inputs, workers, reading)
    check_table(output, len(pool))
    with progress("Screening") as update:
        screened = screen_records(detector, pool, fdr, update)
    write_table(output, [screened.table])
    say(summary_line("Screened", screened.summary, f"fdr {fdr:g}", output))


def summary_line(verb: str, summary: "Summary", rate: str, output: Path | None) -> str:
    """Say in one line how many rows were read and flagged, and where they went."""
    line = f"{verb} {counted(summary.rows, 'row')}: "
    if summary.flagged is None:
        line += f"this model cannot flag at {rate}"
    else:
        share = summary.flagged / (summary.rows - summary.unreadable)
        line += f"{summary.flagged:,} flagged ({share:.1%}) at {rate}"
    if summary.known:
        line += f"; {summary.known:,} known from training"
    if summary.no_interval:
        line += f"; {summary.no_interval:,} without a prediction or spread, and so no interval"
    if summary.unreadable:
        line += f"; {summary.unreadable:,} unreadable ({summary.first_error})"
    written = [] if output in (None, Path("-")) else [f"Wrote {output}."]
    return " ".join([f"{line}.", *summary.sentences, *written])
