"""Score on a Dask cluster, with the chunk function that one machine uses."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd

from hyperood.batch.feeding import in_chunks
from hyperood.batch.runner import score_chunk
from hyperood.batch.workers import Item, Result, one_thread
from hyperood.data import Records
from hyperood.detectors.items import ItemDetector
from hyperood.version import __version__

try:
    from dask import delayed
    from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker
    from distributed.client import FutureCancelledError
except ImportError as error:
    raise ImportError('This needs Dask: pip install "dask[dataframe,distributed]"') from error

PATIENCE = 120  # seconds to wait for a worker, when a cluster has none
_COLUMNS = {
    "score": float,
    "p_value": float,
    "ood": "Int8",
    "nearest": "string",
    "error": "string",
    "known": "Int8",
    "nearest_smiles": "string",
    "similarity": float,
    "reason": "string",
    "dropped": "string",
}


def score_dataframe(
    detector: ItemDetector, frame: Any, column: str = "smiles", *, alpha: float = 0.05
) -> Any:
    """Score a Dask DataFrame of molecules, lazily.

    The detector is one task in the graph, so it goes to each worker once.

    Args:
        detector: A fitted graph detector.
        frame: The Dask DataFrame.
        column: Its column of SMILES.
        alpha: The share of familiar items that may be flagged.

    Returns:
        The frame, with the further columns of `score_chunks`, from `score` to `dropped`.
        Its own column of one of those names gets the prefix `input_`.
    """
    if column not in frame.columns:
        raise ValueError(f"There is no column {column!r}, only {list(frame.columns)}.")
    detector.flag(np.zeros(0), alpha)  # warn of an alpha out of reach here, and not on a worker
    frame = frame.assign(score_input=frame[column])
    for name in _COLUMNS:
        frame = frame.rename(columns={name: f"input_{name}"})
    model = delayed(detector, name=f"detector-{uuid4().hex}", traverse=False)
    meta = _score_partition(frame._meta, detector, alpha)
    return frame.map_partitions(_same_version(_score_partition), model, alpha, meta=meta)


def _score_partition(part: pd.DataFrame, detector: ItemDetector, alpha: float) -> pd.DataFrame:
    chunks = in_chunks(Records.of(part["score_input"].tolist()))
    with one_thread():
        found = pd.concat(pd.DataFrame(score_chunk(detector, alpha, chunk)) for chunk in chunks)
    columns = {
        name: found[name].astype(kind).array for name, kind in _COLUMNS.items() if name in found
    }
    return part.drop(columns="score_input").assign(**columns)


def _same_version(function: Callable) -> Callable:
    """Return `function`, for workers with this version of hyperood; any other refuses it."""
    ours, module, name = __version__, function.__module__, function.__name__

    # It travels as code, and names no part of hyperood that another version may lack.
    def checked(*arguments: Any) -> Any:
        from importlib import import_module

        try:
            theirs = f"hyperood {import_module('hyperood').__version__}"
        except ImportError:
            theirs = "no hyperood"
        if theirs != f"hyperood {ours}":
            raise ValueError(f"A Dask worker has {theirs}, and needs hyperood {ours}.")
        return getattr(import_module(module), name)(*arguments)

    return checked


class _Resident(WorkerPlugin):
    """Holds a function on each worker. The scheduler also gives it to workers that join later."""

    def __init__(self, function: Callable) -> None:
        self.function = function


def _call_resident(name: str, item: Any) -> Any:
    plugin: Any = get_worker().plugins[name]
    with one_thread():
        return plugin.function(item)


def map_on_cluster(
    function: Callable[[Item], Result], items: Iterable[Item], scheduler: str | Client
) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order. Dask redoes the work of a worker that dies.

    Args:
        function: Goes to each worker once.
        items: Read at most three items a worker thread ahead of the results.
        scheduler: The scheduler's address, or a client of it.
    """
    with ExitStack() as stack:
        if not isinstance(scheduler, Client):
            scheduler = stack.enter_context(Client(scheduler, set_as_default=False))
        client: Any = scheduler
        for outcome in client.run(_same_version(int), on_error="return").values():
            if isinstance(outcome, Exception):
                raise outcome
        call = _same_version(_call_resident)  # also for workers that join later
        name = f"hyperood-{uuid4().hex}"
        client.register_plugin(_Resident(function), name)
        stack.callback(_unregister, client, name)
        pending: deque[Future] = deque()
        window = 0
        for index, item in enumerate(items):
            if index % max(window, 1) == 0:  # workers come and go
                window = 3 * sum(client.nthreads().values())
            pending.append(client.submit(call, name, item, pure=False, priority=-index))
            while len(pending) > window:
                yield _result(client, pending.popleft())
        while pending:
            yield _result(client, pending.popleft())


def _unregister(client: Client, name: str) -> None:
    with suppress(OSError, RuntimeError):  # the scheduler may be gone, and that is the error to see
        client.unregister_worker_plugin(name)


def _result(client: Client, future: Future) -> Any:
    while True:
        try:
            return future.result(PATIENCE)
        except TimeoutError:
            if not client.nthreads():
                raise ConnectionError("The Dask cluster has no workers.") from None
        except KilledWorker as error:
            raise ChildProcessError("Dask workers keep dying on one chunk.") from error
        except FutureCancelledError as error:
            raise ConnectionError("The connection to the Dask scheduler was lost.") from error
