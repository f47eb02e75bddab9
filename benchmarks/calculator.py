"""The size of four studies' calculators, and how long Chromium takes to open each and to answer a change.

Run the studies first. Usage: python benchmarks/calculator.py [PROJECT [PAGES]], where PAGES keeps the pages.
"""

import shutil
import sys
import tempfile
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

import specc

STUDIES = ("punching_shear", "mix_design", "wall_failure", "concrete_strength")
OPENINGS, CHANGES = 3, 10

# Both times end once the numbers are painted. The small plots follow, and are timed apart.
PAINTED = "await new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
OPEN = f"""async () => {{
    while (document.body.dataset.state === "opening") await new Promise(done => setTimeout(done));
    if (document.body.dataset.state !== "ready") throw new Error("The page fails its own check.");
    {PAINTED};
    return performance.now();
}}"""
CHANGE = f"""async factor => {{
    const field = [...document.querySelectorAll("input[id^=input-]")].find(one => +one.value);
    const shown = () => document.querySelector("#targets").textContent;
    const [before, start] = [shown(), performance.now()];
    field.value = (field.value * factor).toPrecision(6);
    field.dispatchEvent(new Event("input", {{ bubbles: true }}));
    {PAINTED};
    const [answered, changed] = [performance.now() - start, shown() !== before];
    while (document.body.dataset.plots !== "drawn") await new Promise(done => setTimeout(done));
    return [answered, performance.now() - start, changed];
}}"""


def measured(browser, page):
    openings, changes = [], []
    for _ in range(OPENINGS):
        with browser.new_page(viewport={"width": 1280, "height": 900}, offline=True) as tab:
            tab.goto(page.resolve().as_uri())
            openings.append(tab.evaluate(OPEN))
            changes += [tab.evaluate(CHANGE, 1 / 2.5 if at % 2 else 2.5) for at in range(CHANGES)]
    answers, plots, changed = zip(*changes, strict=True)
    if not any(changed):
        raise SystemExit(f"{page}: no change of the input was answered in the time that was measured.")
    return (
        f"{page.stat().st_size / 1e6:.2f} MB | {median(openings) / 1000:.2f} s | "
        f"{median(answers):.0f} ms | {max(answers):.0f} ms | {median(plots):.0f} ms"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        project, folder = [*sys.argv[1:2], "."][0], Path([*sys.argv[2:3], scratch][0])
        pages = [specc.calculator(study, folder / f"{study}.html", project=project) for study in STUDIES]
        with sync_playwright() as driver:
            browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
            print("| study | size | opens in | answers in | slowest answer | plots follow in |")
            print("|---|---|---|---|---|---|")
            for page in pages:
                print(f"| `{page.stem}` | {measured(browser, page)} |", flush=True)
