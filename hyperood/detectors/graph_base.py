"""What the graph detectors share: pack, encode, and hand the views to the `Scorer`."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperood.data import Graphs, Records, pack
from hyperood.data.colors import graph_keys
from hyperood.data.components import component_counts, highest_of_parts
from hyperood.data.edges import informative_ones
from hyperood.data.molecules import Molecule, dropped_fragments
from hyperood.data.scaffolds import scaffold_names
from hyperood.data.schema import GraphSchema, settle, with_edge_features
from hyperood.data.similarity import tanimoto
from hyperood.detectors import elements, explanation
from hyperood.detectors.base import OnError, one_each
from hyperood.detectors.explanation import Explanation, Neighbor, Prototype
from hyperood.detectors.items import ItemDetector, Items
from hyperood.detectors.labels import class_numbers
from hyperood.detectors.modes import usual_modes
from hyperood.detectors.reasons import Familiar, last_resorts
from hyperood.encoders import GraphEncoder, catalog
from hyperood.encoders.base import CHUNK, trust
from hyperood.encoders.checks import require_same
from hyperood.io.schema import GRAPHS, MOLECULES, Schema
from hyperood.scoring import Assessment, Family, Plan, Scorer, Views
from hyperood.scoring.plan import Rows, Share
from hyperood.scoring.pool import Smoother
from hyperood.scoring.scorer import Encode, Refit
from hyperood.scoring.views import in_chunks

_PROBE = slice(4)
# In a bank with more mixtures, such as one of ionic liquids, any part alone would look strange.
_MOST_MIXTURES = 0.25


class BaseGraphDetector(ItemDetector):
    """A detector of graphs and molecules. A subclass says which encoders it uses.

    `X` is a PyG or OGB data set; a list, array or Series of PyG `Data`, NetworkX graphs, RDKit
    molecules or SMILES; or what `read_graphs` returns. Each view is named "encoder/view".

    Attributes:
        encoders_: The fitted encoders, by name.
        judges_parts_: Whether a mixture of molecules scores at least as high as each of its parts.
        elements_: (119,) The bank's elements, where no moments show a new one. Otherwise None.
    """

    baseline_name = "node count"
    n_neighbors: int
    levels: Sequence[int]
    calibration: Share
    standardize: bool
    merge_tautomers: bool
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
        groups: ArrayLike | Literal["scaffold"] | None = None,
        *,
        on_error: OnError = "raise",
        progress: Callable[[int, int], None] | None = None,
    ) -> Self:
        """Learn the familiar graphs. Identical graphs count once, and their order does not matter.

        Args:
            X: The n training graphs.
            y: (n,) Class labels. Each class then has one prototype.
            groups: (n,) Each graph is calibrated as if its whole group, such as a series, were
                new. "scaffold" groups molecules by their Bemis-Murcko scaffold.
            on_error: "keep" leaves unreadable graphs out, where "raise" stops.
            progress: Called with the steps done and the steps in all: while a network trains,
                and again while the graphs are calibrated.
        """
        encoders = catalog.named(self._new_encoders())
        originals = any(encoder.reads_originals for encoder in encoders.values())
        everything = self.packer()(X, on_error=on_error, schema=None, originals=originals)
        graphs, readable = settle(_readable(everything)), everything.errors == ""
        if not originals:
            graphs = graphs.changed(edge_features=informative_ones(graphs.edge_features))
        if isinstance(groups, str):
            if groups != "scaffold":
                raise ValueError(f'groups is a value for each item or "scaffold", not {groups!r}.')
            groups = scaffold_names(graphs)
        elif groups is not None:
            groups = one_each("groups", groups, len(readable))[readable]
        _ = graphs.structure  # cached now, so that each pass over some of the graphs shares it
        classes = class_numbers(y, readable)
        plan = Plan.of(
            graph_keys(graphs),
            self.calibration,
            refits=all(encoder.refits for encoder in encoders.values()),
            groups=groups,
            classes=classes,
            max_bank=self.max_bank,
        )
        bank = graphs[plan.bank]
        for encoder in encoders.values():
            encoder.fit_with_progress(bank, progress or (lambda *_: None))
        scorer, by_parts = self._new_scorer(), self._judges_parts(bank, encoders)
        node_scales = explanation.node_scales(encoders, bank)
        bank = bank.compact()  # as large as the input until now, and the folds do not read it
        familiar = Familiar(bank.widened())
        refit = self._refitter(graphs) if (plan.folds[plan.in_bank] >= 0).any() else None
        full_moments = "moments" in encoders and trust(len(bank)) == 1
        by_elements = "counts" in encoders and bank.smiles[0] and not full_moments

        def adjust(scores: NDArray) -> NDArray:
            if by_parts:
                scores = np.maximum(scores, _floors(scorer, encoders, graphs)[plan.rows])
            return scores + (elements.training_surcharges(graphs, plan) if by_elements else 0)

        scorer.fit(
            lambda rows: in_chunks(lambda part: _encode(encoders, graphs[rows[part]]), len(rows)),
            plan,
            refit=refit,
            classes=classes,
            ids=graphs.ids,
            adjust=adjust,
            progress=progress,
        )
        self.encoders_, self.node_scales_, self.judges_parts_ = encoders, node_scales, by_parts
        self.elements_ = elements.presence(bank.widened()).max(0) if by_elements else None
        self._keep(bank, familiar)
        self._adopt(scorer, np.flatnonzero(~readable))
        return self

    @usual_modes()
    def explain(self, graph: Any, n_neighbors: int = 3) -> Explanation:
        """Say which nodes of one graph are to blame, and name its `n_neighbors` nearest graphs."""
        graph = self._pack(graph, "raise")
        if len(graph) != 1:
            raise ValueError(f"explain takes one graph, not {len(graph)}.")
        views, atlas, ids = self._views(graph), self.atlas(), self._bank.ids
        verdict = self.scorer_.assess(views, self._keys(graph), self._adjuster(graph))
        distances, rows = self.scorer_.neighbors(views, n_neighbors)
        path, point = [], views[self.scorer_.main_view].dense().cpu()
        for level, index in enumerate(atlas.paths_of(point)[0].tolist()):
            row, size = atlas.typical[level][index], int((atlas.paths[:, level] == index).sum())
            path.append(Prototype(level, index, size, ids[row], self._bank[row]))
        return Explanation(
            graph.ids[0],
            float(verdict.scores[0]),
            float(verdict.p_values[0]),
            explanation.as_given(graph, self.node_scores(graph)),
            *explanation.edge_weights(graph, self.encoders_),
            [
                Neighbor(ids[row], float(distance), self._bank[row])
                for distance, row in zip(distances[0], rows[0], strict=True)
            ],
            path,
            graph,
            self._familiar.reasons(graph)[0],
        )

    @usual_modes()
    def node_scores(self, X: Any) -> NDArray[np.float64]:
        """Return (N,) `explain`'s node scores for many graphs, in the order of the packed nodes."""
        parts = self._pack(X, "raise").chunks(CHUNK)
        return np.concatenate(
            [explanation.node_scores(part, self.encoders_, self.node_scales_) for part in parts]
        )

    def reasons(self, X: Any) -> list[list[str]]:
        """Return `explain`'s sentences for each of many graphs."""
        graphs = self._pack(X, "raise")
        return self._familiar.reasons(graphs)

    def bank_graphs(self, rows: ArrayLike) -> Graphs:
        """Return `bank_[rows]`, without unpacking the rest of a large bank."""
        return self._bank[rows]

    @cached_property
    def bank_(self) -> Graphs:
        """The training graphs that new ones are compared with."""
        return self._bank.widened()

    def transform(self, X: Any) -> Views:
        """Return every view of the graphs, by name."""
        return self.views(X)

    def notes(self, X: Any, found: Assessment, flagged: ArrayLike) -> dict[str, NDArray]:
        """Return further (n,) columns that help a reader, given what `assess` or `screen` found.

        Args:
            X: The n items.
            found: Their results.
            flagged: (n,) Those that get a `reason`.

        Returns:
            `reason`. For molecules, also `nearest_smiles`; `similarity`, the Tanimoto coefficient
            to it; and `dropped`, the SMILES of the counter-ions and solvents that were left out.
        """
        graphs, rows = self._pack(X, "keep"), found.nearest_rows
        assert rows is not None
        readable, why = rows >= 0, np.full(len(graphs), "", object)
        if (chosen := readable & (np.asarray(flagged) == 1)).any():
            stated = zip(self.reasons(graphs[chosen]), last_resorts(found)[chosen], strict=True)
            why[chosen] = [" ".join(own) or otherwise for own, otherwise in stated]
        if not self._bank.smiles[0]:
            return {"reason": why}
        nearest, similarity = np.full(len(graphs), "", object), np.full(len(graphs), np.nan)
        if readable.any():
            rows = rows[readable]
            nearest[readable] = [smiles.partition(" ")[0] for smiles in self._bank.smiles[rows]]
            similarity[readable] = tanimoto(_readable(graphs), self._bank, rows).round(3)
        dropped = dropped_fragments(graphs)
        return {
            "nearest_smiles": nearest,
            "similarity": similarity,
            "reason": why,
            "dropped": dropped,
        }

    def info(self) -> dict[str, Any]:
        """Return plain facts about the model and what it was fitted on."""
        facts, sizes = super().info(), self._bank.sizes
        facts["encoders"] = ", ".join(self.encoders_)
        facts["nodes"] = f"{sizes.min()} to {sizes.max()}, median {np.median(sizes):g}"
        if self._bank.smiles[0]:
            facts["standardized"] = self.standardize
            facts["tautomers merged"] = self.standardize and self.merge_tautomers
        return facts

    def baseline(self, X: Any) -> NDArray[np.floating]:
        """Return (n,) node counts; NaN for an unreadable graph."""
        graphs = self._pack(X, "keep")
        return np.where(graphs.errors == "", graphs.sizes, np.nan)

    def records(self, X: Any) -> Records:
        """Return graphs or molecules as numbered records."""
        if isinstance(X, Sequence) and all(isinstance(item, Molecule) for item in X):
            return Records.of(X)
        graphs = self.packer()(X)
        return Records(graphs, graphs.ids, np.arange(1, len(graphs) + 1))

    def packer(self) -> Callable[..., Graphs]:
        """Return `pack`, with this detector's settings. An unreadable item keeps its place."""
        schema = GraphSchema.of(self._bank) if hasattr(self, "_bank") else None
        originals = any(each.reads_originals for each in getattr(self, "encoders_", {}).values())
        return partial(
            pack,
            standardize=self.standardize,
            merge_tautomers=self.merge_tautomers,
            schema=schema,
            originals=originals,
            on_error="keep",
        )

    def get_state(self) -> dict[str, Any]:
        """Return what `fit` learned."""
        return {
            "encoders": {name: catalog.export(encoder) for name, encoder in self.encoders_.items()},
            "scorer": self.scorer_.get_state(),
            "bank": self._bank.get_state(),
            "familiar": vars(self._familiar),
            "judges_parts": self.judges_parts_,
            "elements": self.elements_,
            "unreadable": self.unreadable_,
            "node_scales": self.node_scales_,
        }

    def set_state(self, state: dict[str, Any], own: dict[str, GraphEncoder] | None = None) -> Self:
        """Restore what `get_state` returned. `own` holds the user's encoders, by name."""
        self.encoders_ = catalog.restore(state["encoders"], own or {}, self.device)
        bank, self.node_scales_ = Graphs.from_state(state["bank"]), state["node_scales"]
        if "familiar" in state:
            self._keep(bank, Familiar.from_state(state["familiar"]))
            self.judges_parts_, self.elements_ = state["judges_parts"], state["elements"]
        else:  # format 1 stored none of these
            self._keep(bank, Familiar(bank))
            self.judges_parts_, self.elements_ = self._judges_parts(bank, self.encoders_), None
        self._adopt(self._new_scorer().set_state(state["scorer"]), state["unreadable"])
        if own:
            saved = {name: bank.view[_PROBE] for name, bank in self.scorer_.banks_.items()}
            fault = "Your encoder does not compute what the saved one did"
            require_same(saved, self._views(self._bank[_PROBE]), fault)
        return self

    def _keep(self, bank: Graphs, familiar: Familiar) -> None:
        """Scoring reads a few of the bank's graphs at a time, so they stay compact."""
        self._bank, self._familiar = bank.compact(), familiar
        self.__dict__.pop("bank_", None)

    def _new_scorer(self) -> Scorer:
        return Scorer(
            self.n_neighbors, levels=self.levels, device=self.device, random_state=self.random_state
        )

    def _judges_parts(self, bank: Graphs, encoders: dict[str, GraphEncoder]) -> bool:
        """Whether a mixture scores at least as its strangest part, so that no drug hides one."""
        if not (self.standardize and bank.smiles[0]):
            return False
        takes_parts = not any(encoder.reads_originals for encoder in encoders.values())
        return takes_parts and bool(np.mean(component_counts(bank) > 1) <= _MOST_MIXTURES)

    def _adjuster(self, data: Graphs) -> Smoother | None:
        least = _floors(self.scorer_, self.encoders_, data) if self.judges_parts_ else 0
        added = 0 if self.elements_ is None else elements.surcharges(data, self.elements_)
        return lambda scores: np.maximum(scores, least) + added

    def _refitter(self, graphs: Graphs) -> Refit:
        """Return the function that fits new encoders on some rows of `graphs`."""
        refits = {n: e.refitter(graphs) for n, e in catalog.named(self._new_encoders()).items()}

        def refit(rows: Rows) -> Encode:
            fitted = {name: each(rows) for name, each in refits.items()}
            return lambda wanted: _joined({name: each(wanted) for name, each in fitted.items()})

        return refit

    def _pool_refitter(self, data: Graphs) -> Callable[[Rows], Refit] | None:
        if not all(encoder.refits for encoder in self.encoders_.values()):
            return None
        # Those encoders read a large pack only through selections, which are wide again.
        if len(self._bank.labels) > CHUNK and self.encoders_.keys() <= {"counts", "moments"}:
            return lambda rows: self._refitter(
                Graphs.concat([self._bank, data[rows].compact()]).compact()
            )
        return lambda rows: self._refitter(Graphs.concat([self._bank.widened(), data[rows]]))

    def _pack(self, X: Any, on_error: OnError) -> Graphs:
        self._require_fit()
        return with_edge_features(self.packer()(X, on_error=on_error), self._bank.edge_features)

    def _read(self, X: Any, on_error: OnError) -> Items:
        graphs = self._pack(X, on_error)
        return Items(_readable(graphs), graphs.ids, graphs.errors)

    def _described(self, families: list[Family], data: Graphs) -> list[Family]:
        return explanation.with_substructures(families, data, self._bank)

    def _input_name(self) -> str:
        return str(GraphSchema.of(self._bank))

    def _plain_schema(self) -> Schema:
        return Schema(MOLECULES if GraphSchema.of(self._bank).molecules else GRAPHS)

    def _chunks(self, data: Graphs) -> Iterable[Graphs]:
        for part in data.chunks(CHUNK):
            _ = part.structure  # cached, for the keys and the encoders to share
            yield part

    def _keys(self, data: Graphs) -> NDArray[np.int64]:
        return graph_keys(data)

    def _views(self, data: Graphs) -> Views:
        if not len(data):
            return {name: bank.view[:0] for name, bank in self.scorer_.banks_.items()}
        return _encode(self.encoders_, data)


def _encode(encoders: dict[str, GraphEncoder], graphs: Graphs) -> Views:
    return _joined({name: each.transform_in_chunks(graphs) for name, each in encoders.items()})


def _floors(scorer: Scorer, encoders: dict[str, GraphEncoder], graphs: Graphs) -> NDArray:
    return highest_of_parts(graphs, lambda parts: scorer.score(_encode(encoders, parts))[0])


def _joined(views: dict[str, Views]) -> Views:
    return {f"{name}/{key}": view for name, own in views.items() for key, view in own.items()}


def _readable(graphs: Graphs) -> Graphs:
    readable: NDArray[np.bool_] = graphs.errors == ""
    return graphs if readable.all() else graphs[readable]
