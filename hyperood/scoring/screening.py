"""From a pool and the training set to discoveries."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hyperood.cluster import Tree
from hyperood.neighbors.graph import neighbor_graph
from hyperood.scoring import crowds
from hyperood.scoring.conformal import (
    check_rate,
    conformal_p_values,
    discoveries,
    ood_share,
    q_values,
)
from hyperood.scoring.families import (
    Family,
    Sides,
    branch_p_values,
    crowded_branches,
    membership,
    typical_members,
)
from hyperood.scoring.outline import prune
from hyperood.scoring.plan import Rows, Split
from hyperood.scoring.pool import PoolLearner, Scores
from hyperood.scoring.progress import Progress, stage
from hyperood.scoring.reference import Reference
from hyperood.scoring.repeats import familiar_draws, independent_draws
from hyperood.scoring.results import Assessment, Screening
from hyperood.scoring.views import Views, main_view, select

MAX_POOL = 2_000_000
_ENCODER_SAMPLE = 50_000
# The shares of the highest scores alone, in each of which the pool may be too many.
_TAILS = np.array([0.5, 0.2, 0.05, 0.01])


def check_pool(size: int, fdr: float) -> None:
    """Raise an error unless a pool of this size can be screened at this rate."""
    check_rate("fdr", fdr)
    if not size:
        raise ValueError("The pool is empty: screening needs at least one readable item.")
    if size > MAX_POOL:
        raise ValueError(
            f"A pool holds at most {MAX_POOL:,} items, and this one has {size:,}. Screen it in "
            "parts, or score each item alone, which has no limit."
        )


def screen_pool(
    alone: Assessment,
    keys: NDArray[np.int64],
    fdr: float,
    reference: Reference,
    joint_views: Callable[[Rows, Rows], Views],
    learner: PoolLearner,
    random_state: int | None,
    progress: Progress | None = None,
) -> Screening:
    """Screen n items, given what each is alone.

    Args:
        alone: The items' assessment.
        keys: (n,) Their keys.
        fdr: The false discovery rate, and the chance of any family in a familiar pool.
        reference: The training items.
        joint_views: Takes the rows of the pool's new items, and a sample of the reference followed
            by those. Returns the views of them all, from encoders fitted on the sample.
        learner: What finds broad shifts.
        random_state: Its seed.
        progress: Called with the steps done and the steps in all.
    """
    check_pool(len(keys), fdr)
    _, firsts, copies = np.unique(keys, return_index=True, return_counts=True)
    fresh = firsts[~alone.known[firsts]]
    # In the order of their keys, the items no longer show which side they are on.
    order = np.argsort(np.append(reference.keys, keys[fresh]), kind="stable")

    def joined(training: NDArray, pool: NDArray | bool) -> NDArray:
        return np.append(training, np.broadcast_to(pool, len(fresh)))[order]

    all_keys, new = joined(reference.keys, keys[fresh]), order >= len(reference.keys)
    places = np.searchsorted(all_keys, keys).clip(max=len(order) - 1)
    calibrates, lone = (
        joined(reference.calibrates, False),
        joined(reference.scores, alone.scores[fresh]),
    )
    calibrated, unknown = int(calibrates.sum()), ~alone.known
    if not len(fresh):
        p_values = alone.p_values
        return Screening(
            **vars(alone),
            flagged=discoveries(p_values, fdr, calibrated),
            ood_share=0.0 if calibrated else np.nan,
            shift_p_value=1.0 if calibrated else np.nan,
        )

    views = select(joint_views(fresh, order[:_ENCODER_SAMPLE]), order)
    main = views[main_view(views)]
    graph = neighbor_graph(main.points, main.manifold, crowds.NEIGHBORS, stage(progress, "link"))
    tree, in_both = Tree.of_graph(graph), np.isin(all_keys, keys) & ~new
    sides = new | (calibrates & reference.disguised)
    stage(progress, "learn")(0.3)
    scores = crowds.blend(
        learner.contrast(views, sides, random_state),
        lone,
        crowds.ball_evidence(graph, sides),
        crowds.branch_evidence(tree, sides),
        sides,
        learner.separation,
        fair=not reference.held_out,
        anchor=learner.anchor,
    )

    draws = independent_draws(copies, int((~new).sum()), int(in_both.sum()))
    p_values, flagged = np.ones(len(order)), np.zeros(len(order), bool)
    p_values[new] = conformal_p_values(scores[new], scores[calibrates])
    familiar = familiar_draws(p_values[new], calibrated, draws)
    flagged[new] = discoveries(p_values[new], fdr, calibrated, familiar)
    # A known item that the bank left out is not among the scored ones.
    shown = np.where(all_keys[places] == keys, scores[places], scores.min())
    found = Screening(
        scores=shown,
        p_values=np.where(unknown, p_values[places], alone.p_values),
        nearest=alone.nearest,
        known=alone.known,
        flagged=flagged[places] & unknown,
        p_values_alone=alone.p_values,
        ood_share=np.nan,
    )
    if not calibrated:
        return found

    nodes, branches = _test_branches(tree, new, calibrates, draws, fdr, bool(reference.held_out))
    family = membership(tree, graph, nodes, new, suspects=p_values <= 0.05)
    of_rows, first_rows = np.where(unknown, family[places], -1), joined(0 * reference.keys, fresh)
    by_family = np.argsort(of_rows, kind="stable")
    members = np.split(by_family, np.searchsorted(of_rows[by_family], np.arange(len(nodes))))[1:]
    n_known, typical = tree.totals(~new)[nodes], first_rows[typical_members(graph, family)]
    tests = [
        branches.min(),
        q_values(p_values[new], familiar).min(),
        _tails_p_value(lone, Sides(new, calibrates, draws)),
    ]
    estimate = np.clip((draws - familiar) / len(fresh), 0, 1) * unknown.mean()
    # Both the pool's count of large p-values and the calibration items' median vary by chance.
    error = np.sqrt(familiar + familiar**2 / calibrated) / len(fresh) * unknown.mean()
    outline, branch = prune(tree, new, nodes)
    return replace(
        found,
        tree=outline,
        branch=np.where(unknown, branch[places], -1),
        ood_share=float(max(estimate, (found.flagged | (of_rows >= 0)).mean())),
        ood_share_error=float(error),
        shift_p_value=float(min(1, len(tests) * min(tests))),
        family=of_rows,
        families=list(
            map(Family, members, n_known.tolist(), branches[nodes].tolist(), typical.tolist())
        ),
    )


def _test_branches(
    tree: Tree, new: NDArray, calibrates: NDArray, draws: float, level: float, held_out: bool
) -> tuple[Rows, Scores]:
    """Return the families' nodes, and every node's p-value."""
    sides, among = Sides(new, ~new, draws), None
    if held_out:
        # Encoders that learned the bank favour it. So it only proposes, and the held-out test.
        unseen = Sides(new | calibrates, ~new & ~calibrates, draws + calibrates.sum())
        among = crowded_branches(tree, unseen, branch_p_values(tree, unseen, level), level)
        sides = Sides(new, calibrates, draws)
    p_values = branch_p_values(tree, sides, level, among)
    return crowded_branches(tree, sides, p_values, level), p_values


def _tails_p_value(scores: Scores, sides: Sides) -> float:
    bars = np.quantile(scores[sides.tested | sides.compared], 1 - _TAILS)[:, None]
    counts = ((scores[side] >= bars).sum(1) for side in (sides.tested, sides.compared))
    return float(len(_TAILS) * sides.tail(*counts).min())


def screen_rows(
    scores: Scores, nearest: NDArray[np.object_], split: Split, fdr: float
) -> Screening:
    """Test the rows that `split` leaves over against its calibration rows."""
    known = np.isin(np.arange(len(scores)), np.concatenate(split))
    check_pool(int((~known).sum()), fdr)
    p_values = conformal_p_values(scores, scores[split.calibration])
    flagged = np.zeros(len(scores), bool)
    flagged[~known] = discoveries(p_values[~known], fdr, len(split.calibration))
    return Screening(
        scores=scores,
        p_values=p_values,
        nearest=nearest,
        known=known,
        flagged=flagged,
        ood_share=ood_share(p_values[~known]),
    )
