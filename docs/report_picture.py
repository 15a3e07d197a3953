"""Draws docs/report.png, the top of the doctor visits report: python docs/report_picture.py"""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

import shapdist

DOCS = Path(__file__).parent
PREDICTORS = ["age", "gender", "health", "illness", "income", "lchronic", "nchronic", "private", "reduced"]

result = shapdist.analyze(
    DOCS.parent / "data/doctor_visits.parquet", response="visits", family="poisson", predictors=PREDICTORS
)
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 960, "height": 600}, device_scale_factor=1.5)
    page.set_content(result.to_html())
    chart = page.locator("figure").first.bounding_box()
    top = {"x": 0, "y": 0, "width": 960, "height": chart["y"] + chart["height"] + 14}
    page.screenshot(path=DOCS / "report.png", clip=top, full_page=True)
