"""Raw results as JSON, each row with the versions and hardware that produced it."""

import json
import os
import platform
import sys
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from hyperood.io.atomic import atomic_write

RESULTS = Path(__file__).parent / "results"

Row = dict[str, Any]

_LIBRARIES = {
    "hyperood": "hyperood",
    "torch": "torch",
    "numpy": "numpy",
    "geoopt": "geoopt",
    "sklearn": "scikit-learn",
    "torch_geometric": "torch-geometric",
    "rdkit": "rdkit",
    "grakel": "GraKeL",
    "dask": "dask",
    "FPSim2": "FPSim2",
}


class Results:
    """The rows of `folder/name.json`. Several processes may add to one file at once.

    A row has a key, which says what was run, and values, which say what was measured. Both are
    flat mappings of JSON values; NumPy numbers and arrays are accepted.

    Example:
        >>> results = Results("kmeans")
        >>> results.compute({"k": 100, "seed": 0}, lambda: {"seconds": 1.5})  # doctest: +SKIP
        {'k': 100, 'seed': 0, 'seconds': 1.5}
    """

    def __init__(self, name: str, folder: Path = RESULTS) -> None:
        self.path = folder / f"{name}.json"

    def rows(self, **wanted: Any) -> list[Row]:
        """Return the rows that hold all of `wanted`, each as its key and values in one dict."""
        return [row for row, _ in self.select(**wanted)]

    def select(self, **wanted: Any) -> list[tuple[Row, Row]]:
        """Return the same rows as `rows`, each with the machine that it ran on."""
        held = as_stored(wanted).items()
        found = ((key | values, used) for key, values, used in self._read())
        return [(row, used) for row, used in found if held <= row.items()]

    def add(self, key: Mapping[str, Any], values: Mapping[str, Any]) -> Row:
        """Store `values` under `key`, in place of any row with that key, and return the row."""
        key, values = as_stored(key), as_stored(values)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            entries = [entry for entry in self._read() if entry[0] != key]
            self._write([*entries, (key, values, machine())])
        return key | values

    def compute(self, key: Mapping[str, Any], measure: Callable[[], Mapping[str, Any]]) -> Row:
        """Return the row under `key`, and call `measure` for its values only if none is stored."""
        stored = self.rows(**key)
        return stored[0] if stored else self.add(key, measure())

    def write_table(self, markdown: str) -> None:
        """Write `folder/name.md`: the text, then a line that names hardware and versions."""
        text = f"{markdown.strip()}\n\n{provenance(used for _, used in self.select())}\n"
        self.path.with_suffix(".md").write_text(text, encoding="utf-8")

    def _read(self) -> list[tuple[Row, Row, Row]]:
        if not self.path.exists():
            return []
        stored = json.loads(self.path.read_text(encoding="utf-8"))
        return [(e["key"], e["values"], stored["machines"][e["machine"]]) for e in stored["rows"]]

    def _write(self, entries: list[tuple[Row, Row, Row]]) -> None:
        machines = list({_line(used): used for _, _, used in entries}.values())
        rows = ",\n".join(
            _line({"key": key, "values": values, "machine": machines.index(used)})
            for key, values, used in entries
        )
        with atomic_write(self.path) as draft:
            draft.write_text(f'{{"machines":{_line(machines)},"rows":[\n{rows}\n]}}\n', "utf-8")


def machine() -> Row:
    """Describe the hardware, and the versions of the libraries that this process has imported."""
    processor = platform.processor() or platform.machine()
    cores = os.cpu_count()
    if sys.platform == "linux":
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        names = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
        processor, cores = next(names, processor), len(os.sched_getaffinity(0))
    hardware = f"{cores} cores of {processor}"
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        hardware = f"{torch.cuda.get_device_name()} with {hardware}"
    versions = {"Python": platform.python_version(), "torch": version("torch")}
    for module, name in _LIBRARIES.items():
        if module in sys.modules:
            versions[name] = str(getattr(sys.modules[module], "__version__", None) or version(name))
    return {"hardware": hardware, "versions": versions}


def provenance(machines: Iterable[Row]) -> str:
    """Return a sentence for each kind of hardware, with the versions that ran on it."""
    software: dict[str, dict[str, None]] = {}
    for used in machines:
        names = (f"{name} {number}" for name, number in used["versions"].items())
        software.setdefault(used["hardware"], {}).update(dict.fromkeys(names))
    return " ".join(f"Run on {where}: {', '.join(names)}." for where, names in software.items())


def _line(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), default=lambda array: array.tolist())


def as_stored(mapping: Mapping[str, Any]) -> Row:
    """Return the mapping as it is stored: plain JSON values, floats to six digits."""
    return json.loads(_line(dict(mapping)), parse_float=lambda text: float(f"{float(text):.6g}"))
