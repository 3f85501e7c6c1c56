"""The training maps in their own principal components.

Under a ridge penalty the best weights lie in the span of the training maps. A fit there is exact, has at
most as many unknowns as there are maps, and can be whitened so that L-BFGS needs few steps.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

NEGLIGIBLE = 1e-7  # of the leading component's variance: float32 rounding
LEADING = 384  # components, which are enough to compare penalties and to start a fit


@dataclass(frozen=True)
class Components:
    """Centred and scaled by the training rows alone, to a total variance of one."""

    scores: np.ndarray  # (sample, component), for every sample
    variance: np.ndarray  # (component,), over the training rows
    to_cells: Callable[[np.ndarray], np.ndarray]  # weights on (component, k) to weights on (cell, k)


class Inputs:
    """All samples' maps, with each cell counting by its area."""

    def __init__(self, anomalies: np.ndarray, area_weights: np.ndarray) -> None:
        self.cell_scale = np.sqrt(area_weights)
        self.maps = anomalies * self.cell_scale.astype(np.float32)
        samples, cells = self.maps.shape
        self.products = (self.maps @ self.maps.T).astype(float) if cells > samples else None

    def components(self, rows: np.ndarray, rough: bool = False) -> Components:
        """Find the components of the samples at `rows`. If `rough`, and there are many, only the leading ones."""
        if self.products is None:
            centred = self.maps - self.maps[rows].mean(axis=0, dtype=float)
            products = centred[rows].T @ centred[rows]
            squares, axes = _eigenpairs(products, rough)
        else:
            centred = self.products[:, rows] - self.products[np.ix_(rows, rows)].mean(axis=0)
            centred -= centred.mean(axis=1, keepdims=True)
            centred = centred.astype(np.float32)  # as the products were, and twice as fast
            products = centred[rows]
            squares, axes = _eigenpairs(products, rough)
            axes = (axes - axes.mean(axis=0)) / np.sqrt(squares)
        total = float(products.trace(dtype=float))
        axes /= (total / len(rows)) ** 0.5

        def to_cells(weights: np.ndarray) -> np.ndarray:
            mixed = axes @ weights
            if self.products is not None:
                spread = np.zeros((len(self.maps), weights.shape[1]), np.float32)
                spread[rows] = mixed
                mixed = self.maps.T @ spread
            return mixed * self.cell_scale[:, None]

        return Components(centred @ axes, squares / total, to_cells)


def _eigenpairs(matrix: np.ndarray, rough: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues that are not negligible, in ascending order, and their vectors."""
    if rough and len(matrix) > 2 * LEADING:  # randomised subspace iteration (Halko et al. 2011)
        basis = np.random.default_rng(0).standard_normal((len(matrix), LEADING), np.float32)
        for _ in range(2):
            basis = linalg.qr(matrix @ basis, mode="economic", check_finite=False)[0]
        values, vectors = _eigenpairs(basis.T @ matrix @ basis, rough=False)
        return values, basis @ vectors
    values, vectors = linalg.eigh(matrix, driver="evd", check_finite=False)
    keep = values > NEGLIGIBLE * values[-1]
    return values[keep], vectors[:, keep]
