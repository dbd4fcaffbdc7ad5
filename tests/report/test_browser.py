import numpy as np
import pytest

from benchmarks.browser import CHROMIUM, chromium, open_report
from hyperood.data import Records
from hyperood.report import write_report

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium or Chrome on the PATH")

HOSTILE = [
    "=1+1",
    "</script><b>x",
    '"><img src=missing.png onerror=alert(1)>',
    "<!--<script>",
    "{{ 7 * 7 }} &amp; 化合物",
    "w" * 150,
]
COLUMN = "<b>IC50</b>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def report(chemist, molecules, tmp_path_factory):
    """Six molecules that top the ranking, with hostile ids; 40 familiar ones; one unreadable."""
    smiles = ["[Pt]" + "C" * count for count in range(1, 7)] + molecules.familiar + ["<b>"]
    ids = HOSTILE + [f"mol {number}" for number in range(1, 41)] + ["<b>bad"]
    values = [str(3 * number - 10) for number in range(46)] + [""]
    records = Records.of(smiles, ids, {COLUMN: values, "note": ["<b>note"] * 47})
    path = tmp_path_factory.mktemp("report") / "report.html"
    return path, write_report(chemist, records, path, title="</title><b>title", cards=6)


@pytest.fixture(scope="module")
def opened(browser, report):
    return open_report(browser, report[0])


@pytest.fixture
def page(opened):
    """The report, freshly loaded. No test may cause a console message or a request."""
    page, faults = opened
    page.reload()
    page.wait_for_selector("#table tbody tr")
    yield page
    assert faults == []


def cells(page, kind):
    return page.locator(f"#table td.{kind}").all_text_contents()


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def test_the_table_starts_with_the_highest_scores_and_pages_through_every_row(page):
    scores, rows = cells(page, "score"), cells(page, "row")
    assert page.inner_text("#count") == "1 to 25 of 47" and page.is_disabled("#previous")
    press(page, "Next")
    scores, rows = scores + cells(page, "score"), rows + cells(page, "row")
    assert page.is_disabled("#next") and sorted(map(int, rows)) == list(range(1, 48))
    assert scores[-1] == "" and scores[:-1] == sorted(scores[:-1], key=float, reverse=True)


def test_columns_sort_both_ways_and_numbers_sort_as_numbers(page):
    press(page, COLUMN)
    assert cells(page, "numeric")[:8] == ["-10", "-7", "-4", "-1", "2", "5", "8", "11"]
    press(page, COLUMN)
    assert cells(page, "numeric")[:2] == ["125", "122"]
    page.fill("#search", "MOL ")
    press(page, "ID")
    assert cells(page, "id") == [f"mol {number}" for number in range(1, 26)]


def test_filters_combine_with_the_search(page, report):
    press(page, "Flagged")
    assert cells(page, "result") == ["Flagged"] * report[1].flagged
    page.fill("#search", "[Pt]CCCCC")
    assert sorted(cells(page, "row")) == ["5", "6"]
    page.fill("#search", "[pt]")
    assert page.inner_text("#count") == "No row matches."
    page.fill("#search", "")
    press(page, "Unreadable")
    assert cells(page, "problem") == ["not a valid SMILES: '<b>'"]


def test_hostile_text_stays_text(page):
    assert set(cells(page, "id")[:6]) == set(HOSTILE)
    assert set(page.locator(".card h3").all_text_contents()) == set(HOSTILE)
    assert set(HOSTILE[:5]) < set(page.locator(".disk title").all_text_contents())
    assert page.title() == "</title><b>title · hyperood report"
    assert page.inner_text("#unreadable td.id") == "<b>bad"
    assert page.inner_text(".known bdi").startswith("<i>T")
    assert page.locator("i, td b, th b, bdi *, footer b, img:not([src^='data:'])").count() == 0
    assert page.locator("script").count() == 2


def test_pictures_load_and_the_page_fits_a_phone(page):
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 24
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_policy_stops_any_other_script(browser, report, tmp_path):
    path = tmp_path / "altered.html"
    html = report[0].read_text("utf-8")
    path.write_text(html.replace("<main>", "<main><script>window.ran = 1</script>"), "utf-8")
    page, faults = open_report(browser, path)
    assert page.evaluate("window.ran") is None
    assert len(faults) == 1 and "Content Security Policy" in faults[0]


def test_reports_on_graphs_and_on_many_vectors_work_too(browser, forester, surveyor, tmp_path):
    path, many = tmp_path / "report.html", np.random.default_rng(1).normal(size=(20_000, 6))
    for detector, items, images in ((forester, forester.bank_[:30], 8), (surveyor, many, 0)):
        write_report(detector, items, path, cards=2, workers=1)
        page, faults = open_report(browser, path, color_scheme="dark")
        assert page.inner_text("#count") == f"1 to 25 of {len(items):,}"
        assert page.evaluate("[...document.images].filter(i => i.naturalWidth).length") == images
        assert faults == []
    assert path.stat().st_size < 25 * len(many)
