"""An explanation as a notebook shows it."""

from hyperood.detectors.explanation import Explanation
from hyperood.report.cards import card_of, tile
from hyperood.report.rendering import asset, render


def explanation_html(explanation: Explanation) -> str:
    """Return the report's card, with the path through the prototypes beneath it."""
    path = [
        tile(step.id, step.graph, f"typical of {step.size:,}")
        for step in explanation.prototype_path
    ]
    return render("notebook.html", card=card_of(explanation), path=path, style=asset("card.css"))
