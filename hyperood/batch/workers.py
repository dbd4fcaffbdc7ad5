"""Map a function over a stream on all cores, in order and in constant memory.

RDKit's parser holds the interpreter lock, so the work goes to processes. loky's pool would not do.
Each of its fresh interpreters takes over 3 s to load torch. And its workers share one pipe, so that
with forked ones it waits for ever if one dies halfway through a reply. Here each has its own pipe.
"""

import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, islice
from multiprocessing import current_process, get_context
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

import torch
from joblib import cpu_count
from joblib.externals.loky.backend import get_context as get_loky_context
from threadpoolctl import ThreadpoolController, threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")

# A fork starts at once and shares the model's memory. It is unsafe on macOS and absent on Windows;
# there loky starts fresh interpreters, which unlike "spawn" don't run the caller's script again.
FORK = sys.platform == "linux"


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch and BLAS to one thread.

    Sums are then taken in the same order whatever the number of cores, and a forked worker never
    waits for the OpenMP threads of its parent, which it did not inherit.

    Only the main thread changes the settings that the whole process shares: several threads would
    each restore what another had set. Any other thread limits OpenMP, which it has to itself.
    """
    threads = torch.get_num_threads()  # which also gives a new thread its setting
    if threading.current_thread() is not threading.main_thread():
        with ThreadpoolController().select(user_api="openmp").limit(limits=1):
            yield
        return
    with threadpool_limits(1):
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def map_in_order(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int | None = None,
    prepare: Callable[[], object] | None = None,
) -> Iterator[Result]:
    """Yield `function(item)` for each item, each computed on one thread.

    Args:
        function: Goes to each worker once. Its exceptions are raised here.
        items: Read at most two items a worker ahead of the results.
        workers: How many processes; by default one for each core that this process may use. With
            one worker or one item, no process is started.
        prepare: Called before workers are forked, so that they share what it builds.

    Raises:
        ChildProcessError: A worker died.
    """
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, not {workers}.")
    items = iter(items)
    # A daemon, such as a Dask worker, may not have children.
    first = list(islice(items, 1 if current_process().daemon else workers or cpu_count()))
    if len(first) > 1:
        if prepare and FORK:
            with one_thread():
                prepare()
        with _start_workers(function, len(first)) as pipes:
            yield from _share_out(chain(first, items), pipes)
        return
    for item in chain(first, items):
        with one_thread():
            result = function(item)
        yield result


@contextmanager
def _start_workers(function: Callable, count: int) -> Iterator[list[Connection]]:
    context: Any = get_context("fork") if FORK else get_loky_context("loky")
    pipes, processes = [], []
    try:
        for _ in range(count):
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(function, theirs, ours), daemon=True)
            process.start()
            theirs.close()
            pipes.append(ours)
            processes.append(process)
        yield pipes
    finally:
        for pipe, process in zip(pipes, processes, strict=True):
            process.terminate()
            process.join()
            pipe.close()


def _serve(function: Callable, pipe: Connection, parents_end: Connection) -> None:
    parents_end.close()  # so that the pipe, and then this worker, ends if the parent is killed
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with one_thread(), suppress(EOFError, OSError):
        while True:
            item = pipe.recv()
            try:
                reply = function(item)
            except Exception as error:
                error.add_note(traceback.format_exc())
                reply = error
            pipe.send(reply)


def _share_out(items: Iterator, pipes: list[Connection]) -> Iterator:
    """Give each item to the first idle worker, and yield the replies in the items' order."""
    idle = list(pipes)
    busy: dict[Any, int] = {}
    replies: dict[int, Any] = {}
    sent = yielded = 0
    upcoming = list(islice(items, 1))  # read while the workers compute
    while upcoming or yielded < sent:
        if upcoming and idle and sent < yielded + 2 * len(pipes):
            pipe = idle.pop()
            with _expecting_live_worker():
                pipe.send(upcoming.pop())
            busy[pipe] = sent
            sent += 1
            upcoming.extend(islice(items, 1))
        elif yielded in replies:
            reply = replies.pop(yielded)
            if isinstance(reply, Exception):
                raise reply
            yield reply
            yielded += 1
        else:
            ready: list[Any] = wait(busy)
            for pipe in ready:
                with _expecting_live_worker():
                    replies[busy.pop(pipe)] = pipe.recv()
                idle.append(pipe)


@contextmanager
def _expecting_live_worker() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError) as error:
        raise ChildProcessError(
            "A worker process died; if memory ran out, use fewer workers."
        ) from error
