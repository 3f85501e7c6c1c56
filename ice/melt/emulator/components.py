"""The training maps in their own principal components.

Under a ridge penalty the best weights lie in the span of the training maps. A fit there is exact, has at
most as many unknowns as there are maps, and can be whitened so that L-BFGS needs few steps.

Only the leading components matter for whitening. So a large set is decomposed only that far, and what they leave
of the maps stays on the axes of a Cholesky factor. That gives the same fit, and is several times quicker to find.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

NEGLIGIBLE = 1e-7  # of the leading component's variance: float32 rounding
NEGLIGIBLE_IN_A_MAP = 1e-5  # of the largest sum of squares of a map: the rounding in what other maps leave of one
LEADING = 384  # components, which are enough to compare penalties and to start a fit
CELLS_AT_ONCE = 2048


@dataclass(frozen=True)
class Components:
    """Centred and scaled by the training rows alone, to a total variance of one. The leading ones come last."""

    scores: np.ndarray  # (sample, component), for every sample
    variance: np.ndarray  # (component,), over the training rows
    to_cells: Callable[[np.ndarray], np.ndarray]  # weights on (component, k) to weights on (cell, k)


class Inputs:
    """All samples' maps, with each cell counting by its area."""

    def __init__(self, anomalies: np.ndarray, area_weights: np.ndarray) -> None:
        self.anomalies, self.cell_scale = anomalies, np.sqrt(area_weights)
        samples, cells = anomalies.shape
        self.products = self._all_products() if cells > samples else None

    @functools.cached_property
    def maps(self) -> np.ndarray:
        return self.anomalies * self.cell_scale.astype(np.float32)

    def _all_products(self) -> np.ndarray:
        """Multiply every map by every other, some cells at a time, so that the maps need not be copied whole."""
        samples, cells = self.anomalies.shape
        upper = np.zeros((samples, samples), np.float32, order="F")
        for first in range(0, cells, CELLS_AT_ONCE):
            some = slice(first, first + CELLS_AT_ONCE)
            scaled = self.anomalies[:, some] * self.cell_scale[some].astype(np.float32)
            upper = linalg.blas.ssyrk(1, scaled.T, 1, upper, trans=True, overwrite_c=True)
        upper += np.triu(upper, 1).T
        return upper.T

    def components(self, rows: np.ndarray, rough: bool = False) -> Components:
        """Find the components of the samples at `rows`. If `rough`, and there are many, only the leading ones."""
        return self._from_cells(rows, rough) if self.products is None else self._from_products(rows, rough)

    def _from_cells(self, rows: np.ndarray, rough: bool) -> Components:
        centred = self.maps - self.maps[rows].mean(axis=0, dtype=float)
        products = centred[rows].T @ centred[rows]
        squares, axes = _eigenpairs(products, rough)
        total = float(products.trace())
        axes /= (total / len(rows)) ** 0.5
        return Components(centred @ axes, squares / total, lambda weights: axes @ weights * self.cell_scale[:, None])

    def _from_products(self, rows: np.ndarray, rough: bool) -> Components:
        """Work from the products of map with map. Each axis is then a mixture of the training maps."""
        centred = self._centred_products(rows)
        products = centred[rows]
        squares, mixtures = _eigenpairs(products, leading_only=True)
        mixtures = (mixtures - mixtures.mean(axis=0)) / np.sqrt(squares)
        to_mixtures: Callable[[np.ndarray], np.ndarray]
        if rough or not _is_large(products):
            scores, to_mixtures = centred @ mixtures, functools.partial(np.matmul, mixtures)
        else:
            scores, to_mixtures = _with_remainder(centred, rows, mixtures)
            squares = np.square(scores[rows]).sum(axis=0)
        total = float(products.trace(dtype=float))
        spread = (total / len(rows)) ** 0.5
        scores /= spread

        def to_cells(weights: np.ndarray) -> np.ndarray:
            mixed = to_mixtures(weights / spread)
            of_all = np.zeros((len(centred), weights.shape[1]), np.float32)
            of_all[rows] = mixed - mixed.mean(axis=0)
            return self.anomalies.T @ of_all * np.square(self.cell_scale)[:, None]

        return Components(scores, squares / total, to_cells)

    def _centred_products(self, rows: np.ndarray) -> np.ndarray:
        """Return the products of every map with those at `rows`, once the mean of these is taken from both."""
        assert self.products is not None
        centred = self.products.take(rows, axis=1)
        with_mean = centred.mean(axis=1, dtype=float)
        centred -= with_mean[rows].astype(np.float32)
        centred -= (with_mean - with_mean[rows].mean()).astype(np.float32)[:, None]
        return centred


def _with_remainder(
    centred: np.ndarray, rows: np.ndarray, leading: np.ndarray
) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """Return scores on what the `leading` mixtures leave of each map, and then on them.

    The function that comes with them turns weights on the scores into weights on the training maps.
    """
    # A Cholesky factor of the products is the training maps on orthonormal axes, as Gram-Schmidt would find them.
    products = centred[rows]
    least = NEGLIGIBLE_IN_A_MAP * products.diagonal().max()
    factor, order, rank, _ = linalg.lapack.spstrf(products.T, tol=least, lower=True, overwrite_a=True)
    pivots, factor = order[:rank] - 1, np.triu(factor[:rank, :rank].T).T  # it is stored by columns
    maps = np.empty((len(centred), rank), np.float32)
    maps[rows[pivots]] = factor
    others = np.setdiff1d(np.arange(len(maps)), rows[pivots])
    maps[others] = linalg.solve_triangular(factor, centred[others][:, pivots].T, lower=True, check_finite=False).T

    largest_first = maps[rows].T @ leading[:, ::-1]
    axes = linalg.qr(largest_first, mode="economic", check_finite=False)[0][:, ::-1].copy()
    scores = maps @ axes
    maps -= scores @ axes.T

    def to_mixtures(weights: np.ndarray) -> np.ndarray:
        of_remainder, of_leading = np.split(weights, [rank])
        on_axes = of_remainder + axes @ (of_leading - axes.T @ of_remainder)
        mixed = np.zeros((len(rows), weights.shape[1]))
        mixed[pivots] = linalg.solve_triangular(factor, on_axes, trans="T", lower=True, check_finite=False)
        return mixed

    return np.hstack([maps, scores]), to_mixtures


def _is_large(matrix: np.ndarray) -> bool:
    return len(matrix) > 2 * LEADING


def _eigenpairs(matrix: np.ndarray, leading_only: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues that are not negligible, in ascending order, and their vectors."""
    if leading_only and _is_large(matrix):  # randomised subspace iteration (Halko et al. 2011)
        basis = np.random.default_rng(0).standard_normal((len(matrix), LEADING), np.float32)
        basis = linalg.lu(matrix @ basis, permute_l=True, check_finite=False)[0]  # it need not be orthonormal yet
        basis = linalg.qr(matrix @ basis, mode="economic", check_finite=False)[0]
        values, vectors = _eigenpairs(basis.T @ matrix @ basis, leading_only=False)
        return values, basis @ vectors
    values, vectors = linalg.eigh(matrix, driver="evd", check_finite=False)
    keep = values > NEGLIGIBLE * values[-1]
    return values[keep], vectors[:, keep]
