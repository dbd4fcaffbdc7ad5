"""Weights that balance several losses."""

from torch import Tensor


def adaptive_weights(losses: Tensor, alpha: float = 1.0) -> Tensor:
    """σ^α for each term, where σ is its standard deviation over the training data (Eq. 22).

    Args:
        losses: The value of each term for each sample, (terms, n).
        alpha: How strongly to adapt. 0 gives weights of 1.

    Returns:
        One weight for each term, (terms,), with no gradient.
    """
    if losses.ndim != 2 or not losses.shape[1] or not alpha >= 0:
        raise ValueError("adaptive weights need losses of shape (terms, n) and alpha of 0 or more")
    return losses.detach().std(1, correction=0) ** alpha
