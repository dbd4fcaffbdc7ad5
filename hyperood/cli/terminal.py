"""Messages and progress. They go to standard error, so that standard output holds only results."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager


def printable(text: object) -> str:
    """Make one line of text, in which a user's ids cannot move the cursor or change colours."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text))


def say(line: str) -> None:
    """Print one line on standard error."""
    print(printable(line), file=sys.stderr)


def print_facts(facts: Sequence[Sequence[object]]) -> None:
    """Print rows on standard output, in aligned columns."""
    rows = [[printable(cell) for cell in row] for row in facts]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def describe_error(error: BaseException) -> str:
    """Say what went wrong, followed by the error's one-line notes."""
    if isinstance(error, KeyboardInterrupt):
        text = "Interrupted."
    elif isinstance(error, MemoryError):
        text = "Memory ran out."
    elif isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    else:
        text = str(error)
    return " ".join([text, *(note for note in getattr(error, "__notes__", ()) if "\n" not in note)])


@contextmanager
def progress(label: str, unit: str = "") -> Iterator[Callable[[int, int | None], None]]:
    """Show a bar on a terminal, and nothing elsewhere. Yields `update(done, total or None)`.

    With a `unit`, such as "rows", it also shows the count and the rate.
    """
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = (label, BarColumn(), TaskProgressColumn(), "{task.description}", TimeElapsedColumn())
    console = Console(stderr=True)
    # It redraws in `update`, since a thread that did so could hold a lock when workers are forked.
    with Progress(
        *columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=None)
        first: tuple[float, int] | None = None
        drawn = 0.0

        def update(done: int, total: int | None) -> None:
            nonlocal first, drawn
            now = console.get_time()
            first = first or (now, done)
            if now - drawn > 0.1:
                text = f"{done:,} {unit}" if unit else ""
                if unit and now > first[0]:
                    text += f", {(done - first[1]) / (now - first[0]):,.0f} a second"
                bar.update(task, completed=done, total=total, description=text, refresh=True)
                drawn = now

        yield update
