"""Co-occurrence counting and the twelve matrix features, shared by block and volume texture."""

import numpy as np
from numba import njit

LEVEL_COUNT = 32
EXCLUDED_LEVEL = LEVEL_COUNT
"""The level of an excluded voxel: outside the mask, not finite, or padding."""
MATRIX_SIZE = LEVEL_COUNT + 1
"""The size of a count matrix. Its last row and column count the pairs that include `EXCLUDED_LEVEL`."""

FEATURE_NAMES = (
    "energy",
    "entropy",
    "correlation",
    "contrast",
    "homogeneity",
    "variance",
    "sum_mean",
    "inertia",
    "cluster_shade",
    "cluster_tendency",
    "maximum_probability",
    "inverse_difference_moment",
)
_VALID_LEVEL_MASK = np.where(np.add.outer(range(LEVEL_COUNT), range(LEVEL_COUNT)) < LEVEL_COUNT, 0xFFFFFFFF, 0).astype(
    np.uint32
)
"""(level, difference): a bit mask that is all ones where level + difference < `LEVEL_COUNT`, and zero elsewhere."""
_CHUNK_SIZE = 4096
_DISCARD_CELLS = (EXCLUDED_LEVEL * MATRIX_SIZE**2 + np.arange(_CHUNK_SIZE) % 32).astype(np.uint16)


@njit(cache=True, nogil=True)
def count_pairs(levels: np.ndarray, flat_offsets: np.ndarray) -> np.ndarray:
    """Return (offset, SIDE, SIDE) counts of the pairs (levels[i], levels[i + offset]), lower level first.

    `levels` is a flat uint8 array whose rows were padded with `EXCLUDED_LEVEL`. Each direction is then one positive
    offset, and the loop needs no bounds or mask check.
    """
    counts = np.zeros((len(flat_offsets), MATRIX_SIZE * MATRIX_SIZE), np.uint32)
    cells = np.empty(len(levels), np.uint16)
    for k, step in enumerate(flat_offsets):
        neighbours = levels[step:]
        for i in range(len(neighbours)):
            cells[i] = min(levels[i], neighbours[i]) * np.uint16(MATRIX_SIZE) + max(levels[i], neighbours[i])
        _accumulate_counts(counts[k], cells[: len(neighbours)])
    return counts.reshape(len(flat_offsets), MATRIX_SIZE, MATRIX_SIZE)


@njit(cache=True, nogil=True)
def count_pairs_at_two_offsets(levels: np.ndarray, step: int, second_step: int, size: int) -> np.ndarray:
    """Compute `count_pairs` for `step` and `second_step` in one pass over the first `size` levels.

    It counts triples and marginalises them. Triples that start with `EXCLUDED_LEVEL` are discarded, and are
    distributed over `_DISCARD_CELLS`, since repeated increments of one cell stall the pipeline.
    """
    triples = np.zeros(MATRIX_SIZE**3, np.uint32)
    cells = np.empty(_CHUNK_SIZE, np.uint16)
    for start in range(0, size, _CHUNK_SIZE):
        first, second, third = (
            levels[start : min(start + _CHUNK_SIZE, size)],
            levels[start + step :],
            levels[start + second_step :],
        )
        for i in range(len(first)):
            cell = (first[i] * np.uint16(MATRIX_SIZE) + second[i]) * np.uint16(MATRIX_SIZE) + third[i]
            cells[i] = min(np.uint16(cell), _DISCARD_CELLS[i])
        _accumulate_counts(triples, cells[: len(first)])
    cube = triples.reshape(MATRIX_SIZE, MATRIX_SIZE, MATRIX_SIZE)
    counts = np.zeros((2, MATRIX_SIZE, MATRIX_SIZE), np.uint32)
    for i in range(LEVEL_COUNT):
        third_level_counts = np.zeros(MATRIX_SIZE, np.uint32)
        for j in range(MATRIX_SIZE):
            counts[0, min(i, j), max(i, j)] += cube[i, j].sum()
            for k in range(MATRIX_SIZE):
                third_level_counts[k] += cube[i, j, k]
        for k in range(MATRIX_SIZE):
            counts[1, min(i, k), max(i, k)] += third_level_counts[k]
    return counts


@njit(cache=True, nogil=True, inline="always")
def _accumulate_counts(counts: np.ndarray, cells: np.ndarray) -> None:
    """Increment `counts[cells]`, interleaving four distant runs to avoid dependent stores to one cell."""
    quarter = len(cells) // 4
    second, third, fourth = cells[quarter:], cells[2 * quarter :], cells[3 * quarter :]
    for i in range(quarter):
        counts[cells[i]] += np.uint32(1)
        counts[second[i]] += np.uint32(1)
        counts[third[i]] += np.uint32(1)
        counts[fourth[i]] += np.uint32(1)
    for i in range(4 * quarter, len(cells)):
        counts[cells[i]] += np.uint32(1)


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def compute_glcm_features(counts: np.ndarray, with_entropy: bool = True) -> np.ndarray:
    """Return the (matrix, 12) `FEATURE_NAMES` of the symmetrised `counts` of `count_pairs`; NaN for an empty matrix.

    Levels are numbered from 1 and logarithms are to base 2. All but three features follow from the distributions of
    i + j and |i - j|. A constant region has a correlation of 1.
    """
    features = np.full((len(counts), len(FEATURE_NAMES)), np.nan)
    sums, differences = np.empty(3 * LEVEL_COUNT, np.uint32), np.empty(LEVEL_COUNT, np.uint32)
    squares, maxima = np.empty(LEVEL_COUNT), np.empty(LEVEL_COUNT, np.uint32)
    for k in range(len(counts)):
        matrix = counts[k].ravel()
        sums[:], differences[:], squares[:], maxima[:] = 0, 0, 0, 0
        for i in range(LEVEL_COUNT):  # rows start at the diagonal; a fixed inner length lets the compiler vectorise
            row, valid_mask, row_sums = matrix[i * (MATRIX_SIZE + 1) :], _VALID_LEVEL_MASK[i], sums[2 * i :]
            for difference in range(LEVEL_COUNT):
                count = np.uint32(row[difference] & valid_mask[difference])
                row_sums[difference] += count
                differences[difference] += count
                squares[difference] += float(count) * float(count)
                maxima[difference] = max(maxima[difference], count)
        total = float(differences.sum())
        if not total:
            continue
        # An off-diagonal count is split equally between two cells of the symmetric matrix.
        energy = (squares[0] + squares[1:].sum() / 2) / total**2
        max_count = max(maxima[0], maxima[1:].max() / 2)
        information = 0.0
        for i in range(LEVEL_COUNT if with_entropy else 0):
            for j in range(i, LEVEL_COUNT):
                pair_count = float(matrix[i * MATRIX_SIZE + j])
                if pair_count:
                    information += pair_count * np.log2(pair_count if i == j else pair_count / 2)
        contrast = homogeneity = moment = sum_mean = tendency = shade = 0.0
        for difference in range(LEVEL_COUNT):
            contrast += differences[difference] * float(difference) ** 2
            homogeneity += differences[difference] * (1 / (1 + difference))
            moment += differences[difference] * (1 / (1 + difference**2))
        for level in range(2 * LEVEL_COUNT):
            sum_mean += sums[level] * (level + 2.0)
        for level in range(2 * LEVEL_COUNT):
            deviation = level + 2 - sum_mean / total
            tendency += sums[level] * deviation**2
            shade += sums[level] * deviation**3
        variance_sum = tendency + contrast
        features[k] = (
            energy,
            np.log2(total) - information / total if with_entropy else np.nan,
            (tendency - contrast) / variance_sum if variance_sum else 1.0,
            contrast / total,
            homogeneity / total,
            variance_sum / 4 / total,
            sum_mean / total,
            contrast / total,
            shade / total,
            tendency / total,
            max_count / total,
            moment / total,
        )
    return features
