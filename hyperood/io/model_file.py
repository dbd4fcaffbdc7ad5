"""The model file: safetensors, with a JSON tree in its header that points at the tensors."""

import json
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from scipy.sparse import csr_array

from hyperood.data.graphs import narrowed
from hyperood.io.atomic import atomic_write
from hyperood.io.compression import compressed, expanded
from hyperood.manifolds import Manifold, describe, rebuild
from hyperood.neighbors.keys import KeyTable

FORMAT_VERSION = 2
_FEWEST_COMPRESSED_BYTES = 2**16


def write_model(path: str | os.PathLike[str], state: dict[str, Any]) -> None:
    """Save nested dicts, lists and tuples of JSON values, tensors, arrays and manifolds."""
    tensors: dict[str, torch.Tensor] = {}

    def store(kind: str, tensor: torch.Tensor) -> dict[str, str]:
        name = str(len(tensors))
        tensors[name] = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach())
        return {kind: name}

    def encode(value: Any) -> Any:
        match value:
            case torch.Tensor():
                return store("tensor", value)
            case np.ndarray() if value.dtype.kind in "OUT":
                # Outside the header, which safetensors limits to 100 MB.
                return {"strings": encode(np.frombuffer(json.dumps(value.tolist()).encode(), "u1"))}
            case np.ndarray() if value.nbytes >= _FEWEST_COMPRESSED_BYTES:
                frames, layout = compressed(value)
                stored = [store("array", torch.from_numpy(frame.copy())) for frame in frames]
                return {"zstd": stored, "layout": layout}
            case np.ndarray() if value.dtype == np.int64:
                return store("integers", torch.from_numpy(narrowed(value).copy()))
            case np.ndarray():
                return store("array", torch.from_numpy(value.copy()))
            case csr_array():
                return {"csr": encode(_by_columns(value))}
            case np.generic():
                return value.item()
            case Manifold():
                return {"manifold": describe(value)}
            case dict():
                return {"dict": {key: encode(item) for key, item in value.items()}}
            case tuple():
                return {"tuple": [encode(item) for item in value]}
            case list():
                return [encode(item) for item in value]
            case None | bool() | int() | float() | str():
                return value
        raise ValueError(f"A model file cannot hold a {type(value).__name__}.")

    tree = json.dumps(encode(state))
    header = {"hyperood": str(FORMAT_VERSION), "state": tree, "crc32": _checksum(tree, tensors)}
    with atomic_write(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(tensors, header))


def read_model(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return what `write_model` saved, with its "format". Nothing in it is run or imported."""
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no model file at {path}.")
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            # Cloned, so that a model in use outlives changes to its file.
            tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
    except SafetensorError as error:
        raise ValueError(f"{path} is not a hyperood model, or it is cut short.") from error
    if not header.get("hyperood", "").isdecimal():
        raise ValueError(f"{path} is not a hyperood model.")
    if int(header["hyperood"]) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has model format {header['hyperood']}, and this hyperood reads up to "
            f"{FORMAT_VERSION}. Upgrade hyperood."
        )
    if header.get("crc32") != _checksum(header.get("state", ""), tensors):
        raise ValueError(f"{path} is damaged: its checksum does not match.")

    def decode(value: Any) -> Any:
        match value:
            case {"tensor": name}:
                return tensors[name]
            case {"array": name}:
                return tensors[name].numpy()
            case {"integers": name}:
                return tensors[name].long().numpy()
            case {"text": name}:
                return np.array(json.loads(tensors[name].numpy().tobytes()), dtype=object)
            case {"strings": text}:
                return np.array(json.loads(decode(text).tobytes()), dtype=object)
            case {"zstd": frames, "layout": layout}:
                return expanded(decode(frames), **layout)
            case {"csr": parts}:
                return _from_columns(*decode(parts))
            case {"manifold": description}:
                return rebuild(description)
            case {"dict": items}:
                return {key: decode(item) for key, item in items.items()}
            case {"tuple": items}:
                return tuple(map(decode, items))
            case list():
                return list(map(decode, value))
        return value

    model = decode(json.loads(header["state"]))
    tensors.clear()  # `decode` refers to itself, and would keep them until the next collection
    return model | {"format": int(header["hyperood"])}


def _by_columns(matrix: csr_array) -> list:
    """Number the columns in use, commonest first, and keep a value once if its column has no other.

    Substructure counts have hashes for columns, and one value in each.
    """
    table, slots = KeyTable.numbering(matrix.indices)
    order = np.argsort(-np.bincount(slots), kind="stable")
    slots = np.argsort(order).astype(np.int32)[slots]
    values = np.empty(len(order), matrix.dtype)
    values[slots] = matrix.data
    shared = np.array_equal(values[slots], matrix.data)
    columns = table.keys[order]
    return [matrix.shape, matrix.indptr, slots, columns, values if shared else matrix.data, shared]


def _from_columns(
    shape: tuple, row_ptr: Any, slots: Any, columns: Any, values: Any, shared: bool
) -> csr_array:
    matrix = csr_array((values[slots] if shared else values, columns[slots], row_ptr), shape)
    matrix.check_format()
    return matrix


def _checksum(tree: str, tensors: dict[str, torch.Tensor]) -> str:
    checksum = zlib.crc32(tree.encode())
    for name in sorted(tensors):
        if tensors[name].numel():
            checksum = zlib.crc32(
                tensors[name].reshape(-1).view(torch.uint8).numpy().data, checksum
            )
    return str(checksum)
