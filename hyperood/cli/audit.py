"""`hyperood audit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from hyperood.cli import options
from hyperood.cli.files import reading_options
from hyperood.cli.score import summary_line
from hyperood.cli.terminal import progress, say


def audit(
    data: Annotated[
        Path, Argument(metavar="DATA", help="Molecules, graphs or embeddings: a file or folder.")
    ],
    test: Annotated[
        Path | None, Argument(metavar="[TEST]", help="A test set, to compare with DATA.")
    ] = None,
    output: options.Output = None,
    alpha: options.Alpha = 0.05,
    fdr: options.Fdr = 0.1,
    keep_columns: options.KeepColumns = None,
    structure_column: options.StructureColumn = None,
    id_column: options.IdColumn = None,
    ignore_columns: options.IgnoreColumns = None,
    format: options.Format = None,
    workers: options.Workers = None,
) -> None:
    """Find a set's outliers and duplicates; or a test set's leaks, shift and new families."""
    from hyperood.batch import audit as auditing
    from hyperood.io.output import check_output, check_table, write_table

    assert fdr is not None
    check_output(output, data, test)
    check_table(output)
    reading = reading_options(structure_column, id_column, ignore_columns, format, keep_columns)
    with progress("Auditing") as update:
        found = auditing.audit(
            data, test, alpha=alpha, fdr=fdr, workers=workers, progress=update, **reading
        )
    check_table(output, found.summary.rows)
    write_table(output, [found.table])
    say(summary_line("Audited", found.summary, f"alpha {alpha:g}", output))
