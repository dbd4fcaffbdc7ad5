"""Figures 3 to 7 of the HGOOD-D paper, from stored rows and stored models."""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.graphs.experiments import SWEEPS, departures
from benchmarks.graphs.protocols import Split, pair_split
from benchmarks.graphs.summary import Column, Summary
from benchmarks.graphs.write_tables import FIRST, PAPER_SCORE
from benchmarks.store import RESULTS
from hyperood import HGOODD, load
from hyperood.manifolds import nearest
from hyperood.report import plot_disk, plot_graph, plot_hierarchy
from hyperood.scoring.atlas import Atlas

IMAGES = Path(__file__).parents[2] / "docs" / "images"
SYMBOLS = {"curvature": "c", "clip": "r", "drop_penalty": "λ", "beta": "β"}
EXAMPLES = 4
SUBGRAPH_VIEW = 1


def sensitivity(summary: Summary) -> Figure:
    """Figure 3: the AUC of `contrastive_score`, with bars from the worst seed to the best."""
    figure = Figure((11, 2.9), layout="constrained")
    for ax, (name, (values, pairs)) in zip(figure.subplots(1, 4), SWEEPS.items(), strict=True):
        lines = [PAPER_SCORE._replace(settings=departures(name, value)) for value in values]
        for pair in pairs:
            runs = (summary.by_seed(line, Column(pair, [pair], FIRST)) for line in lines)
            aucs = [list(run.values()) or [np.nan] for run in runs]
            low, mean, high = np.array([[min(a), np.mean(a), max(a)] for a in aucs]).T
            bars = np.abs([mean - low, high - mean])
            ax.errorbar(range(len(values)), mean, bars, marker="o", capsize=3, label=pair)
        ax.set_xticks(range(len(values)), list(map(str, values)))
        ax.set(xlabel=f"{SYMBOLS[name]} ({name})", ylabel="AUC")
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, fontsize=8)
    return figure


def disks(root: Path) -> Figure:
    """Figure 4: test graphs in the Poincaré disk."""
    figure = Figure((11, 5.8), layout="constrained")
    for ax, pair in zip(figure.subplots(1, 2), ("PTC_MR+MUTAG", "AIDS+DHFR"), strict=True):
        detector, (_, pool, truth) = fitted(root, pair)
        points = detector.encoders_["hgood-d"].embed(pool)[SUBGRAPH_VIEW]
        plot_disk(trained_atlas(detector), points, np.where(truth, "OOD", "ID"), ax=ax)
        ax.set_title(pair)
    return figure


def hierarchy(root: Path) -> Figure:
    """Figure 5: the prototypes of BZR, each shown by its most typical member."""
    figure = Figure((12, 4.5), layout="constrained")
    detector, _ = fitted(root, "BZR+COX2")
    plot_hierarchy(trained_atlas(detector), detector.bank_, ax=figure.subplots())
    return figure


def subgraphs(root: Path, pair: str) -> Figure:
    """Figures 6 and 7: the heavier half of the edges in the pool's first ID and OOD graphs."""
    figure = Figure((11, 5), layout="constrained")
    detector, (_, pool, truth) = fitted(root, pair)
    for axes, is_ood in zip(figure.subplots(2, EXAMPLES), (False, True), strict=True):
        title = f"{'OOD' if is_ood else 'ID'}: {pair.split('+')[is_ood]}"
        for ax, row in zip(axes, np.flatnonzero(truth == is_ood), strict=False):
            plot_graph(detector.explain(pool[row]), "edges", title=title, ax=ax)
    return figure


def trained_atlas(detector: HGOODD) -> Atlas:
    """Return the subgraphs' embeddings under the prototypes that training used, as the paper does.

    `detector.atlas()` would give the hidden states, which `decision_function` reads.
    """
    encoder = detector.encoders_["hgood-d"]
    levels, ball = encoder.hierarchies_[SUBGRAPH_VIEW], encoder.manifold_
    parents = [nearest(fine, coarse, ball)[1][:, 0].numpy() for fine, coarse in pairwise(levels)]
    return Atlas(encoder.embed(detector.bank_)[SUBGRAPH_VIEW], ball, levels, parents)


def fitted(root: Path, pair: str) -> tuple[HGOODD, Split]:
    """Return Table I's split for seed 0 and its model, which is kept in the data folder."""
    split, path = pair_split(root, pair, 0, first=True), root / "models" / f"{pair}.hyperood"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        HGOODD(standardize=False).fit(split.train).save(path)
    return load(path), split


def main() -> None:
    """Draw the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    root = parser.parse_args().data
    figures = {
        3: sensitivity(Summary(RESULTS / "graphs")),
        4: disks(root),
        5: hierarchy(root),
        6: subgraphs(root, "BZR+COX2"),
        7: subgraphs(root, "bbbp+bace"),
    }
    for number, figure in figures.items():
        figure.savefig(IMAGES / f"figure{number}.png", dpi=90)


if __name__ == "__main__":
    main()
