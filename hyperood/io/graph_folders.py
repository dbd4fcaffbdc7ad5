"""Data sets in the folder layouts of TUDataset and OGB."""

import gzip
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hyperood.data.assembly import RawGraphs
from hyperood.data.edges import real_features
from hyperood.data.graphs import offsets
from hyperood.data.tensors import edge_categories, split_features
from hyperood.io.graph_files import check_node_count
from hyperood.io.schema import GRAPHS, Choices, Contents, Entry, Schema
from hyperood.io.sources import FREE_BYTES, Source, visible_files

_BEST_RATIO = 1032  # of gzip
_INDICATOR = "_graph_indicator.txt"


def data_set_place(folder: Any) -> Any:
    """Return the folder or its `raw` folder if that holds a TU or OGB data set, and else None."""
    for place in (folder, folder / "raw"):
        is_folder = place.is_dir() and (place is folder or place.exists())
        if is_folder and (_tu_names(place) or _ogb_file(place, "num-node-list").exists()):
            return place
    return None


def data_set_graphs(source: Source, choices: Choices) -> Contents:
    """Read a TU or OGB folder. Its one column is `label`."""
    if choices.structure or choices.id or set(choices.keep) - {"label"}:
        raise source.error("a data set has only one column to keep, 'label'")
    place = data_set_place(source.path)
    names = _tu_names(place)
    if len(names) > 1:
        raise source.error("it holds several TU data sets; give each its own folder")
    if names:
        raw, labels = _read_tu(place, names[0]), place / f"{names[0]}_graph_labels.txt"
    else:
        raw, labels = _read_ogb(place), _ogb_file(place, "graph-label")
    return Contents(Schema(GRAPHS), _entries(raw, labels, choices))


def _tu_names(folder: Any) -> list[str]:
    names = (path.name for path in visible_files(folder))
    return [name.removesuffix(_INDICATOR) for name in names if name.endswith(_INDICATOR)]


def _entries(raw: RawGraphs, label_file: Path, choices: Choices) -> Iterator[Entry]:
    targets = [line.strip() for line in Source(label_file).lines] if choices.keep else []
    if choices.keep and len(targets) < len(raw.sizes):
        raise ValueError(f"{label_file} has fewer lines than there are graphs")
    features = raw.edge_features
    node_ptr, edge_ptr = offsets(raw.sizes).tolist(), offsets(raw.edge_counts).tolist()
    for g in range(len(raw.sizes)):
        nodes, edges = slice(*node_ptr[g : g + 2]), slice(*edge_ptr[g : g + 2])
        graph = RawGraphs(
            raw.sizes[g : g + 1],
            raw.edge_counts[g : g + 1],
            raw.edges[edges],
            raw.edge_labels[edges],
            raw.labels[nodes],
            raw.attributes[nodes],
            features and {name: values[edges] for name, values in features.items()},
        )
        yield Entry(graph, "", targets[g : g + 1])


def _read_tu(folder: Path, name: str) -> RawGraphs:
    """Labels keep the values in the files, so that they mean the same in every data set."""
    indicator, edge_file = folder / f"{name}_graph_indicator.txt", folder / f"{name}_A.txt"
    owners = _numbers(indicator, np.int32, width=1)[:, 0] - 1
    edges = _numbers(edge_file, np.int32, width=2) - 1
    _check_range(indicator, owners[:, None], len(owners), "graph")
    _check_range(edge_file, edges, len(owners), "node")
    labels = _optional(folder / f"{name}_node_labels.txt", np.int64, len(owners))
    attributes = _optional(folder / f"{name}_node_attributes.txt", np.float64, len(owners))
    edge_labels = edge_categories(
        _optional(folder / f"{name}_edge_labels.txt", np.int64, len(edges))
    )
    edge_values = _optional(folder / f"{name}_edge_attributes.txt", np.float64, len(edges))

    sizes, node_order = np.bincount(owners), np.argsort(owners, kind="stable")
    positions = np.empty(len(owners), np.int32)
    positions[node_order] = np.arange(len(owners)) - np.repeat(offsets(sizes)[:-1], sizes)
    edge_owners = owners[edges[:, 0]]
    crossing = edge_owners != owners[edges[:, 1]]
    edges = positions[edges]
    edges[crossing] = -1  # makes that graph an error record
    if (np.diff(edge_owners) < 0).any():
        order = np.argsort(edge_owners, kind="stable")
        edges, edge_labels, edge_values = edges[order], edge_labels[order], edge_values[order]
    edge_counts = np.bincount(edge_owners, minlength=len(sizes))
    nodes = labels[node_order], attributes[node_order]
    return RawGraphs(sizes, edge_counts, edges, edge_labels, *nodes, real_features(edge_values))


def _read_ogb(folder: Path) -> RawGraphs:
    """Features follow OGB's own loader: whole numbers throughout are integers."""
    sizes = _numbers(_ogb_file(folder, "num-node-list"), np.int64, width=1)[:, 0]
    counts = _numbers(_ogb_file(folder, "num-edge-list"), np.int64, len(sizes), width=1)[:, 0]
    edges = _numbers(_ogb_file(folder, "edge"), np.int32, counts.sum(), width=2)

    if min(sizes.min(initial=0), counts.min(initial=0)) < 0:
        raise ValueError(f"{folder}: a count of nodes or of edges is negative")
    if not _ogb_file(folder, "node-feat").exists():
        try:
            check_node_count(sum(sizes.tolist()), len(edges))
        except ValueError as error:
            raise Source(_ogb_file(folder, "num-node-list")).error(str(error)) from None

    def features(name: str, count: int) -> NDArray:
        path = _ogb_file(folder, name)
        whole = path.exists() and all(
            set(line) <= set("0123456789-, \n") for line in Source(path).peek(1000)
        )
        return _optional(path, np.int64 if whole else np.float64, count)

    values = features("edge-feat", len(edges))
    nodes = split_features(features("node-feat", sizes.sum()))
    return RawGraphs(sizes, counts, edges, edge_categories(values), *nodes, real_features(values))


def _ogb_file(folder: Path, name: str) -> Path:
    path = folder / f"{name}.csv"
    return path if path.exists() else folder / f"{name}.csv.gz"


def _optional(path: Path, dtype: DTypeLike, count: int) -> NDArray:
    return _numbers(path, dtype, count) if path.exists() else np.empty((count, 0), dtype)


def _numbers(
    path: Path, dtype: DTypeLike, count: int | None = None, width: int | None = None
) -> NDArray:
    """Read comma-separated numbers as a matrix, of the given height and width."""
    source = Source(path)
    in_place = isinstance(path, Path)  # NumPy reads a path fastest
    if in_place and path.suffix == ".gz" and path.stat().st_size * _BEST_RATIO > FREE_BYTES:
        with source.open() as stream:  # which bounds the expansion
            while stream.read(1 << 20):
                pass
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # about blank lines and empty files
        try:
            values = np.loadtxt(
                path if in_place else source.lines,
                dtype,
                delimiter=",",
                ndmin=2,
                encoding="utf-8-sig",
            )
        except (ValueError, EOFError, zlib.error, gzip.BadGzipFile):
            values = _numbers_by_line(Source(path), dtype)
    if values.size == 0:
        values = values.reshape(0, width or 0)
    if width not in (None, values.shape[1]):
        raise source.error(f"expected {width} numbers on a line, not {values.shape[1]}", 1)
    if count not in (None, len(values)):
        raise source.error(f"it has {len(values):,} lines where the other files need {count:,}")
    return values


def _numbers_by_line(source: Source, dtype: DTypeLike) -> NDArray:
    """The slow way, which allows other spacing and can name a faulty line."""
    rows: list[NDArray] = []
    for number, line in enumerate(source.lines, 1):
        if cells := line.replace(",", " ").split():
            try:
                rows.append(np.array(cells, dtype))
            except (ValueError, OverflowError):
                raise source.error(
                    f"expected {np.dtype(dtype)} values, not {line.strip()[:40]!r}", number
                ) from None
            if len(cells) != len(rows[0]):
                raise source.error(f"{len(cells)} numbers, after lines of {len(rows[0])}", number)
    return np.array(rows, dtype, ndmin=2)


def _check_range(path: Path, values: NDArray, count: int, kind: str) -> None:
    if values.size and (values.min() < 0 or values.max() >= count):
        line = int(((values < 0) | (values >= count)).any(axis=1).argmax()) + 1
        raise Source(path).error(f"{kind} numbers must run from 1 to at most {count:,}", line)
