"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option


def rate(value: float | None) -> float | None:
    """Check an option that is a share."""
    if value is not None and not 0 < value < 1:
        raise BadParameter("give a share between 0 and 1, such as 0.05.")
    return value


Model = Annotated[Path, Argument(metavar="MODEL", help="A model file from `hyperood fit`.")]
Inputs = Annotated[
    list[Path],
    Argument(
        metavar="INPUT...",
        help="Files or folders of molecules, graphs or embeddings; - is standard input.",
    ),
]
Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="A .csv, .tsv, .xlsx or .parquet file to write. By default, CSV on standard output.",
    ),
]
Alpha = Annotated[
    float,
    Option(metavar="RATE", callback=rate, help="The share of familiar items that may be flagged."),
]
Fdr = Annotated[
    float | None,
    Option(metavar="RATE", callback=rate, help="The expected share of flags that may be false."),
]
StructureColumn = Annotated[
    str | None, Option(metavar="NAME", help="The column of structures, if not the one found.")
]
IdColumn = Annotated[
    str | None, Option(metavar="NAME", help="The column of ids, if not the one found.")
]
KeepColumns = Annotated[
    list[str] | None,
    Option(metavar="NAMES", help="Input columns to copy to the output, separated by commas."),
]
IgnoreColumns = Annotated[
    list[str] | None,
    Option(metavar="NAMES", help="Columns that are no structures, graph ids or coordinates."),
]
Format = Annotated[
    str | None,
    Option(metavar="SUFFIX", help="The input's format, such as sdf, if its name does not say."),
]
Device = Annotated[str, Option(metavar="NAME", help="Where torch computes: cpu, cuda, cuda:1.")]
Seed = Annotated[int, Option(metavar="N", min=0, max=2**32 - 1, help="The random seed.")]
Workers = Annotated[
    int | None,
    Option(metavar="N", min=1, help="How many processes. By default, one for each core."),
]
Fast = Annotated[
    bool,
    Option(
        "--fast",
        help="Train nothing, as is the default for graphs. Labelled vectors get an untrained head.",
    ),
]
Network = Annotated[
    bool,
    Option("--network", help="Add HGOOD-D's trained network, and hold a tenth out to calibrate."),
]
