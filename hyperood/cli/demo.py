"""`hyperood demo`."""

from pathlib import Path

from hyperood.cli import options
from hyperood.cli.evaluate import describe_flags
from hyperood.cli.fit import graph_detector
from hyperood.cli.terminal import print_facts, progress

TRAIN, TEST = 2000, 500
REPORT = "hyperood-demo.html"


def demo(fast: options.Fast = False, network: options.Network = False) -> None:
    """Try it on real molecules, and write hyperood-demo.html."""
    import numpy as np

    from hyperood.data import Records
    from hyperood.data.demo import demo_molecules
    from hyperood.io.output import check_output
    from hyperood.report import write_report
    from hyperood.scoring.metrics import evaluate

    check_output(REPORT)
    molecules = demo_molecules(TRAIN, TEST)
    print(f"Fitting on {TRAIN:,} lead-like compounds from the WEHI screening library.", flush=True)
    with progress("Fitting") as update:
        detector = graph_detector(fast, network).fit(molecules.train, progress=update)
    print(f"Scoring {TEST} others from that library (familiar), and {TEST} from the NCI (novel).")
    familiar, novel = detector.assess(molecules.familiar), detector.assess(molecules.novel)
    print(f"\nThe AUC is {evaluate(familiar.scores, novel.scores)['auroc']:.1%}.")
    print(describe_flags(detector, familiar, novel, alpha=0.05))

    print("\nThe most unfamiliar molecules:")
    smiles = molecules.familiar + molecules.novel
    ids = [f"{source}-{number + 1}" for source in ("WEHI", "NCI") for number in range(TEST)]
    scores = np.concatenate([familiar.scores, novel.scores])
    print_facts(
        [["score", "id", "SMILES"]]
        + [[f"{scores[row]:.2f}", ids[row], smiles[row]] for row in np.argsort(-scores)[:5]]
    )
    write_report(detector, Records.of(smiles, ids), REPORT, title="The hyperood demo")
    print(f"\nOpen {Path(REPORT).resolve()} to see why.")
