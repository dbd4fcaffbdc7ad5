import csv
import io
import re

import networkx as nx
import numpy as np
import pytest

from benchmarks.browser import CHROMIUM, chromium, open_report
from hyperood import GraphDetector, audit
from hyperood.batch.runner import score_file
from hyperood.cli import run
from hyperood.data import Records
from hyperood.report import cards, findings, write_audit_report, write_report

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium or Chrome on the PATH")

HOSTILE = [
    "=1+1",
    "</script><b>x",
    '"><img src=missing.png onerror=alert(1)>',
    "<!--<script>",
    "{{ 7 * 7 }} &amp; 化合物",
    "w" * 150,
]
LONG = [f"{'CAMPAIGN-2026-PLATE-0007-' * 4}{number}" for number in range(10)]
COLUMN = "<b>IC50</b>"
VALUES = ["-0.3", "NA", "-1", "0.9", ">10000", "-2.1", "0.85", "", "1e3", "20"]
MORPHINE = "CN1CC[C@]23c4c5ccc(O)c4O[C@H]2[C@@H](O)C=C[C@H]3[C@H]1C5"
STEROID = "C[C@]12CCC3C(CCC4=CC(=O)C=CC34C)C1CCC2C(=O){}"
ROWS, FAMILY = 81, 30
A4 = {"width": 703, "height": 1030}  # within the margins


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def delivery(molecules, tmp_path_factory):
    """Six strange molecules with hostile ids, a family of steroids, and one of each other kind."""
    tails = [stem + end for stem in ("C", "CC", "CO", "CN", "CCC", "CS") for end in "CFON"]
    tails += [f"C(C){end}" for end in "CFON"] + ["OC", "NC"]
    rows = [(name, "[Pt]" + "C" * count) for count, name in enumerate(HOSTILE, 1)]
    rows += [(f"steroid {n}", STEROID.format(tail)) for n, tail in enumerate(tails, 1)]
    rows += zip(LONG + [f"mol {n}" for n in range(1, 31)], molecules.familiar, strict=True)
    rows += [("morphine", MORPHINE), ("twin", molecules.familiar[10] + ".Cl")]
    rows += [("seen", molecules.train[0]), ("chain", "CC(=O)N" * 20 + "C"), ("<b>bad", "<b>")]
    path = tmp_path_factory.mktemp("report") / "delivery.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "smiles", COLUMN, "=note"])
        for number, row in enumerate(rows):
            writer.writerow([*row, (VALUES + [""] * ROWS)[number], '@a, "b"\n<b>c'])
    return path


@pytest.fixture(scope="module")
def report(chemist, delivery):
    path, kept = delivery.with_name("report.html"), [COLUMN, "=note"]
    title = "</title><b>title"
    return path, write_report(chemist, delivery, path, title=title, cards=6, keep_columns=kept)


@pytest.fixture(scope="module")
def opened(browser, report):
    return open_report(browser, report[0], permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def page(opened):
    """The report, freshly loaded. No test may cause a console message or a request."""
    page, faults = opened
    page.set_viewport_size({"width": 1200, "height": 800})
    page.emulate_media(media="screen")
    page.reload()
    page.wait_for_selector("#table tbody tr")
    yield page
    assert faults == []


def cells(page, kind):
    return page.locator(f"#table td.{kind}").all_text_contents()


def press(page, name):
    page.locator(f"#rows button:text-is('{name}')").click()


def open_row(page, query):
    page.keyboard.press("Escape")
    page.fill("#search", query)
    page.click("#table td.score")
    return page.locator("#card[open]")


def downloaded(page):
    with page.expect_download() as download:
        page.click("#export")
    with download.value.path().open(encoding="utf-8-sig", newline="") as lines:
        return list(csv.DictReader(lines))


def clipped(page, selector):
    """Return the texts of the elements that are hidden, cut, or beyond the window's sides."""
    script = """all => all.filter((element) => {
        const { left, right, width } = element.getBoundingClientRect();
        const cut = element.scrollWidth > element.clientWidth + 1;
        return !width || left < 0 || right > innerWidth + 1 || cut;
    }).map((element) => element.textContent)"""
    assert page.locator(selector).count()
    return page.locator(selector).evaluate_all(script)


def test_a_row_that_was_searched_for_opens_its_card(page, chemist):
    card, expected = open_row(page, "morphine"), chemist.explain(MORPHINE)
    assert card.locator(".subject .bond").count() and card.locator(".subject .wedge").count()
    assert card.locator(".subject .shade").count()
    assert {"N", "O"} <= set(card.locator(".subject text").all_text_contents())
    assert card.locator(".reasons li").all_text_contents() == expected.reasons != []
    assert card.locator(".known bdi").all_text_contents() == [n.id for n in expected.neighbors]
    assert card.locator(".known .drawing").count() == 3
    assert card.locator("code").inner_text() == MORPHINE


def test_every_row_opens_and_the_arrow_keys_step_through_them(page):
    card = open_row(page, "")
    step = """() => {
        const drawings = document.querySelectorAll("#opened .drawing").length;
        document.getElementById("later").click();
        return drawings;
    }"""
    page.keyboard.press("ArrowRight")
    assert "2 of 81" in card.inner_text()
    page.keyboard.press("ArrowLeft")
    seen = page.evaluate(f"Array.from({{ length: {ROWS} }}, {step})")
    assert seen == [4] * (ROWS - 1) + [0]
    assert "not a valid SMILES" in card.inner_text() and "81 of 81" in card.inner_text()


def test_the_current_rows_download_and_copy_in_their_order(page, chemist, delivery, report):
    output = delivery.with_name("scores.csv")
    score_file(chemist, delivery, output, keep_columns=[COLUMN, "=note"])
    with output.open(encoding="utf-8", newline="") as lines:
        flagged = [row for row in csv.DictReader(lines) if row["ood"] == "1"]
    press(page, "Flagged")
    press(page, "Row")
    press(page, "Row")
    rows = downloaded(page)
    assert len(rows) == report[1].flagged > 25
    assert [{name: row[name] for name in flagged[0]} for row in rows] == flagged[::-1]
    assert rows[-1]["id"] == "'=1+1" and rows[-1]["'=note"] == '\'@a, "b"\n<b>c'
    assert rows[-1][COLUMN] == "-0.3" and rows[-1]["smiles"] == "[Pt]C"

    page.click("#copy")
    page.wait_for_selector("#copy:text('Copied')")
    copied = io.StringIO(page.evaluate("navigator.clipboard.readText()"))
    assert list(csv.DictReader(copied, delimiter="\t")) == rows


def as_on_a4(page):
    page.set_viewport_size(A4)
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")


def test_paper_gets_every_column_of_every_current_row(page, report):
    press(page, "Flagged")
    as_on_a4(page)
    assert len(cells(page, "smiles")) == report[1].flagged
    assert clipped(page, "#table :is(th, td):not(.structure)") == []
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert len(cells(page, "smiles")) == 25


def test_paper_holds_even_thirty_kept_columns(browser, surveyor, vectors, tmp_path):
    kept = {f"measurement_{number}": ["1234.5678"] * 3 for number in range(30)}
    write_report(surveyor, Records.of(list(vectors[:3] + 1), None, kept), tmp_path / "wide.html")
    page, _ = open_report(browser, tmp_path / "wide.html")
    as_on_a4(page)
    assert len(cells(page, "numeric")) == 90 and clipped(page, "#table td") == []


def test_the_table_starts_with_the_highest_scores_and_pages_through_every_row(page):
    assert page.inner_text("#count") == f"1 to 25 of {ROWS}" and page.is_disabled("#previous")
    scores, rows = cells(page, "score"), cells(page, "row")
    while page.is_enabled("#next"):
        press(page, "Next")
        scores, rows = scores + cells(page, "score"), rows + cells(page, "row")
    assert sorted(map(int, rows)) == list(range(1, ROWS + 1))
    assert scores[-1] == "" and scores[:-1] == sorted(scores[:-1], key=float, reverse=True)


def test_equal_p_values_fall_in_order_of_score(page):
    press(page, "Row")
    press(page, "p-value")
    pairs = [(float(row["p_value"]), -float(row["score"])) for row in downloaded(page)[:-1]]
    assert pairs == sorted(pairs) and pairs[0][0] == pairs[5][0]


def test_numbers_sort_as_numbers_and_text_comes_last(page):
    numbers = ["-2.1", "-1", "-0.3", "0.85", "0.9", "20", "1e3"]
    press(page, COLUMN)
    assert cells(page, "numeric")[:10] == [*numbers, ">10000", "NA", ""]
    press(page, COLUMN)
    assert cells(page, "numeric")[:10] == [*numbers[::-1], "NA", ">10000", ""]
    page.fill("#search", "STEROID ")
    press(page, "ID")
    assert cells(page, "id") == [f"steroid {number}" for number in range(1, 26)]


def test_filters_combine_with_the_search(page):
    press(page, "Flagged")
    assert cells(page, "result") == ["Flagged"] * 25
    page.fill("#search", "[Pt]CCCCC")
    assert sorted(cells(page, "row")) == ["5", "6"]
    page.fill("#search", "[pt]")
    assert page.inner_text("#count") == "No row matches."
    page.fill("#search", "")
    press(page, "Unreadable")
    assert cells(page, "problem") == ["not a valid SMILES: '<b>'"]
    press(page, "Known")
    assert cells(page, "id") == ["seen"]


def test_a_phone_shows_every_neighbour_whole_reasons_and_a_way_to_the_table(page):
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert clipped(page, "main :is(.known li, .reasons li, .card h3, .known ol), nav a") == []
    page.locator(".card").last.scroll_into_view_if_needed()
    assert 0 <= page.locator("nav a[href='#rows']").bounding_box()["y"] < 80
    page.click("nav a[href='#rows']")
    assert 0 < page.locator("#search").bounding_box()["y"] < 300
    open_row(page, "morphine")
    assert clipped(page, "#opened :is(.known li, .reasons li, code)") == []


def test_a_card_gives_its_verdict_whether_it_is_known_and_its_duplicates(page):
    assert open_row(page, "[Pt]CCCCCC").locator(".badge").first.inner_text() == "Flagged"
    card = open_row(page, "seen")
    assert card.locator(".badge").inner_text() == "Known"
    assert "It is in the training set. No duplicate" in card.inner_text()
    card = open_row(page, "twin")
    assert card.locator(".badge").inner_text() == "Not flagged"
    assert "Not in the training set. 1 duplicate in this input: mol 1 (row 47)" in card.inner_text()
    card.get_by_role("button", name="mol 1").click()
    assert card.locator("h3").inner_text() == "mol 1" and "twin (row 78)" in card.inner_text()


def test_long_ids_show_whole_and_a_molecule_is_enlarged_by_the_keyboard(page):
    page.fill("#search", "CAMPAIGN")
    assert sorted(cells(page, "id")) == LONG and clipped(page, "#table td.id, td.id *") == []
    page.fill("#search", "chain")
    page.focus("#table td.id button")
    page.keyboard.press("Enter")
    small = page.locator("#opened .subject .bond").bounding_box()["width"]
    for key in ("Tab", "Enter", "Enter"):  # to the drawing, open it, and zoom in
        page.keyboard.press(key)
    assert page.locator("#zoom[open] .bond").bounding_box()["width"] > 3 * small
    page.keyboard.press("Escape")
    assert page.is_visible("#card") and not page.is_visible("#zoom")


def test_a_family_comes_first_and_its_tile_and_its_branch_filter_the_table(page):
    tile = page.locator(".family", has_text="steroid")
    assert tile.bounding_box()["y"] < page.locator(".charts").bounding_box()["y"]
    assert tile.locator("h3").inner_text() == f"Family 0: {FAMILY} molecules"
    assert tile.locator(".shared .drawing").count() == 1 and tile.locator("li svg").count() == 3
    for way in (tile.locator("h3"), page.locator(".pin[data-family='0']")):
        way.click()
        assert sorted(int(row["row"]) for row in downloaded(page)) == list(range(7, 7 + FAMILY))
        page.click("#clear")
        assert page.inner_text("#count").endswith(f"of {ROWS}")
    branch = page.locator(".tree .crowding-3").last
    branch.dispatch_event("click")
    ids = cells(page, "id")
    assert branch.locator("title").text_content().startswith(f"{len(downloaded(page))} new")
    assert ids and all(name.startswith("steroid") for name in ids)


def test_hostile_text_stays_text(page):
    assert set(HOSTILE) <= set(cells(page, "id"))
    assert set(HOSTILE) & set(page.locator(".card h3").all_text_contents())
    assert [open_row(page, name).locator("h3").text_content() for name in HOSTILE] == HOSTILE
    assert page.title() == "</title><b>title · hyperood report"
    assert page.inner_text("#unreadable td.id") == "<b>bad"
    assert page.inner_text(".card .known bdi").startswith("<i>T")
    assert page.locator("i, td b, th b, bdi *, footer b, img").count() == 0
    assert page.locator("script").count() == 2


def test_the_policy_stops_any_other_script(browser, report, tmp_path):
    path = tmp_path / "altered.html"
    html = report[0].read_text("utf-8")
    path.write_text(html.replace("<main>", "<main><script>window.ran = 1</script>"), "utf-8")
    page, faults = open_report(browser, path)
    assert page.evaluate("window.ran") is None
    assert len(faults) == 1 and "Content Security Policy" in faults[0]


def test_the_card_of_an_unlabelled_graph_is_drawn_and_has_a_reason(browser, tmp_path):
    known = [nx.gnm_random_graph(12 + seed % 9, 30, seed=seed) for seed in range(100)]
    graphs = [nx.complete_graph(14), nx.wheel_graph(16), nx.path_graph(300), nx.empty_graph(1)]
    write_report(GraphDetector().fit(known), graphs, tmp_path / "graphs.html", ids=list("abcd"))
    page, faults = open_report(browser, tmp_path / "graphs.html", color_scheme="dark")
    expected = {
        "a": (14, "More links"),
        "b": (16, "larger hub"),
        "c": (200, "Large"),
        "d": (1, "Small"),
    }
    for name, (nodes, reason) in expected.items():
        card = page.locator(".card", has=page.locator("h3", has_text=name))
        assert card.locator(".subject .node").count() == nodes
        assert reason in card.locator(".reasons").inner_text()
    assert "200 of 300 nodes shown" in page.inner_text("#cards") and faults == []


def test_rows_beyond_the_explained_ones_still_open_and_export(
    browser, surveyor, tmp_path, monkeypatch
):
    monkeypatch.setattr(cards, "ALL_EXPLAINED", 100)
    monkeypatch.setattr(cards, "HIGHEST_EXPLAINED", 50)
    monkeypatch.setattr(findings, "MOST_FOR_FAMILIES", 100)
    path, many = tmp_path / "report.html", np.random.default_rng(1).normal(size=(2000, 6))
    write_report(surveyor, many, path, cards=2, workers=1)
    page, faults = open_report(browser, path)
    assert "Share of the gap" in open_row(page, "").inner_text()
    page.keyboard.press("Escape")
    press(page, "Score")
    assert "Only the highest scores" in open_row(page, "").inner_text()
    page.keyboard.press("Escape")
    assert len(downloaded(page)) == len(many) and faults == []


@pytest.mark.parametrize("rate", ["--alpha=0.05", "--fdr=0.1"])
def test_expected_errors_show_in_the_table_and_on_the_card(browser, vectors, rate, tmp_path):
    names = ("train.csv", "model", "scores.csv", "report.html")
    source, model, scores, path = (str(tmp_path / name) for name in names)
    noise = np.random.default_rng(1).normal(size=len(vectors))
    table = np.column_stack([vectors, vectors[:, 0] + noise, vectors[:, 0]])
    np.savetxt(source, table, delimiter=",", header="a,b,c,d,e,f,y,guess", comments="")
    guess = "--prediction-column=guess"
    assert run(["fit", source, "--value-column=y", guess, "-o", model]) == 0
    assert run(["score", model, source, guess, "--coverage=0.8", "-o", scores]) == 0
    assert run(["report", model, source, guess, "--coverage=0.8", rate, "-o", path]) == 0

    page, faults = open_report(browser, tmp_path / "report.html")
    press(page, "Row")
    first = next(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
    expected = [float(first[name]) for name in ("expected_error", "low", "high")]
    assert list(map(float, cells(page, "estimate")[:3])) == pytest.approx(expected, rel=0.01)
    line = open_row(page, "").locator(".estimate").inner_text()
    assert re.fullmatch(r"Expected error [\d.]+, and 80% interval \S+ to \S+\.", line)
    assert faults == []


def test_an_audit_of_one_set_compares_each_row_with_the_others(browser, molecules, tmp_path):
    smiles = ["c1ccccc1[Se]c1ccccc1C(=O)NC", *molecules.train[:80], f"{molecules.train[0]}.Cl"]
    found = audit(smiles)
    write_audit_report(found, tmp_path / "audit.html", cards=1)
    page, faults = open_report(browser, tmp_path / "audit.html")
    card, reason = open_row(page, "[Se]"), "Contains selenium (Se), which no other molecule has."
    assert card.locator(".reasons").inner_text() == found.table["reason"][0] == reason
    closest = card.locator(".known bdi").all_text_contents()
    assert len(closest) == 3 and closest[0] == found.table["nearest"][0] and "1" not in closest
    assert "training" not in card.inner_text() + page.inner_text("#summary") + page.inner_text(
        "#cards"
    )
    page.keyboard.press("Escape")
    page.fill("#search", "")
    press(page, "Duplicated")
    assert cells(page, "row") == ["2", "82"] and faults == []
