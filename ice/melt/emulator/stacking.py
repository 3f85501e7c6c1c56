"""Weight several methods by their errors on held-out data."""

import numpy as np
from scipy import optimize


def least_error_weights(errors: np.ndarray) -> np.ndarray:
    """Find the weights of the columns, none negative and adding up to one, that leave the least squared error."""
    # Least squares with a last row that asks for a sum of one gives the constrained solution, up to a factor.
    scaled = errors / (np.linalg.norm(errors) or 1.0)
    weights, _ = optimize.nnls(np.vstack([scaled, np.ones(errors.shape[1])]), np.append(np.zeros(len(errors)), 1))
    return np.asarray(weights / weights.sum())
