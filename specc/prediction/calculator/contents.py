"""What a page holds beside its graph. `scripts/contents.js` declares the same fields, and explains them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from specc.notation import Markup

Value = float | str | None


@dataclass(frozen=True)
class Category:
    value: float | str
    label: str


@dataclass(frozen=True)
class Label:
    text: str
    markup: Markup
    has_unit: bool


@dataclass(frozen=True)
class Input:
    name: str
    label: str
    type: Literal["number", "text"]
    start: Value
    unit: str | None = None
    aliases: Sequence[str] = ()
    range: tuple[float, float] | None = None
    whole: bool = False
    categories: Sequence[Category] | None = None
    exact: bool = False
    date: bool = False
    fill_down: bool = False


@dataclass(frozen=True)
class Derived:
    name: str
    label: str
    definition: str
    output: str
    unit: str | None = None
    texts: Sequence[str] | None = None
    date: bool = False


@dataclass(frozen=True)
class Reason:
    text: str
    output: str
    at: int = 0
    needs: Sequence[str] = ()


@dataclass(frozen=True)
class Score:
    metric: str
    value: float
    low: float | None = None
    high: float | None = None
    level: float = 0.95
    unit: str | None = None


@dataclass(frozen=True)
class Answer:
    name: str
    label: str
    predicted: str
    description: str = ""
    score: Score | None = None
    lower: str | None = None
    upper: str | None = None
    scores: str | None = None
    refusals: Sequence[Reason] = ()


@dataclass(frozen=True)
class Threshold:
    positive: int
    value: float
    origin: str = ""


@dataclass(frozen=True)
class Curve:
    label: str
    x: Sequence[float]
    unit: str | None = None
    y: str = "y"


@dataclass(frozen=True)
class Target:
    name: str
    label: str
    model: Answer
    level: float
    unit: str | None = None
    formulas: Sequence[Answer] = ()
    no_interval: str | None = None
    classes: Sequence[Category] | None = None
    threshold: Threshold | None = None
    curve: Curve | None = None
    remarks: Sequence[str] = ()
    reasons: Sequence[Reason] = ()
    doubt: str | None = None
    unused: Sequence[str] = ()


@dataclass(frozen=True)
class Expected:
    output: str
    values: Sequence[Sequence[float | None] | None]
    relative: float
    absolute: float


@dataclass(frozen=True)
class Check:
    rows: Mapping[str, Sequence[Value]]
    expected: Sequence[Expected]


@dataclass(frozen=True)
class Contents:
    title: str
    inputs: Sequence[Input]
    targets: Sequence[Target]
    check: Check
    description: str = ""
    derived: Sequence[Derived] = ()
    facts: Sequence[tuple[str, str]] = ()
    missing: Sequence[str] = ()
    optional: Sequence[Input] = ()
    decimal_comma: bool = False
    prefixed: bool = False
    labels: Sequence[Label] = ()
