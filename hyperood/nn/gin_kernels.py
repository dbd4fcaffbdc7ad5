"""A whole GIN, forward and backward, in one CPU call each. `GIN` has the same sums in torch.

Arrays are float32 with contiguous rows, and the width H is a multiple of 16. With L layers:
`matrices` is (2L - 1, H, H), each layer's second matrix and then the next layer's first;
`vectors` is (L, 4, H), the two biases and batch normalisation's gain and shift; `moments` is
(L, 2, H), its mean and variance; `tape` is (L, 2, N, H), what the backward pass needs again.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hyperood.nn.lanes import LANES, clip, load, splat, store, total, where_positive

EPSILON = 1e-5
# Training stays far below this. An unseen hub would grow with each layer until float32 overflows.
LARGEST_STATE = 1e6
# Moments add up by blocks of nodes: one long float32 sum of like values drifts.
_BLOCK = 64
Floats = NDArray[np.float32]
Indices = NDArray[np.int64]


@njit(cache=True, nogil=True)
def _product(x: Floats, matrix: Floats, out: Floats) -> None:
    """out = x @ matrix, eight rows at a time to hide the latency of each multiply-add."""
    for i in range(0, len(x) - 7, 8):
        for j in range(0, matrix.shape[1], LANES):
            a = b = c = d = e = f = g = h = splat(0)
            for k in range(len(matrix)):
                row, v = load(matrix, k, j), max(i, 0)  # tells LLVM that no index wraps around
                a, b = a + splat(x[v, k]) * row, b + splat(x[v + 1, k]) * row
                c, d = c + splat(x[v + 2, k]) * row, d + splat(x[v + 3, k]) * row
                e, f = e + splat(x[v + 4, k]) * row, f + splat(x[v + 5, k]) * row
                g, h = g + splat(x[v + 6, k]) * row, h + splat(x[v + 7, k]) * row
            for offset, value in enumerate((a, b, c, d, e, f, g, h)):
                store(out, i + offset, j, value)
    for i in range(len(x) - len(x) % 8, len(x)):
        for j in range(0, matrix.shape[1], LANES):
            a = splat(0)
            for k in range(len(matrix)):
                a += splat(x[i, k]) * load(matrix, k, j)
            store(out, i, j, a)


@njit(cache=True, nogil=True)
def _transpose(matrix: Floats) -> Floats:
    return matrix.T.copy()


@njit(cache=True, nogil=True)
def _aggregate(x: Floats, ptr: Indices, neighbors: Indices, weight: Floats, out: Floats) -> None:
    """out = x + the weighted sum of x over each node's neighbours."""
    for j in range(0, x.shape[1], LANES):
        for v in range(len(x)):
            value = load(x, v, j)
            for e in range(np.uint64(ptr[v]), np.uint64(ptr[v + 1])):
                value += splat(weight[e]) * load(x, neighbors[e], j)
            store(out, v, j, value)


@njit(cache=True, nogil=True)
def _activate(x: Floats, vectors: Floats, bias: np.int64) -> None:
    """x = relu(x + vectors[bias])."""
    for j in range(0, x.shape[1], LANES):
        shift = load(vectors, bias, j)
        for v in range(len(x)):
            value = load(x, v, j) + shift
            store(x, v, j, where_positive(value, value))


@njit(cache=True, nogil=True)
def _measure(x: Floats, moments: Floats) -> None:
    """moments = the mean and the variance of each column."""
    share = splat(1 / max(len(x), 1))
    for j in range(0, x.shape[1], LANES):
        mean = variance = splat(0)
        for start in range(0, len(x), _BLOCK):
            part = splat(0)
            for v in range(start, min(start + _BLOCK, len(x))):
                part += load(x, v, j)
            mean += part * share
        for start in range(0, len(x), _BLOCK):
            part = splat(0)
            for v in range(start, min(start + _BLOCK, len(x))):
                centred = load(x, v, j) - mean
                part += centred * centred
            variance += part
        store(moments, 0, j, mean)
        store(moments, 1, j, variance * share)


@njit(cache=True, nogil=True)
def _inverse_deviation(moments: Floats) -> Floats:
    inverse = np.empty((1, moments.shape[1]), np.float32)
    for j in range(moments.shape[1]):
        inverse[0, j] = (moments[1, j] + EPSILON) ** -0.5
    return inverse


@njit(cache=True, nogil=True)
def forward(
    measure: bool,
    x: Floats,
    ptr: Indices,
    neighbors: Indices,
    weight: Floats,
    first: Floats,
    matrices: Floats,
    vectors: Floats,
    moments: Floats,
    tape: Floats,
    states: Floats,
    projected: Floats,
) -> None:
    """Fill `states` (N, L, H), and `moments` if `measure`. A tape of length 1 is reused.

    `projected` (N, H) is scratch space.
    """
    for layer in range(len(vectors)):
        saved = tape[layer % len(tape)]
        hidden, output, state = saved[0], saved[1], states[:, layer]
        if layer:
            _product(states[:, layer - 1], matrices[2 * layer - 1], projected)
        else:
            _product(x, first, projected)
        _aggregate(projected, ptr, neighbors, weight, hidden)
        _activate(hidden, vectors[layer], np.int64(0))
        _product(hidden, matrices[2 * layer], output)
        _activate(output, vectors[layer], np.int64(1))
        if measure:
            _measure(output, moments[layer])
        inverse = _inverse_deviation(moments[layer])
        for j in range(0, output.shape[1], LANES):
            mean, shift = load(moments[layer], 0, j), load(vectors[layer], 3, j)
            scale = load(vectors[layer], 2, j) * load(inverse, 0, j)
            for v in range(len(x)):
                value = (load(output, v, j) - mean) * scale + shift
                store(state, v, j, clip(value, splat(-LARGEST_STATE), splat(LARGEST_STATE)))


@njit(cache=True, nogil=True)
def _through_normalisation(
    grad: Floats, added: Floats, output: Floats, vectors: Floats, moments: Floats, out: Floats
) -> None:
    """Take grad + added back through batch normalisation and ReLU, into grad and `out[1:]`."""
    share, inverses = splat(1 / max(len(grad), 1)), _inverse_deviation(moments)
    for j in range(0, grad.shape[1], LANES):
        mean, inverse = load(moments, 0, j), load(inverses, 0, j)
        shift = gain = bias = splat(0)
        for v in range(len(grad)):
            value = load(grad, v, j) + load(added, v, j)
            store(grad, v, j, value)
            shift += value
            gain += value * (load(output, v, j) - mean)
        gain = gain * inverse
        scale, offset, slope = load(vectors, 2, j) * inverse, shift * share, gain * inverse * share
        for v in range(len(grad)):
            y = load(output, v, j)
            value = where_positive(y, scale * (load(grad, v, j) - offset - (y - mean) * slope))
            store(grad, v, j, value)
            bias += value
        store(out, 1, j, bias)
        store(out, 2, j, gain)
        store(out, 3, j, shift)


@njit(cache=True, nogil=True)
def backward(
    x: Floats,
    ptr: Indices,
    neighbors: Indices,
    weight: Floats,
    first: Floats,
    matrices: Floats,
    vectors: Floats,
    moments: Floats,
    tape: Floats,
    states: Floats,
    grad_states: Floats,
    work: Floats,
    grad_weight: Floats,
    grad_first: Floats,
    grad_matrices: Floats,
    grad_vectors: Floats,
) -> None:
    """Fill the `grad_` arrays from `grad_states`; an empty `grad_weight` is skipped.

    `weight` is that of each edge's opposite. `work` (3, N, H) is scratch space.
    """
    grad, grad_hidden, projected = work[0], work[1], work[2]
    grad.fill(0)
    grad_weight.fill(0)
    for layer in range(len(vectors) - 1, -1, -1):
        hidden, output = tape[layer, 0], tape[layer, 1]
        inputs = states[:, layer - 1] if layer else x
        matrix = matrices[2 * layer - 1] if layer else first
        _through_normalisation(
            grad, grad_states[:, layer], output, vectors[layer], moments[layer], grad_vectors[layer]
        )
        _product(hidden.T, grad, grad_matrices[2 * layer])
        _product(grad, _transpose(matrices[2 * layer]), grad_hidden)
        if len(grad_weight):
            _product(inputs, matrix, projected)
        for j in range(0, grad.shape[1], LANES):
            bias = splat(0)
            for v in range(len(x)):
                value = where_positive(load(hidden, v, j), load(grad_hidden, v, j))
                store(grad_hidden, v, j, value)
                bias += value
                if len(grad_weight):
                    for e in range(np.uint64(ptr[v]), np.uint64(ptr[v + 1])):
                        grad_weight[e] += total(value * load(projected, neighbors[e], j))
            store(grad_vectors[layer], 0, j, bias)
        _aggregate(grad_hidden, ptr, neighbors, weight, projected)
        _product(inputs.T, projected, grad_matrices[2 * layer - 1] if layer else grad_first)
        if layer:
            _product(projected, _transpose(matrix), grad)
