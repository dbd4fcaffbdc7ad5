"""Make docs/images/report.png: the top of a report on the demo's molecules.

Run `python -m benchmarks.report_picture`. It needs Chromium, and looks best with the font Inter.
"""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from rdkit import Chem

from benchmarks.browser import chromium, open_report
from hyperood import GraphDetector, demo_molecules
from hyperood.data import Records
from hyperood.report import write_report

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "report.png"
WIDTH = 1120


def named(*sets: tuple[str, list[str]]) -> Records:
    """Number molecules in a row, each after the name of its set."""
    pairs = [(source, smiles) for source, molecules in sets for smiles in molecules]
    ids = [f"{source}-{number}" for number, (source, _) in enumerate(pairs, 1)]
    return Records.of([smiles for _, smiles in pairs], ids)


def main() -> None:
    """Fit the default detector, report on familiar and novel molecules, and take the picture."""
    train, familiar, novel = demo_molecules(2000, 500)
    # Leave out the NCI's salts and fragments: an odd group shows best in a molecule of usual size.
    novel = [s for s in novel if "." not in s and 18 <= Chem.MolFromSmiles(s).GetNumAtoms() <= 30]
    detector = GraphDetector().fit(named(("train", train)))
    with TemporaryDirectory() as folder, chromium() as browser:
        path = Path(folder, "report.html")
        write_report(detector, named(("WEHI", familiar), ("NCI", novel)), path, title="demo")
        size = {"width": WIDTH, "height": 800}
        page, _ = open_report(browser, path, viewport=size, device_scale_factor=1.25)
        bottom = page.evaluate("document.querySelector('#card-1').getBoundingClientRect().bottom")
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": bottom + 14}
        shot = Image.open(BytesIO(page.screenshot(full_page=True, clip=clip)))
    PICTURE.parent.mkdir(exist_ok=True)
    shot.convert("RGB").save(PICTURE, optimize=True)
    print(f"Wrote {PICTURE}, {PICTURE.stat().st_size / 1000:.0f} kB.")


if __name__ == "__main__":
    main()
