"""Turn the stored results into the tables and figures of docs/nodes-method.md."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.nodes.baselines import BASELINES
from benchmarks.nodes.datasets import ARXIV, LEFT_OUT, PHOTO, PLANETOID
from benchmarks.nodes.networks import STRATEGIES, STUDIED
from benchmarks.store import Results, provenance
from benchmarks.tables import mean_spread, table

SETS = (*PLANETOID, ARXIV)
DETECTOR_SETS = (*PLANETOID, PHOTO)
SLIDES = {
    "auroc": {"LMN": (80.5, 78.5, 68.7, 60.4), "GCNII": (78.0, 72.4, 65.2, 56.3)},
    "accuracy": {"LMN": (89.7, 71.1, 93.4, 54.1), "GCNII": (88.7, 69.4, 93.0, 51.6)},
}
AUROCS = {
    "`screen`, AUROC": "screen",
    "Logistic yardstick, AUROC": "screen_yardstick",
    "`decision_function`, AUROC": "alone",
    "Prototype yardstick, AUROC": "prototype_yardstick",
}
RATES = {
    "Familiar test nodes flagged at α = 0.05": "alarms",
    "`screen` at 0.1: false discoveries": "fdr",
    "`screen` at 0.1: OOD nodes found": "power",
}


def write_all(detector: Results, networks: Results, speed: Results, images: Path) -> None:
    """Write every table for which there are results, beside them, and the figures in `images`."""
    if detector.rows():
        _write_detector(detector, networks)
    if networks.rows():
        _write_networks(networks)
        images.mkdir(parents=True, exist_ok=True)
        _draw_studies(networks).savefig(images / "nodes_studies.png", dpi=90)
    if speed.rows():
        _write_speed(speed)


def _cells(results: Results, value: str, sets: tuple[str, ...], **wanted: object) -> list[str]:
    found = (results.rows(set=name, **wanted) for name in sets)
    return [mean_spread(row[value] for row in rows if value in row) for rows in found]


def _write(name: str, text: str, *sources: Results) -> None:
    machines = provenance(used for source in sources for _, used in source.select())
    (sources[0].path.parent / f"{name}.md").write_text(f"{text}\n\n{machines}\n", "utf-8")


def _write_detector(results: Results, networks: Results) -> None:
    def rows(values: dict[str, str], setting: str, sets: tuple[str, ...]) -> list[list[str]]:
        return [[k, *_cells(results, v, sets, setting=setting)] for k, v in values.items()]

    values = AUROCS | {
        "`screen`'s p-values, AUROC": "screen_p",
        "`p_values`, AUROC": "alone_p",
        "Accuracy, trained on validation labels too": "accuracy",
        "Accuracy, training labels only": "accuracy_without_validation",
    }
    sets = (*DETECTOR_SETS, ARXIV)
    results.write_table(table(["Percent", *sets], rows(values | RATES, "slides", sets)))

    values = {
        "Groups found": "n_groups",
        "Their adjusted Rand index, percent": "groups",
        "The same, told the number of left-out classes": "groups_told",
        "k-means on the raw features, told that number": "kmeans",
    }
    several = tuple(name for name in DETECTOR_SETS if len(LEFT_OUT[name][0]) > 1)
    header = ["Flagged nodes", *(f"{name}, {len(LEFT_OUT[name][0])} left out" for name in several)]
    _write("nodes_groups", table(header, rows(values, "slides", several)), results)

    energy = _cells(networks, "energy_auroc", DETECTOR_SETS, method="APPNP", thinned=True)
    thin = [
        *rows(AUROCS, "thinned", DETECTOR_SETS),
        ["APPNP with propagated energy, AUROC", *energy],
        *rows(RATES, "thinned", DETECTOR_SETS),
    ]
    _write("nodes_thinned", table(["Percent", *DETECTOR_SETS], thin), results, networks)

    values = {k: v for k, v in AUROCS.items() if "yardstick" not in v} | RATES
    _write(
        "nodes_new_graph",
        table(["Percent", *DETECTOR_SETS], rows(values, "new graph", DETECTOR_SETS)),
        results,
    )

    others = [
        [name, ", ".join(map(str, classes))]
        + [_cells(results, v, (name,), choice=choice)[0] for v in (*AUROCS.values(), "alarms")]
        for name in DETECTOR_SETS
        for choice, classes in enumerate(LEFT_OUT[name])
        if choice
    ]
    header = ["Graph", "Left out", *(k.removesuffix(", AUROC") for k in AUROCS), "False alarms"]
    _write("nodes_other_classes", table(header, others, labels=2), results)


def _write_networks(results: Results) -> None:
    def cells(method: str, value: str, sets: tuple[str, ...] = SETS) -> list[str]:
        return _cells(results, value, sets, method=method, thinned=False)

    names = {"LMN": "LMN", "LMN's backbone alone": "backbone", **{name: name for name in BASELINES}}
    tables = []
    for value, title in (("auroc", "AUROC of the entropy"), ("accuracy", "Accuracy")):
        rows = [[label, *cells(method, value)] for label, method in names.items()]
        rows += [[f"{method}, in the slides", *row] for method, row in SLIDES[value].items()]
        tables.append(table([title, *SETS], rows))
    energy = [[name, *cells(name, "energy_auroc")] for name in BASELINES]
    tables.append(table(["AUROC of the propagated energy", *SETS], energy))
    tables.append(
        table(
            ["Familiar test nodes flagged at α = 0.05", *SETS], [["LMN", *cells("LMN", "alarms")]]
        )
    )
    results.write_table("\n\n".join(tables))

    names = {"None (the backbone)": "backbone", **{name: name for name in STRATEGIES}}
    names |= {"LMN, single level": "single level", "LMN": "LMN"}
    rows = [
        [label, *cells(method, "accuracy", STUDIED), *cells(method, "auroc", STUDIED)]
        for label, method in names.items()
    ]
    header = [f"{name}, {value}" for value in ("accuracy", "AUROC") for name in STUDIED]
    _write("nodes_studies", table(["Mixing", *header], rows), results)


def _draw_studies(results: Results) -> Figure:
    figure = Figure((11, 3.4), layout="constrained")
    *panels, curves = figure.subplots(1, len(STUDIED) + 1)
    for axes, name in zip(panels, STUDIED, strict=True):
        methods = ("backbone", *STRATEGIES, "LMN")
        for place, method in enumerate(methods):
            found = [row["accuracy"] for row in results.rows(set=name, method=method)]
            axes.plot(found, [place] * len(found), "o", color="C0", alpha=0.6)
        axes.set_yticks(range(len(methods)), methods)
        axes.set(title=f"Mixing strategies, {name}", xlabel="Accuracy (%), one dot a seed")
    for color, (method, label) in enumerate(
        {"LMN": "bi-level", "single level": "single level"}.items()
    ):
        for row in results.rows(set=STUDIED[0], method=method, seed=0):
            for part, line in (("validation", "-"), ("train", "--")):
                history = row["history"]
                curves.plot(
                    history["epoch"], history[part], f"C{color}{line}", label=f"{part}, {label}"
                )
    curves.set(title=f"Losses, {STUDIED[0]}", xlabel="Epoch", ylabel="Cross-entropy")
    if curves.lines:
        curves.legend(frameon=False)
    return figure


def _write_speed(results: Results) -> None:
    labels = {
        "GCNII": "PyG's GCNII, 200 epochs",
        "NodeDetector": "`NodeDetector`: fit, scores, p-values and classes",
        "screen": "`NodeDetector`: fit and `screen`",
        "LMN": "`LMN`: fit",
    }
    beside = [
        [label, f"{row[name]:.1f}", f"{row['GCNII'] / row[name]:.1f}"]
        for row in results.rows(work="PubMed")
        for name, label in labels.items()
    ]
    sizes = [
        [f"`{row['work']}`", f"{row['nodes']:,}", f"{row['edges']:,}"]
        + [
            f"{row[part]:.1f}" if part in row else ""
            for part in ("fit", "score", "screen", "epoch")
        ]
        + [f"{row['peak_mb'] / 1000:.1f}"]
        for row in results.rows()
        if "nodes" in row
    ]
    header = [
        "Synthetic graph",
        "Nodes",
        "Edges",
        "Fit, s",
        "Score, s",
        "Screen, s",
        "Epoch, s",
        "Peak GB",
    ]
    results.write_table(
        f"{table(['PubMed', 'Seconds', 'Times as fast'], beside)}\n\n{table(header, sizes)}"
    )
