import networkx as nx
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex

from hyperood import EmbeddingDetector
from hyperood.data import pack
from hyperood.report import (
    plot_calibration,
    plot_disk,
    plot_graph,
    plot_hierarchy,
    plot_roc,
    plot_scores,
    score_threshold,
)
from hyperood.report.depiction import MOST_EDGES, MOST_NODES, UNFAMILIAR, Diagram, Marks
from hyperood.scoring import CalibrationWarning

HOSTILE = ["=1+1", "</script><b>x", r"$\nonsense_$", "_hidden"]


def legend(ax):
    return [text.get_text().strip() for text in ax.get_legend().get_texts()]


def test_the_disk_shows_training_points_prototypes_and_queries(surveyor, vectors, ax):
    queries = np.concatenate([vectors[:7], vectors[:3] + 9])
    flags = surveyor.flag(surveyor.p_values(queries))
    assert plot_disk(surveyor.atlas(), surveyor.embed(queries), flags, ax=ax) is ax
    sizes = {dots.get_label(): len(dots.get_offsets()) for dots in ax.collections}
    assert legend(ax) == ["training", "not flagged", "flagged", "prototype"]
    assert [sizes[name] for name in legend(ax)] == [len(surveyor.bank_ids_), 7, 3, 10]
    assert ax.texts[-1].get_text().startswith("Distance error")


def test_ids_stay_text_in_labels_and_legends(surveyor, vectors, ax):
    plot_disk(surveyor.atlas(), surveyor.embed(vectors[:4]), HOSTILE, labels=HOSTILE, ax=ax)
    assert [text.get_text() for text in ax.texts[:4]] == HOSTILE
    assert set(HOSTILE) < set(legend(ax))


@pytest.mark.parametrize("name", HOSTILE)
def test_ids_stay_text_in_titles_and_curves(name, ax):
    assert plot_graph("CCO", title=name, ax=ax).get_title() == name
    assert legend(plot_calibration([0.5], label=name, ax=ax)) == [name]


def test_groups_must_match_the_queries(surveyor, vectors):
    with pytest.raises(ValueError, match="one value for each of 4"):
        plot_disk(surveyor.atlas(), surveyor.embed(vectors[:4]), ["a"])


def test_a_plot_makes_its_own_axes(surveyor):
    ax = plot_disk(surveyor.atlas())
    assert legend(ax) == ["training", "prototype"]
    pyplot.close(ax.figure)


@pytest.mark.parametrize("alpha", [0.02, 0.05, 0.3, 0.99])
def test_the_threshold_divides_scores_as_predict_does(surveyor, alpha):
    queries = np.random.default_rng(1).normal(size=(1000, 6)) * np.linspace(0.2, 2, 1000)[:, None]
    above = surveyor.decision_function(queries) > score_threshold(surveyor, alpha)
    np.testing.assert_array_equal(above, surveyor.predict(queries, alpha))
    assert 0 < above.sum() < len(above)


def test_there_is_no_threshold_out_of_reach(surveyor, vectors):
    for detector in (surveyor, EmbeddingDetector(calibration=0).fit(vectors)):
        with pytest.warns(CalibrationWarning):
            assert score_threshold(detector, 1e-4) is None


@pytest.mark.parametrize("scores", [[1, 2, 2, 3, 1e9, np.nan], [2.0], [0.0, 0.0], [-5, 1.4]])
def test_every_score_is_in_a_bar_and_no_bar_straddles_the_threshold(scores, ax):
    shares, edges, _ = plot_scores(scores, 1.5, ax=ax).patches[0].get_data()
    assert shares.sum() == pytest.approx(1)
    assert 1.5 in edges and len(edges) < 45 and edges[-1] < 20
    assert ("last bar" in ax.get_xlabel()) == (1e9 in scores)


def test_scores_without_numbers_are_refused():
    with pytest.raises(ValueError, match="'novel' holds no numbers"):
        plot_scores({"familiar": [1], "novel": [np.nan]})


def test_roc_curves_carry_their_area(ax):
    plot_roc([0, 2], [1, 3], label="a", ax=plot_roc([0, 1], [2, 3], ax=ax))
    assert legend(ax) == ["(AUC 1.000)", "a (AUC 0.750)"]
    assert ax.lines[1].get_color() != ax.lines[2].get_color()


def test_calibration_is_the_share_of_p_values_within_alpha(ax):
    curve = plot_calibration([0.9, 0.1, np.nan], ax=ax).lines[1]
    np.testing.assert_allclose(curve.get_xydata(), [[0, 0], [0.1, 0.5], [0.9, 1], [1, 1]])


def test_the_hierarchy_counts_every_member_at_each_level(forester, ax):
    plot_hierarchy(forester.atlas(), forester.bank_, ax=ax)
    counts = [int(text.get_text()) for text in ax.texts if text.get_text()]
    assert len(ax.child_axes) == len(counts) == 15
    assert sum(counts[:10]) == sum(counts[10:]) == len(forester.bank_)


def test_classes_are_a_hierarchy_of_one_level(vectors, ax):
    classes = np.arange(300) % 3
    atlas = EmbeddingDetector(calibration=0).fit(vectors + 9 * classes[:, None], classes).atlas()
    assert [text.get_text() for text in plot_hierarchy(atlas, ax=ax).texts] == ["100"] * 3


def test_a_planted_clique_is_numbered(forester, ax):
    graph = nx.path_graph(16)
    graph.add_edges_from(nx.complete_graph(range(11, 16)).edges)
    plot_graph(forester.explain(graph), ax=ax)
    numbered = {int(text.get_text()) for text in ax.texts if text.get_text()}
    assert len(numbered & set(range(11, 16))) >= 4 and min(numbered) >= 10


def test_the_bottleneck_is_the_edges_above_the_threshold(forester, ax):
    found = forester.explain(nx.path_graph(5))
    found.edge_weights[:] = [0.9, 0.1, 0.6, 0.2]
    lines = plot_graph(found, "edges", threshold=0.8, ax=ax).collections[0]
    assert [to_hex(color) for color in lines.get_colors()].count(UNFAMILIAR) == 1


def test_highlights_follow_the_atoms_past_hydrogens_and_counter_ions(chemist, ax):
    def shaded(smiles):
        pixels = plot_graph(chemist.explain(smiles), ax=ax).images[-1].get_array()
        return pixels[..., 0] - pixels[..., 2] > 0.2

    plain = shaded("Cl.O=C(Nc1ccccc1)c1ccc(cc1)[Si](C)(C)C")
    explicit = shaded("[H]Cl.O=C(N([H])c1ccccc1)c1ccc(cc1)[Si](C)(C)C")
    assert plain.any() and (plain & explicit).sum() > 0.9 * (plain | explicit).sum()


def test_a_large_graph_is_cut_to_the_surroundings_of_its_hottest_node():
    heat = np.zeros(50_000)
    heat[31_000] = 1
    diagram = Diagram.of(pack(nx.path_graph(50_000)), Marks(heat))
    assert np.abs(diagram.numbers - 31_000).max() == MOST_NODES // 2
    assert diagram.note == "200 of 50,000 nodes shown"
    assert Diagram.of(pack(nx.complete_graph(100))).ends.shape[1] <= MOST_EDGES


@pytest.mark.parametrize("graph", [nx.empty_graph(1), nx.empty_graph(5), nx.star_graph(6)])
def test_nodes_never_share_a_place(graph):
    places = Diagram.of(pack(graph)).places
    assert (np.abs(places - places[:, None]) + np.eye(len(places))).min() > 0.1


@pytest.mark.parametrize("smiles", ["C", "[H][H]", "[Na+].[Cl-]", "N[Pt@SP1](N)(Cl)Cl", "*CC"])
def test_odd_molecules_are_drawn(chemist, smiles, ax):
    assert plot_graph(chemist.explain(smiles), "edges", ax=ax).images[0].get_array().any()


@pytest.mark.parametrize("smiles", ["C" * 300, "CCO" + ".O" * 300, "CCO" + ".[H][H]" * 500])
def test_a_molecule_too_large_for_a_formula_is_drawn_as_a_graph(smiles, ax):
    assert plot_graph(smiles, ax=ax).collections and not ax.images


def test_plot_graph_refuses_bad_arguments():
    with pytest.raises(ValueError, match="one graph, not 2"):
        plot_graph(["C", "CC"])
    with pytest.raises(ValueError, match="'nodes' or 'edges'"):
        plot_graph("C", "atoms")
