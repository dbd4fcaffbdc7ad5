"""`hyperood nodes`: classify the familiar nodes of one large graph, and flag the others."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from hyperood.cli import options
from hyperood.cli.files import check_device
from hyperood.cli.terminal import progress, say
from hyperood.words import counted

if TYPE_CHECKING:
    from hyperood.detectors.open_set import OpenSetDetector


def nodes(
    edges: Annotated[
        Path, Argument(metavar="EDGES", help="A table with the ids of each edge's two ends.")
    ],
    features: Annotated[
        Path | None, Option(metavar="FILE", help="A table with each node's id and numbers.")
    ] = None,
    labels: Annotated[
        Path | None, Option(metavar="FILE", help="A table with the id and class of some nodes.")
    ] = None,
    output: options.Output = None,
    alpha: options.Alpha = 0.05,
    fdr: options.Fdr = None,
    save: Annotated[Path | None, Option(metavar="MODEL", help="Save the fitted model.")] = None,
    model: Annotated[
        Path | None,
        Option("--model", metavar="MODEL", help="Use a saved model instead of --labels."),
    ] = None,
    id_column: options.IdColumn = None,
    label_column: Annotated[
        str | None, Option(metavar="NAME", help="The column of classes, if not the one found.")
    ] = None,
    weight_column: Annotated[
        str | None, Option(metavar="NAME", help="The column of edge weights, if not the one found.")
    ] = None,
    no_weights: Annotated[bool, Option("--no-weights", help="Count every edge the same.")] = False,
    groups: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Sort the flagged nodes into this many groups."),
    ] = None,
    device: options.Device = "cpu",
    seed: options.Seed = 0,
) -> None:
    """Classify the familiar nodes of one graph, and flag the others.

    Each node is judged by its neighbourhood, at --alpha. With --fdr, the unlabelled nodes are
    judged together instead, which finds more of them if many are unfamiliar. The labelled
    nodes decide how the edges are used, and the flagged ones are grouped into candidate classes.
    """
    if (labels is None) == (model is None) or (save and model):
        raise BadParameter("give either --labels, to fit a model that --save can keep, or --model.")
    if weight_column and no_weights:
        raise BadParameter("give either --weight-column or --no-weights.")
    import numpy as np

    from hyperood.detectors.node import NodeDetector
    from hyperood.io.node_tables import read_node_tables
    from hyperood.io.output import check_output, check_table, write_table

    for path in (output, save):
        check_output(path, edges, features, labels, model)
    if output and save and output.resolve() == save.resolve():
        raise ValueError(f"--output and --save both name {output}; use two files.")
    check_table(output)
    check_device(device)
    detector = _load(model, device) if model else NodeDetector(device=device, random_state=seed)
    if weight_column or no_weights:
        detector.set_params(weight=weight_column)
    elif detector.weight != "weight":  # the column that the model was fitted with
        weight_column = detector.weight
    with progress("Reading"):
        data = read_node_tables(
            edges,
            features,
            labels,
            id_column=id_column,
            label_column=label_column,
            feature_names=detector.feature_names_ if model else None,
            weight_column=weight_column,
            weights=detector.weight is not None,
        )
    check_table(output, len(data.ids))
    with progress("Scoring"):
        if not model:
            detector.fit(data)
        calibrated = detector.n_calibration_
        if fdr is None:
            scores = detector.decision_function(data)
            p_values = detector.p_values(data) if calibrated else np.full(len(scores), np.nan)
            flags, rate = detector.flag(p_values, alpha), f"alpha {alpha:g}"
            if isinstance(detector, NodeDetector):
                flags &= ~detector.known(data)
        elif isinstance(detector, NodeDetector):
            found = detector.screen(data, fdr)
            scores, p_values, flags = found.scores, found.p_values, found.flagged
            rate = f"fdr {fdr:g}"
        else:
            raise ValueError(f"{model} is an LMN model, which cannot screen; leave out --fdr.")
        chances = detector.class_proba(data)
        group = detector.group(data, flags, groups and min(groups, int(flags.sum())))
    if save:
        detector.save(save)
    usable = detector.can_flag(fdr or alpha)
    names = np.array(detector.class_names_ or list(map(str, detector.classes_)), object)
    columns = {
        "id": data.ids,
        "class": names[chances.argmax(1)],
        "confidence": chances.max(1),
        "score": scores,
        "p_value": p_values,
        "ood": flags if usable else np.full(len(flags), np.nan),
        "group": np.ma.masked_less(group, 0) + 1,
    }
    write_table(output, [{name: values[data.order] for name, values in columns.items()}])
    outcome = (
        f"{flags.sum():,} flagged ({flags.mean():.1%})" if usable else "this model cannot flag"
    )
    written = "".join(f" Wrote {path}." for path in (output, save) if path not in (None, Path("-")))
    known = f"{len(names):,} known {'class' if len(names) == 1 else 'classes'}"
    grouped = f", in {counted(group.max() + 1, 'group')}" if flags.any() else ""
    edge_kind = "Weighted edges" if detector.weighted_ else "Edges"
    say(
        f"Scored {counted(len(flags), 'node')} against {known}: {outcome} at {rate}{grouped}. "
        f"{edge_kind}: {detector.info()['edges']}.{written}"
    )


def _load(path: Path, device: str) -> "OpenSetDetector":
    from hyperood.detectors.loading import load
    from hyperood.detectors.open_set import OpenSetDetector

    detector = load(path, device=device)
    if not isinstance(detector, OpenSetDetector):
        raise ValueError(f"{path} is not a model of nodes; use it with `hyperood score`.")
    return detector
