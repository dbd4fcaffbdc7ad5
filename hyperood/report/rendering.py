"""Fill the templates. Every value is escaped, so a user's text stays text."""

from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hyperood.scoring.summary import percent
from hyperood.words import counted


def render(template: str, **values: Any) -> str:
    """Return a filled template."""
    return _environment().get_template(template).render(values)


def asset(*names: str) -> Markup:
    """Return the package's own style sheets or scripts, joined and not to be escaped."""
    folder = files("hyperood.report") / "templates"
    return Markup("\n".join((folder / name).read_text("utf-8") for name in names))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("hyperood.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "number": "{:,}".format,
        "counted": counted,
        "short": lambda text: text if len(text) <= 200 else f"{text[:200]}…",
    }
    return environment
