"""`hyperood info`."""

from hyperood.cli import options
from hyperood.cli.terminal import print_facts


def info(model: options.Model) -> None:
    """Print what a model was fitted on."""
    from hyperood.detectors.loading import load

    print_facts(list(load(model).info().items()))
