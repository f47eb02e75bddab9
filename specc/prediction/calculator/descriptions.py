"""What a page says that a fitted model is."""

import re
from collections.abc import Mapping
from typing import Any

from specc.estimators.protocols import details_of
from specc.prose import listed, quoted
from specc.scoring.cutoffs import Cutoff

_LONG_NUMBER = re.compile(r"(?<![\w.])\d+\.\d{6,}(?:e[-+]?\d+)?")
_CORRECTIONS = {"ratio": "a factor that corrects", "difference": "a correction that it adds to"}


def model_in_words(fitted: Any, kind: str | None) -> str:
    """A formula has no `kind`, since its expression says all."""
    details = details_of(fitted)
    if kind is None:
        return _formula(fitted.formula, details.get("constants"))
    text = kind
    if members := details.get("members"):
        text += f", with the members {quoted(members, len(members))}"
    if base := details.get("corrects"):
        what = f"a model of the class {base['class']}"
        if "formula" in base:
            what = f"the formula {_formula(base['formula'], base.get('constants'))}"
        text += f", which learns {_CORRECTIONS[base['by']]} the result of {what}"
    if expression := details.get("expression"):
        text += f". To six digits, it is {_formula(expression, None)}"
    return text


def threshold_in_words(rule: Cutoff) -> str:
    if rule.goal == "at":
        return "The study fixed this threshold."
    if rule.goal == "cost":
        aim = "the least cost, at {missed:g} for a miss and {false_alarm:g} for a false alarm"
        aim = aim.format_map(rule.value)
    else:
        aim = f"the best {rule.value}" if rule.goal == "best" else f"a {rule.goal} of {rule.value:g}"
    return f"This threshold was set on validation rows, for {aim}."


def _formula(expression: str, constants: Mapping[str, float] | None) -> str:
    text = _LONG_NUMBER.sub(lambda number: f"{float(number[0]):.6g}", " ".join(expression.split()))
    values = listed(f"{name} = {value:.6g}" for name, value in constants.items()) if constants else ""
    return f"{text}, with {values}" if values else text
