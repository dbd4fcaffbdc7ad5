"""An MkDocs hook that fills the API and command pages from the source."""

from importlib import import_module
from typing import Any

import typer

from hyperood.cli import app

PACKAGES = [
    "",
    ".manifolds",
    ".cluster",
    ".losses",
    ".nn",
    ".scoring",
    ".data",
    ".encoders",
    ".io",
    ".report",
]


def api() -> str:
    """A section for each package, with each name that it exports and no earlier one does."""
    sections, seen = [], set()
    for package in (import_module(f"hyperood{suffix}") for suffix in PACKAGES):
        names = [name for name in package.__all__ if name not in seen]
        seen.update(names)
        sections += [f"## {package.__name__}", str(package.__doc__)]
        for name in names:
            home = getattr(getattr(package, name), "__module__", "")
            if home.startswith("geoopt"):
                sections.append(f"### `{name}`\n\ngeoopt's class, imported without its warnings.")
            else:
                sections.append(f"::: {package.__name__}.{name}")
                if home.startswith("hyperood.detectors"):  # their methods come from base classes
                    sections[-1] += "\n    options:\n      inherited_members: true"
    return "\n\n".join(sections)


def commands() -> str:
    """A section for each command, with what its `--help` prints."""
    group: Any = typer.main.get_command(app)
    sections = []
    for name, command in group.commands.items():
        context = typer.Context(command, info_name=f"hyperood {name}", terminal_width=92)
        sections.append(f"## {name}\n\n```text\n{command.get_help(context)}\n```")
    return "\n\n".join(sections)


def on_page_markdown(markdown: str, **_: object) -> str:
    for generate in (api, commands):
        if (marker := f"<!-- {generate.__name__} -->") in markdown:
            markdown = markdown.replace(marker, generate())
    return markdown
