"""One HTML file from a calculator's contents, its graph and the scripts."""

import base64
import hashlib
import math
from collections.abc import Mapping
from dataclasses import asdict
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from specc.prediction.calculator.contents import Contents

_FOLDER = files("specc.prediction") / "calculator"
_ORDER = {"model.js": -1, "main.js": 1}
"""Other scripts add operations to the evaluator, and `main.js` starts the page."""


def page_html(contents: Contents, graph: str) -> str:
    """`graph` is what `Graph.packed` gives."""
    scripts = [one for one in (_FOLDER / "scripts").iterdir() if one.name.endswith(".js")]
    scripts.sort(key=lambda one: (_ORDER.get(one.name, 0), one.name))
    script = "\n".join(['"use strict";', *(one.read_text("utf-8") for one in scripts)])
    style = (_FOLDER / "templates" / "page.css").read_text("utf-8")
    # The browser runs only this script and this style, and fetches nothing.
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    template = environment.from_string((_FOLDER / "templates" / "page.html.jinja").read_text("utf-8"))
    return template.render(
        contents=_plain(asdict(contents)),
        graph=graph,
        policy=policy,
        script=Markup(script),
        style=Markup(style),
    )


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _plain(value: Any) -> Any:
    """As JSON can hold it: a number that is not finite becomes None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(one) for one in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
