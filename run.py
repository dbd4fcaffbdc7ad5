"""Set up .venv in this folder, then run the demo or the tests. It needs only Python and pip."""

import argparse
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TORCH = "torch==2.13.0"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
# For each task: what to install, and the module to run.
TASKS = {
    "demo": (".", ["hyperood", "demo"]),
    "test": (".[dev]", ["pytest", "-q", "--numprocesses=auto", "--maxprocesses=4"]),
}


def pip(*arguments: str, required: bool = True) -> bool:
    """Run pip, and show its output only if a required step fails."""
    command = [str(PYTHON), "-m", "pip", "--disable-pip-version-check", "--no-input", *arguments]
    result = subprocess.run(command, cwd=ROOT, capture_output=True)
    if result.returncode and required:
        sys.stderr.buffer.write(result.stdout + result.stderr)
        sys.exit(f"Set-up failed at: pip {' '.join(arguments)}")
    return result.returncode == 0


def install_cpu_torch() -> None:
    """Try for a CPU build, since PyPI's build for Linux brings several GB of CUDA libraries.

    pip's own sources come first, then PyTorch's index. If neither has one, the next step takes
    the ordinary build.
    """
    install = ["install", "--no-deps", "--timeout=15", "--retries=1", f"{TORCH}+cpu"]
    if not pip(*install, required=False):
        pip(*install, "--index-url", CPU_INDEX, required=False)


def set_up(requirement: str, torch_index: str | None) -> None:
    """Install what is missing. A second run with the same setup.cfg does nothing."""
    recipe = (ROOT / "setup.cfg").read_bytes() + f"{requirement} {TORCH}".encode()
    stamp = VENV / f"installed-{hashlib.sha256(recipe).hexdigest()[:16]}"
    if stamp.exists() and not torch_index:
        return
    print("Installing into .venv; the first time takes a few minutes.", flush=True)
    if not pip_works():
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    if torch_index:
        pip("install", "--force-reinstall", "--no-deps", "--index-url", torch_index, TORCH)
        pip("install", "--extra-index-url", torch_index, TORCH)
    elif sys.platform == "linux" and not pip("show", "torch", required=False):
        install_cpu_torch()
    pip("install", TORCH, "--editable", requirement)
    stamp.touch()


def pip_works() -> bool:
    """Tell a usable .venv from a missing or half-made one."""
    return PYTHON.exists() and pip("--version", required=False)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other arguments go to `hyperood demo` or to pytest."
    )
    parser.add_argument("task", choices=TASKS)
    parser.add_argument(
        "--torch-index",
        metavar="URL",
        help="take torch from this index, such as https://pypi.org/simple for Linux's CUDA build",
    )
    arguments, others = parser.parse_known_args()
    if sys.version_info < (3, 11):  # noqa: UP036 - this script runs before anything is installed
        sys.exit("hyperood needs Python 3.11 or later.")
    requirement, module = TASKS[arguments.task]
    set_up(requirement, arguments.torch_index)
    if arguments.task == "test":
        os.environ.setdefault("OMP_NUM_THREADS", "1")  # pytest runs a process on each core
    return subprocess.call([str(PYTHON), "-m", *module, *others], cwd=ROOT)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
