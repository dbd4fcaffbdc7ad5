"""Wall time and peak memory."""

import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from statistics import median
from time import perf_counter

# A child's peak memory starts from its parent's, so a bare interpreter launches the command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


def side_by_side(
    calls: Mapping[str, Callable[[], object]], repeats: int = 5, warmups: int = 1
) -> dict[str, float]:
    """Return each call's median seconds. The calls take turns, so that drift hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(warmups + repeats):
        for name, call in calls.items():
            start = perf_counter()
            call()
            times[name].append(perf_counter() - start)
    return {name: median(taken[warmups:]) for name, taken in times.items()}


def run_command(command: Sequence[object]) -> dict[str, float]:
    """Run a command with its standard output discarded.

    Returns:
        Its wall `seconds`, and `peak_mb`, the peak resident memory of its largest process.

    Raises:
        subprocess.CalledProcessError: If the command fails.
    """
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    seconds, peak = subprocess.check_output(launch).split()
    unit = 1 if sys.platform == "darwin" else 1024
    return {"seconds": float(seconds), "peak_mb": int(peak) * unit / 1e6}
