"""Make docs/images/report.png: a report on a delivery of 2,000 molecules that hides 30 steroids.

python -m benchmarks.report_picture DATA

DATA holds moleculenet/{zinc250k,bace,bbbp}.csv. It needs Chromium, and looks best with Inter.
"""

import argparse
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.browser import chromium, open_report
from benchmarks.deliveries import deliveries
from hyperood import GraphDetector
from hyperood.data import Records
from hyperood.report import write_report

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "report.png"
WIDTH = 1120


def named(prefix: str, smiles: list[str]) -> Records:
    """Number molecules in a row."""
    return Records.of(smiles, [f"{prefix}-{number:04}" for number in range(1, len(smiles) + 1)])


def main() -> None:
    """Fit the default detector, screen the delivery, and take the picture."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    everything = deliveries(parser.parse_args().data, seed=0)
    delivery = next(each for each in everything if each.name == "zinc250k + steroids")
    pool = np.random.default_rng(0).permutation(delivery.pool).tolist()
    detector = GraphDetector().fit(named("LIB", delivery.train))
    with TemporaryDirectory() as folder, chromium() as browser:
        path = Path(folder, "report.html")
        write_report(detector, named("NEW", pool), path, fdr=0.1, title="delivery.sdf")
        size = {"width": WIDTH, "height": 800}
        page, _ = open_report(browser, path, viewport=size, device_scale_factor=1.25)
        bottom = page.evaluate("document.querySelector('.charts').getBoundingClientRect().bottom")
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": bottom + 14}
        shot = Image.open(BytesIO(page.screenshot(full_page=True, clip=clip)))
    PICTURE.parent.mkdir(exist_ok=True)
    shot.convert("RGB").save(PICTURE, optimize=True)
    print(f"Wrote {PICTURE}, {PICTURE.stat().st_size / 1000:.0f} kB.")


if __name__ == "__main__":
    main()
