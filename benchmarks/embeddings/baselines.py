"""The standard OOD scores for embeddings, from scikit-learn's parts."""

import numpy as np
from numpy.typing import NDArray
from sklearn.covariance import LedoitWolf
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler, normalize


def standard_scores(train: NDArray, classes: NDArray | None, test: NDArray) -> dict[str, NDArray]:
    """Return each score of the test rows, by name."""
    scaler = StandardScaler().fit(train)
    forms = {
        "": (train, test),
        ", unit length": (normalize(train), normalize(test)),
        ", standardised": (scaler.transform(train), scaler.transform(test)),
    }
    scores = {f"kNN{form}": _knn(*pair) for form, pair in forms.items()}
    for form in list(forms)[1:]:
        scores[f"Mahalanobis{form}"] = _mahalanobis(*forms[form], classes)
    if classes is not None:
        relative = _mahalanobis(train, test, classes) - _mahalanobis(train, test, None)
        known, new = (rows / train.shape[1] ** 0.5 for rows in forms[", standardised"])
        softmax = LogisticRegression(C=20, max_iter=300).fit(known, classes).predict_proba(new)
        scores |= {"Relative Mahalanobis": relative, "Linear head, softmax": -softmax.max(1)}
    return scores


def _knn(train: NDArray, test: NDArray) -> NDArray:
    return NearestNeighbors(n_neighbors=2).fit(train).kneighbors(test)[0].mean(1)


def _mahalanobis(train: NDArray, test: NDArray, classes: NDArray | None) -> NDArray:
    """The squared distance to the nearest class mean, under one shrunk covariance."""
    names, labels = np.unique(np.zeros(len(train)) if classes is None else classes, False, True)
    means = np.array([train[labels == label].mean(0) for label in range(len(names))], np.float64)
    covariance = LedoitWolf(store_precision=False).fit(train - means[labels]).covariance_
    root = np.linalg.inv(np.linalg.cholesky(covariance)).T
    return pairwise_distances_argmin_min(test @ root, means @ root)[1] ** 2
