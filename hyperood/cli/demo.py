"""`hyperood demo`."""

from hyperood.cli import options
from hyperood.cli.evaluate import describe_flags
from hyperood.cli.fit import graph_detector
from hyperood.cli.terminal import print_facts, progress

TRAIN, TEST = 2000, 500


def demo(fast: options.Fast = False) -> None:
    """Try it on real molecules, and write hyperood-demo.html."""
    import numpy as np

    from hyperood.data.demo import demo_molecules
    from hyperood.scoring.metrics import evaluate

    molecules = demo_molecules(TRAIN, TEST)
    print(f"Fitting on {TRAIN:,} lead-like compounds from the WEHI screening library.", flush=True)
    with progress("Fitting") as update:
        detector = graph_detector(fast).fit(molecules.train, progress=update)
    print(f"Scoring {TEST} others from that library (familiar), and {TEST} from the NCI (novel).")
    familiar, novel = detector.assess(molecules.familiar), detector.assess(molecules.novel)
    print(f"\nThe AUC is {evaluate(familiar.scores, novel.scores)['auroc']:.1%}.")
    print(describe_flags(detector, familiar, novel, alpha=0.05))

    print("\nThe most unfamiliar molecules:")
    smiles = molecules.familiar + molecules.novel
    scores = np.concatenate([familiar.scores, novel.scores])
    print_facts(
        [["score", "source", "SMILES"]]
        + [
            [f"{scores[row]:.2f}", "WEHI" if row < TEST else "NCI", smiles[row]]
            for row in np.argsort(-scores)[:5]
        ]
    )
