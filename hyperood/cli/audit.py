"""`hyperood audit`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from hyperood.cli import options
from hyperood.cli.files import reading_options
from hyperood.cli.report import Cards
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
    report: Annotated[
        Path | None,
        Option(metavar="FILE", help="An .html to write too, as -o FILE.html does alone."),
    ] = None,
    cards: Cards = 12,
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
    page_only = output is not None and output.suffix.lower() in (".html", ".htm")
    if page_only and report:
        raise BadParameter("with --report, -o names the table, such as audit.csv.")
    if page_only:
        report, output = output, None
    if report:
        from hyperood.report.page import check_page, write_audit_report

        check_page(report, cards, data, test)
    check_output(output, data, test)
    check_table(output)
    reading = reading_options(structure_column, id_column, ignore_columns, format, keep_columns)
    with progress("Auditing") as update:
        found = auditing.audit(
            data, test, alpha=alpha, fdr=fdr, workers=workers, progress=update, **reading
        )
    check_table(output, found.summary.rows)
    if not page_only:
        write_table(output, [found.table])
    line = summary_line("Audited", found.summary, f"alpha {alpha:g}", output)
    if report:
        title = data.name if test is None else f"{test.name} against {data.name}"
        with progress("Drawing"):
            write_audit_report(found, report, title=title, cards=cards, workers=workers)
        line += f" Wrote {report}."
    say(line)
