"""Uses a calculator's page in Chromium, as a person would."""

from contextlib import contextmanager
from pathlib import Path

import polars as pl

from tests.browser import chromium


@contextmanager
def opened(path, fragment="", **options):
    """A tab in which the page has checked itself. The page must fetch nothing and log no error."""
    address, problems = Path(path).resolve().as_uri(), []
    with chromium().new_page(offline=True, **options) as tab:
        tab.on("console", lambda message: message.type == "error" and problems.append(message.text))
        tab.on("request", lambda request: request.url.startswith(address) or problems.append(request.url))
        tab.goto(address + fragment)
        tab.wait_for_selector("body:not([data-state=opening])")
        yield tab
    assert not problems, problems


def paste(tab, text):
    assert tab.get_attribute("body", "data-state") == "ready", tab.inner_text("#failure")
    tab.eval_on_selector(
        "#pasted", "(box, text) => { box.value = text; box.dispatchEvent(new Event('input')) }", text
    )
    tab.wait_for_selector("#batch[data-state=done]")


def saved(tab):
    """The bytes of the file that "Save as CSV" gives."""
    assert tab.is_enabled("#save"), tab.inner_text("#batch-status")
    # Chromium allows ten downloads a second.
    tab.wait_for_timeout(100)
    with tab.expect_download() as download:
        tab.dispatch_event("#save", "click")
    return Path(download.value.path()).read_bytes()


def pasted(tab, rows):
    """What the page saves for a frame, or for text as a spreadsheet copies it."""
    paste(tab, rows if isinstance(rows, str) else rows.write_csv(separator="\t", null_value='""'))
    return saved_table(tab)


def saved_table(tab):
    comma = "decimal comma" in tab.inner_text("#batch-status")
    return pl.read_csv(
        saved(tab), infer_schema_length=None, separator=";" if comma else ",", decimal_comma=comma
    )
