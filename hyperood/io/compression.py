"""Large arrays as few bytes that are quick to read: byte planes under Zstandard."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperood.data.graphs import narrowed


def compressed(array: NDArray) -> tuple[list[NDArray[np.uint8]], dict[str, Any]]:
    """Return one frame for each byte of the entries, and the other arguments of `expanded`.

    Integers are narrowed, and give way to their differences where those are narrower still.
    """
    import pyarrow as pa

    flat, summed = array.reshape(-1), False
    if array.dtype.kind == "i":
        flat = narrowed(flat)
        if flat.itemsize > 1:  # a difference that wraps around does so again in the sum
            steps = narrowed(np.diff(flat, prepend=flat.dtype.type(0)))
            summed = steps.itemsize < flat.itemsize
            array_type, flat = flat.dtype, steps if summed else flat
    planes = np.ascontiguousarray(flat).view(np.uint8).reshape(len(flat), -1).T
    frames = [np.frombuffer(pa.compress(plane.copy(), "zstd"), np.uint8) for plane in planes]
    layout = {"shape": array.shape, "dtype": array.dtype.str, "stored": flat.dtype.str}
    return frames, layout | {"sums": array_type.str if summed else None}


def expanded(
    frames: list[NDArray[np.uint8]], shape: list[int], dtype: str, stored: str, sums: str | None
) -> NDArray:
    """Rebuild the array that `compressed` was given."""
    import pyarrow as pa

    size = int(np.prod(shape))
    planes, pool = np.empty((size, len(frames)), np.uint8), pa.system_memory_pool()
    for byte, frame in enumerate(frames):
        plane = pa.decompress(frame, size, "zstd", memory_pool=pool)
        planes[:, byte] = np.frombuffer(plane, np.uint8)
    flat = planes.view(stored)[:, 0]
    if sums:
        flat = flat.astype(sums)
        flat.cumsum(out=flat)
    return flat.astype(dtype, copy=False).reshape(shape)
