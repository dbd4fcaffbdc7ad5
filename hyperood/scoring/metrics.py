"""How well scores separate novel items from familiar ones."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve


def evaluate(familiar_scores: ArrayLike, novel_scores: ArrayLike) -> dict[str, float]:
    """Return `auroc`, `aupr` and `fpr95`, each from 0 to 1, with novel as the positive class.

    `fpr95` is the share of familiar items that are flagged when 95% of the novel ones are.
    """
    familiar, novel = np.asarray(familiar_scores), np.asarray(novel_scores)
    if not len(familiar) or not len(novel):
        raise ValueError("Evaluation needs at least one familiar and one novel score.")
    scores = np.concatenate([familiar, novel])
    truth = np.arange(len(scores)) >= len(familiar)
    false_alarms, recall, _ = roc_curve(truth, scores, drop_intermediate=False)
    return {
        "auroc": float(roc_auc_score(truth, scores)),
        "aupr": float(average_precision_score(truth, scores)),
        "fpr95": float(false_alarms[np.searchsorted(recall, 0.95)]),
    }
