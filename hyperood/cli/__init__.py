"""The `hyperood` command. Its modules import torch only inside functions, to keep `--help` fast."""

import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, NoReturn

import typer

from hyperood.cli import audit, demo, evaluate, fit, info, nodes, report, score
from hyperood.cli.terminal import describe_error, say
from hyperood.version import __version__

app = typer.Typer(
    name="hyperood",
    help="Find the graphs, molecules or nodes that are unlike the ones you trained on.",
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _command in (
    demo.demo,
    fit.fit,
    score.score,
    score.screen,
    audit.audit,
    report.report,
    nodes.nodes,
    evaluate.evaluate,
    info.info,
):
    app.command()(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"hyperood {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@contextmanager
def _saying_what_is_logged() -> Iterator[None]:
    logger, handler = logging.getLogger("hyperood"), logging.Handler()
    handler.emit = lambda record: say(record.getMessage())  # type: ignore[method-assign]
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status. Each warning or error is one line on stderr."""
    command = typer.main.get_command(app)
    with warnings.catch_warnings(), _saying_what_is_logged():
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
        try:
            with command.make_context("hyperood", list(arguments) or ["--help"]) as context:
                command.invoke(context)
            sys.stdout.flush()
        except typer.Exit as stop:
            return stop.exit_code
        except typer.TyperException as error:
            say(f"error: {error.format_message()}")
            return error.exit_code
        except BrokenPipeError:  # as after `| head`: the reader has all that it wanted
            return 141
        except KeyboardInterrupt as interrupt:
            say(describe_error(interrupt))
            return 130
        except (ValueError, OSError, MemoryError, ImportError) as error:
            say(f"error: {describe_error(error)}")
            return 1
    return 0


def main() -> NoReturn:
    """Run the command line as a process of its own."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    # The libraries make a million lasting objects. Searching them for garbage, while they load and
    # again at exit, would be a quarter of a short run.
    gc.set_threshold(1_000_000)
    # geoopt would compile its formulas on import, which is a tenth of a short run.
    os.environ.setdefault("PYTORCH_JIT", "0")
    os.environ.setdefault("HYPEROOD_PLAIN_ESTIMATORS", "1")  # see hyperood.estimator
    status = run(sys.argv[1:])
    gc.freeze()
    if status:  # what could not be written to a closed or full stdout must not be tried again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)
