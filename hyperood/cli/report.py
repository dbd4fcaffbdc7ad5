"""`hyperood report`."""

from pathlib import Path
from typing import Annotated

from typer import BadParameter, Context, Option

from hyperood.cli import errors, options
from hyperood.cli.files import load_with_detector, reading_options
from hyperood.cli.score import summary_line
from hyperood.cli.terminal import progress, say

Cards = Annotated[
    int, Option(metavar="N", help="How many cards are open. With 0, no training item is drawn.")
]


def report(
    context: Context,
    model: options.Model,
    inputs: options.Inputs,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The .html to write.")],
    alpha: options.Alpha = 0.05,
    fdr: options.Fdr = None,
    keep_columns: options.KeepColumns = None,
    prediction_column: errors.PredictionColumn = None,
    spread_column: errors.SpreadColumn = None,
    coverage: errors.Coverage = 0.9,
    cards: Cards = 12,
    structure_column: options.StructureColumn = None,
    id_column: options.IdColumn = None,
    ignore_columns: options.IgnoreColumns = None,
    format: options.Format = None,
    device: options.Device = "cpu",
    workers: options.Workers = None,
) -> None:
    """Write one offline page: what is unfamiliar, why, and what it is closest to.

    Its flags are those of `score` or, with --fdr, those of `screen`.
    """
    source = context.get_parameter_source("alpha")
    if fdr is not None and source and source.name != "DEFAULT":
        raise BadParameter("give --alpha to judge each item alone, or --fdr to screen, not both.")

    from hyperood.io.output import check_output
    from hyperood.report import write_report

    check_output(output, model)
    loaded, detector = load_with_detector(model, device)
    given = errors.given_columns(None, prediction_column, spread_column)
    intervals = errors.intervals_of(loaded, given, coverage)
    with progress("Scoring", "rows") if fdr is None else progress("Screening") as update:
        summary = write_report(
            detector,
            inputs,
            output,
            alpha=alpha,
            fdr=fdr,
            cards=cards,
            intervals=intervals,
            workers=workers,
            progress=update,
            **reading_options(structure_column, id_column, ignore_columns, format, keep_columns),
        )
    verb, rate = ("Scored", f"alpha {alpha:g}") if fdr is None else ("Screened", f"fdr {fdr:g}")
    say(summary_line(verb, summary, rate, output))
