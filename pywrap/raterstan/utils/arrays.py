"""Array types and small index helpers."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csc_array, csr_array

# The aliases only document the dtype: NumPy's stubs infer it wrongly, as in a weighted bincount.
FloatArray = NDArray[Any]
IntArray = NDArray[Any]
# By parameter name: one point, or draws with leading (chain, draw) axes
ParameterValues = dict[str, FloatArray]


def factorize_codes(*codes: IntArray) -> tuple[list[IntArray], IntArray]:
    """Return the distinct combinations of codes, sorted, and the index of each row among them."""
    key = codes[0].astype(int, copy=False)
    for code in codes[1:]:
        if key.max() >= 2**31:  # so that the product cannot overflow
            key = np.unique(key, return_inverse=True)[1]
        key = key * (int(code.max()) + 1) + code
    if key.max() < 4 * len(key):  # then counting is faster than sorting
        inverse_index = (np.cumsum(np.bincount(key) > 0) - 1)[key]
    else:
        inverse_index = np.unique(key, return_inverse=True)[1]
    representative = np.empty(inverse_index.max() + 1, int)
    representative[inverse_index] = np.arange(len(key))
    return [code[representative] for code in codes], inverse_index


def build_indicator_matrix(group: IntArray, group_count: int) -> csr_array[Any]:
    """Return the (group, row) matrix of ones, whose product with a column sums it by group."""
    pointers = np.arange(len(group) + 1)
    return csc_array((np.ones(len(group)), group, pointers), (group_count, len(group))).tocsr()


def build_count_matrix(
    row: IntArray, column: IntArray, weight: ArrayLike, shape: tuple[int, ...]
) -> csr_array[Any]:
    """Return the matrix that sums `weight` by row and column."""
    weights = np.broadcast_to(np.asarray(weight, float), len(row)).copy()
    return csr_array((weights, (row, column)), (shape[0], shape[1]))


def factorize_rows(matrix: csr_array[Any]) -> tuple[csr_array[Any], IntArray]:
    """Return the distinct rows, in order of appearance, and the index of each row among them."""
    index_by_key: dict[bytes, int] = {}
    keys = (
        matrix.indices[start:stop].tobytes() + matrix.data[start:stop].tobytes()
        for start, stop in pairwise(matrix.indptr.tolist())
    )
    inverse_index = np.array([index_by_key.setdefault(key, len(index_by_key)) for key in keys])
    return matrix[np.unique(inverse_index, return_index=True)[1]], inverse_index


def softmax(log_weights: FloatArray) -> FloatArray:
    """Normalize along axis 0. This and `log_sum_exp` are several times as fast as SciPy's."""
    weights = log_weights - log_weights.max(axis=0)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis=0)
    return weights


def log_sum_exp(log_weights: FloatArray, axis: int) -> FloatArray:
    maximum = log_weights.max(axis=axis, keepdims=True)
    weights = log_weights - maximum
    return np.log(np.exp(weights, out=weights).sum(axis=axis)) + maximum.squeeze(axis)


def unconstrain_sum_to_zero(values: FloatArray) -> FloatArray:
    """Return the inverse of Stan's sum-to-zero transform at `values` minus their mean."""
    index = np.arange(1, len(values))
    return (values.cumsum()[:-1] - index * values[1:]) / np.sqrt(index * (index + 1.0))


def compute_flanking_peaks(curves: FloatArray) -> FloatArray:
    """Return, at each point of each row, the lower of the maxima to its left and its right."""
    left_maximum = np.maximum.accumulate(curves, axis=1)
    return np.minimum(left_maximum, np.maximum.accumulate(curves[:, ::-1], axis=1)[:, ::-1])


def draw_categories(probabilities: FloatArray, rng: np.random.Generator) -> IntArray:
    """Draw one column index per row, with probability proportional to the row's entries."""
    cumulative = probabilities.T.copy()
    for previous, current in pairwise(cumulative):  # faster than cumsum over a short axis
        current += previous
    return (cumulative < rng.random(len(probabilities)) * cumulative[-1]).sum(axis=0)


def compute_gram_matrix(matrix: csr_array[Any]) -> Any:
    """Return `matrix.T @ matrix`: dense if at least 10% of `matrix` is nonzero, else sparse."""
    if matrix.nnz < 0.1 * matrix.shape[0] * matrix.shape[1]:
        return csr_array(matrix.T) @ matrix
    return sum((rows := chunk.toarray()).T @ rows for chunk in split_rows(matrix, matrix.shape[1]))


def split_rows(matrix: csr_array[Any], row_size: int) -> list[csr_array[Any]]:
    """Split `matrix` into chunks, so that `row_size` values per row of a chunk take about 16 MB."""
    row_count = max(2**21 // row_size, 1)
    return [matrix[start : start + row_count] for start in range(0, matrix.shape[0], row_count)]


def split_by_size(size: IntArray, max_total: int) -> list[slice]:
    """Split `size` into slices that each sum to about `max_total` at most, and whose elements
    differ by a factor below 2, which bounds the cost of padding. floor(log2(size)) must ascend."""
    key = np.cumsum(size) // max_total + np.log2(np.maximum(size, 1)).astype(int)
    boundaries = [0, *(np.flatnonzero(np.diff(key)) + 1).tolist(), len(size)]
    return [slice(start, stop) for start, stop in pairwise(boundaries) if stop > start]


def build_sparse_data(name: str, matrix: csr_array[Any]) -> dict[str, object]:
    """Return `matrix` in the form that Stan's csr_matrix_times_vector takes."""
    return {
        f"{name}_start": matrix.indptr + 1,
        f"{name}_column": matrix.indices + 1,
        f"{name}_weight": matrix.data,
    }
