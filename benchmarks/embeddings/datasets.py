"""CLINC150, scikit-learn's digits and ADBench, as tasks.

The data folder holds `clinc/data_full.json` from github.com/clinc/oos-eval, and any of the files of
github.com/Minqi824/ADBench under `adbench/`, in that repository's folders.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.datasets import load_digits

from hyperood.io.atomic import atomic_write

CLINC = ("CLINC out of scope", "CLINC near")
FAMILIES = (*CLINC, "Digits", "Images", "MVTec", "Tables", "Text")
_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_FOLDERS = {"Classical": "Tables", "CV": "Images", "NLP": "Text"}


class Task(NamedTuple):
    """Training rows with their classes or None, and familiar and novel test rows.

    `spare` rows are drawn just as the training rows are. CLINC's own test sentences are not.
    """

    train: NDArray
    classes: NDArray | None
    familiar: NDArray
    novel: NDArray
    spare: NDArray


def catalog(root: Path) -> dict[str, tuple[str, Callable[[np.random.Generator], Task]]]:
    """Return each set that the folder has: its family, and the function that draws its task."""
    found: dict = {"digits": ("Digits", _digits)}
    if (root / "clinc" / "data_full.json").exists():
        found["clinc_oos"] = CLINC[0], partial(_clinc, root / "clinc", 0)
        found["clinc_near"] = CLINC[1], partial(_clinc, root / "clinc", 38)
    for path in sorted(root.glob("adbench/*/*.npz")):
        family = "MVTec" if "MVTec" in path.name else _FOLDERS[path.parent.name.split("_")[0]]
        found[f"{path.parent.name}/{path.stem}"] = family, partial(_adbench, path)
    return found


def _task(
    rng: np.random.Generator, train: NDArray, classes: NDArray | None, *tested: NDArray
) -> Task:
    familiar, novel = rng.permutation(tested[0])[:1500], rng.permutation(tested[1])[:600]
    return Task(train, classes, familiar, novel, tested[2] if tested[2:] else familiar)


def _digits(rng: np.random.Generator) -> Task:
    images, digits = load_digits(return_X_y=True)
    train = (digits < 6) & (rng.random(len(digits)) < 0.7)
    familiar = images[(digits < 6) & ~train]
    return _task(rng, images[train], digits[train], familiar, images[digits >= 6])


def _adbench(path: Path, rng: np.random.Generator) -> Task:
    with np.load(path) as stored:
        rows, novel = stored["X"].astype(np.float64), stored["y"].ravel() == 1
    normal = rng.permutation(rows[~novel])
    train, familiar = np.split(normal, [min(int(0.6 * len(normal)), 3000)])
    return _task(rng, train, None, familiar, rows[novel])


def _clinc(folder: Path, left_out: int, rng: np.random.Generator) -> Task:
    """Novel sentences are those of the intents that are left out or, with none, out of scope."""
    sets = _embedded(folder)
    (train, classes), (test, intents) = sets["train"], sets["test"]
    unknown = rng.choice(np.unique(classes), left_out, replace=False)
    rows = rng.permutation(np.flatnonzero(~np.isin(classes, unknown)))
    rows, spare = np.split(rows, [4 * len(rows) // 5])
    novel = np.isin(intents, unknown)
    strangers = test[novel] if left_out else sets["oos_test"][0]
    return _task(rng, train[rows], classes[rows], test[~novel], strangers, train[spare])


def _embedded(folder: Path) -> dict[str, tuple[NDArray, NDArray]]:
    """Every second sentence of each part, embedded once and kept beside the source."""
    source, sets = json.loads((folder / "data_full.json").read_text("utf-8")), {}
    for part in ("train", "test", "oos_test"):
        sentences, intents = zip(*source[part][:: 1 if part == "oos_test" else 2], strict=True)
        if not (path := folder / f"embedded_{part}.npy").exists():
            with atomic_write(path) as draft, draft.open("wb") as file:
                np.save(file, _embed(sentences))
        sets[part] = np.load(path), np.array(intents)
    return sets


@torch.no_grad()
def _embed(sentences: tuple[str, ...]) -> NDArray[np.float32]:
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(_MODEL), AutoModel.from_pretrained(_MODEL)
    vectors = torch.empty(len(sentences), model.config.hidden_size)
    for rows in torch.tensor([len(sentence) for sentence in sentences]).argsort().split(64):
        tokens = tokenizer([sentences[row] for row in rows], padding=True, return_tensors="pt")
        states = model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]
        vectors[rows] = torch.nn.functional.normalize(states.sum(1))
    return vectors.numpy()
