"""What the graph detectors share: pack, split, encode, and hand the views to the core."""

import inspect
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from hyperood.data import Graphs, pack
from hyperood.data.colors import graph_keys
from hyperood.detectors import explanation
from hyperood.detectors.base import ItemDetector, OnError, one_each
from hyperood.detectors.embedding import EmbeddingDetector
from hyperood.detectors.explanation import Explanation, Neighbor, Prototype
from hyperood.detectors.modes import usual_modes
from hyperood.encoders import GraphEncoder, catalog
from hyperood.encoders.checks import require_same
from hyperood.scoring import Assessment, Screening, Split, Views
from hyperood.scoring.atlas import Atlas
from hyperood.scoring.results import join_assessments
from hyperood.scoring.screening import check_pool
from hyperood.scoring.split import Share, split_rows
from hyperood.scoring.views import checked, concat, select

# Graphs are encoded this many nodes at a time, which bounds memory.
_CHUNK = 32_768
_PROBE = slice(4)


class BaseGraphDetector(ItemDetector):
    """A detector of graphs and molecules. A subclass says which encoders it uses.

    `X` is a PyG or OGB data set; a list, array or Series of PyG `Data`, NetworkX graphs, RDKit
    molecules or SMILES; or what `read_graphs` returns.

    Attributes:
        encoders_: The fitted encoders, by name.
        core_: The `EmbeddingDetector` that scores their views.
        bank_: The training graphs that new ones are compared with.
    """

    calibration: Share
    standardize: bool
    max_bank: int
    device: str
    random_state: int | None

    def _new_encoders(self) -> list[GraphEncoder]:
        raise NotImplementedError

    @usual_modes()
    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        on_error: OnError = "raise",
        progress: Callable[[int, int], None] | None = None,
    ) -> Self:
        """Learn the familiar graphs. Identical graphs and stereoisomers count once.

        Args:
            X: The n training graphs.
            y: (n,) Class labels. Each class then has one prototype.
            groups: (n,) Graphs of one group, such as a series, are held out together or not at all.
            on_error: "keep" leaves unreadable graphs out, where "raise" stops.
            progress: Called with the steps done and the steps in all, during training.
        """
        encoders = catalog.named(self._new_encoders())
        everything = pack(X, standardize=self.standardize, on_error=on_error)
        graphs, readable = _readable(everything), everything.errors == ""
        if y is not None:
            y = one_each("y", y, len(readable))[readable]
        if groups is not None:
            groups = one_each("groups", groups, len(readable))[readable]
        split = split_rows(
            graph_keys(graphs, stereo=False),
            self.calibration,
            groups=groups,
            classes=y,
            max_bank=self.max_bank,
            random_state=self.random_state,
        )
        rows = np.concatenate(split)
        used = graphs[rows]
        _ = used.structure  # cached now, so that each pass over a slice or chunk shares it
        bank = used[: len(split.bank)]
        for encoder in encoders.values():
            reports = "progress" in inspect.signature(encoder.fit).parameters
            encoder.fit(bank, **({"progress": progress} if reports else {}))
        core = EmbeddingDetector(device=self.device, random_state=self.random_state).fit(
            _encode(encoders, used),
            None if y is None else np.asarray(y)[rows],
            ids=used.ids,
            split=Split(*np.split(np.arange(len(rows)), [len(bank)])),
            keys=graph_keys(used),
        )
        self.node_scales_ = explanation.node_scales(encoders, bank)
        self.bank_ = replace(bank)  # without the cache, which would travel to every worker
        self.encoders_, self.core_, self.n_items_ = encoders, core, len(graphs)
        self.n_calibration_ = core.n_calibration_
        return self

    @usual_modes()
    def assess(self, X: Any, *, on_error: OnError = "raise") -> Assessment:
        """Return scores, p-values and nearest training graphs, in one pass."""
        graphs = self._pack(X, on_error)
        parts = _readable(graphs).chunks(_CHUNK)
        found = join_assessments([self.core_.assess(self._views(part)) for part in parts])
        return found.among(graphs.ids, graphs.errors)

    @usual_modes()
    def screen(self, pool: Any, fdr: float = 0.1, *, on_error: OnError = "raise") -> Screening:
        """Judge a pool together, so that on average at most `fdr` of the flags are false.

        It learns what sets the pool apart from the training graphs, and leans on each graph's
        score alone where little does. Identical graphs count once, and share their result.
        """
        everything = self._pack(pool, on_error)
        graphs = _readable(everything)
        check_pool(len(graphs), fdr)
        parts = [(self._views(part), graph_keys(part)) for part in graphs.chunks(_CHUNK)]
        views, keys = zip(*parts, strict=True)
        found = self.core_.screen(concat(views), fdr, keys=np.concatenate(keys))
        return found.among(everything.ids, everything.errors)

    @usual_modes()
    def explain(self, graph: Any, n_neighbors: int = 3) -> Explanation:
        """Say which nodes of one graph are to blame, and which training graphs it is closest to."""
        graph = self._pack(graph, "raise")
        if len(graph) != 1:
            raise ValueError(f"explain takes one graph, not {len(graph)}.")
        views, atlas, ids = self._views(graph), self.atlas(), self.bank_.ids
        verdict = self.core_.assess(views)
        distances, rows = self.core_.neighbors(views, n_neighbors)
        path = []
        for level, index in enumerate(atlas.paths_of(self.core_.embed(views))[0].tolist()):
            row, size = atlas.typical[level][index], int((atlas.paths[:, level] == index).sum())
            path.append(Prototype(level, index, size, ids[row], self.bank_[row]))
        return Explanation(
            graph.ids[0],
            float(verdict.scores[0]),
            float(verdict.p_values[0]),
            explanation.node_scores(graph, self.encoders_, self.node_scales_),
            *explanation.edge_weights(graph, self.encoders_),
            [
                Neighbor(ids[row], float(distance), self.bank_[row])
                for distance, row in zip(distances[0], rows[0], strict=True)
            ],
            path,
            graph,
        )

    @usual_modes()
    def transform(self, X: Any) -> Views:
        """Return every view of the graphs, each named "encoder/view"."""
        return self._views(self._pack(X, "raise"))

    def atlas(self) -> Atlas:
        """Return `bank_` and its prototypes as points in the weightiest view, for pictures."""
        self._require_fit()
        return self.core_.atlas()

    def embed(self, X: Any) -> Tensor:
        """Return the (n, d) points of the graphs on the manifold of the `atlas`."""
        views = self.transform(X)
        return self.core_.embed(views)

    def info(self) -> dict[str, Any]:
        """Return plain facts about the model and what it was fitted on."""
        self._require_fit()
        sizes = self.bank_.sizes
        facts = self.core_.info() | {
            "detector": type(self).__name__,
            "input": _kind(self.bank_),
            "training items": self.n_items_,
            "encoders": ", ".join(self.encoders_),
            "nodes": f"{sizes.min()} to {sizes.max()}, median {np.median(sizes):g}",
        }
        return facts | ({"standardized": self.standardize} if self.bank_.smiles[0] else {})

    def _pack(self, X: Any, on_error: OnError) -> Graphs:
        self._require_fit()
        graphs = pack(X, standardize=self.standardize, on_error=on_error)
        if len(graphs.labels) and _kind(graphs) != _kind(self.bank_):
            raise ValueError(
                f"The model was fitted on {_kind(self.bank_)}, but these are {_kind(graphs)}."
            )
        return graphs

    def _views(self, graphs: Graphs) -> Views:
        if not len(graphs):
            return select(self.core_.held_out_, slice(0))
        return _encode(self.encoders_, graphs)

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        return {
            "encoders": {name: catalog.export(encoder) for name, encoder in self.encoders_.items()},
            "core": self.core_.get_state(),
            "bank": {field.name: getattr(self.bank_, field.name) for field in fields(Graphs)},
            "n_items": self.n_items_,
            "node_scales": self.node_scales_,
        }

    def set_state(self, state: dict[str, Any], own: dict[str, GraphEncoder] | None = None) -> Self:
        """Restore what `get_state` returned. `own` holds the user's encoders, by name."""
        self.encoders_ = catalog.restore(state["encoders"], own or {}, self.device)
        core = EmbeddingDetector(device=self.device, random_state=self.random_state)
        self.core_, self.bank_ = core.set_state(state["core"]), Graphs(**state["bank"])
        self.n_items_, self.node_scales_ = state["n_items"], state["node_scales"]
        self.n_calibration_ = core.n_calibration_
        if own:
            saved = {name: bank.view[_PROBE] for name, bank in self.core_.banks_.items()}
            fault = "Your encoder does not compute what the saved one did"
            require_same(saved, self._views(self.bank_[_PROBE]), fault)
        return self


def _encode(encoders: dict[str, GraphEncoder], graphs: Graphs) -> Views:
    parts = [
        {
            f"{name}/{key}": view
            for name, encoder in encoders.items()
            for key, view in checked(encoder.transform(part)).items()
        }
        for part in graphs.chunks(_CHUNK)
    ]
    return concat(parts)


def _readable(graphs: Graphs) -> Graphs:
    readable: NDArray[np.bool_] = graphs.errors == ""
    return graphs if readable.all() else graphs[readable]


def _kind(graphs: Graphs) -> str:
    if any(graphs.smiles):
        return "molecules"
    labels, attributes = graphs.labels.shape[1], graphs.attributes.shape[1]
    return f"graphs with {labels} label and {attributes} attribute columns"
