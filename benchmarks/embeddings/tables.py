"""The tables of the embedding benchmark, from its stored rows."""

from statistics import fmean

from benchmarks.embeddings.datasets import FAMILIES
from benchmarks.store import Results, Row, provenance
from benchmarks.tables import table

HEADS: dict[str, dict] = {
    "No labels": {"labels": False},
    "Untrained head, `train=False`": {"train": False},
    'Trained, `manifold="euclidean"`': {"manifold": "euclidean"},
    'Trained, `manifold="sphere"`': {"manifold": "sphere"},
}
_KEY = ("method", "family", "set", "seed")


def write_tables(results: Results) -> None:
    """Write one Markdown file for each table, beside the stored rows."""

    def line(
        title: str, method: str, value: str, families: tuple[str, ...] = FAMILIES
    ) -> list[str]:
        found = [
            [r[value] for r in results.rows(method=method, family=f) if value in r]
            for f in families
        ]
        means = [fmean(values) if values else None for values in found]
        if families == FAMILIES:
            means.append(None if None in means else fmean(means))
        return [title, *("" if mean is None else f"{mean:.1f}" for mean in means)]

    standard: Row = {}
    for row in results.rows(method="standard"):
        standard |= row
    scores = [line(name, "standard", name) for name in standard if name not in _KEY]
    scores += [
        line("**`EmbeddingDetector`**", "default", "auc"),
        line("Its `screen`", "default", "screen"),
    ]
    labelled = FAMILIES[:3]
    heads = [line(name, name, "auc", labelled) for name in HEADS]
    heads.append(line("Trained on the ball, the default", "default", "auc", labelled))
    flags = [
        line("Novel", "default", "true"),
        line("Familiar, drawn as training was", "default", "spare"),
        line("The same, without labels", "No labels", "spare"),
        line("Familiar, from the test split", "default", "false"),
        line("The same, without labels", "No labels", "false"),
    ]
    times = [
        [name, f"{seconds:.1f}"]
        for row in results.rows(method="speed")
        for name, seconds in row.items()
        if name not in _KEY
    ]
    tables = {
        "scores": table(["AUC, %", *FAMILIES, "Mean"], scores),
        "heads": table(["AUC, %", *labelled], heads),
        "flags": table(["Flagged, %", *FAMILIES, "Mean"], flags),
        "speed": f"{table(['', 'Seconds'], times)}\n\n{provenance(m for _, m in results.select())}",
    }
    for name, text in tables.items():
        results.path.with_name(f"embeddings_{name}.md").write_text(f"{text}\n", encoding="utf-8")
