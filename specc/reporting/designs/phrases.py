"""A question in words: what was asked, how far to trust the answer, and sentences for a paper."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

from specc.data.expressions.checks import parse
from specc.prose import counted, listed
from specc.reporting.designs.question import Answered
from specc.reporting.shared import in_sentences

MOST_VALUES = 12
BY_CHANCE = "A suggestion needed only a chance of meeting the conditions on predictions."


def asked(one: Answered) -> dict[str, list[str]]:
    """Under each heading, its items. Backticks mark names."""
    settings = one.question.settings
    conditions = [f"{name}: `{_line(text)}`" for name, text in settings["where"].items()]
    items = {
        "Goals" if len(one.goals) > 1 else "Goal": _goals(one),
        "Conditions": [*conditions, *_totals(one)],
        "Varied": _varied(one),
        "Chosen among": [f"the rows of `{settings['candidates']}`"] if settings["candidates"] else [],
        "Fixed": _fixed(one),
        "Models": _models(one),
    }
    return {heading: own for heading, own in items.items() if own}


def summary(one: Answered) -> str:
    question = one.question
    if not question.found:
        return "No design was found."
    designs = counted(question.found, "design")
    if question.kind == "suggest":
        return f"{designs} to test next, chosen to be promising, uncertain and unlike each other."
    if question.kind == "front":
        return f"{designs} on the Pareto front, where no goal can be bettered without giving way on another."
    return f"The best {designs} found, the best first." if question.found > 1 else "The best design found."


def cautions(one: Answered) -> Iterator[str]:
    question = one.question
    if question.kind == "suggest":
        yield (
            "These are experiments, not recommendations: their predictions are hopeful, and they were chosen "
            "partly for being uncertain. Test them, add their rows to the data, and run the study again."
        )
        if _has_predicted_limits(one):
            yield BY_CHANCE
    else:
        best = "The best design's prediction is" if question.kind == "best" else "These predictions are"
        yield (
            f"{best} hopeful. An optimiser finds the places where a model errs in its favour, so expect "
            "a worse result than predicted, and test a design before you use it."
        )
    if any(map(one.has_interval, question.models)):
        yield (
            f"The {one.level} intervals are made for rows like the tested ones. "
            "For designs that a search picked, they may hold less often."
        )


def reasons(one: Answered) -> list[str]:
    """What the columns mean that say why a design is suggested."""
    gain = (
        "gain in the goal, in its units"
        if len(one.goals) == 1
        else "share that the front's hypervolume grows by"
    )
    meanings = {
        "expected_improvement": f"the mean {gain}, if that design alone is tested",
        "improves_on": "the mark for that gain: the best comparable tested row, less its scatter",
        "chance_of_conditions": "the chance that one test of the design meets the conditions",
    } | {
        f"{name}_uncertainty": f"the standard deviation of one test's {one.source.quoted(name)}"
        for name in one.question.models
    }
    own = meanings.keys() & one.question.columns if one.question.kind == "suggest" else ()
    return [" ".join(f"`{name}` is {text}." for name, text in meanings.items() if name in own)] if own else []


def _has_predicted_limits(one: Answered) -> bool:
    conditions = one.question.settings["where"].values()
    return any(one.output(name) for text in conditions for name in parse(text).columns)


def design_methods(questions: Sequence[Answered]) -> list[str]:
    """A paragraph for each question."""
    return [" ".join(_methods(one)).replace("`", "") for one in questions]


def _methods(one: Answered) -> Iterator[str]:
    question, settings = one.question, one.question.settings
    yield f"In the design problem {question.name}, we sought to {listed(_goals(one))}."
    if settings["candidates"]:
        yield f"We chose among the candidates in {settings['candidates']}."
    yield from in_sentences("We varied {}.", "We also varied {}.", _varied(one))
    yield from in_sentences("We held {}.", "We also held {}.", _fixed(one))
    if conditions := list(settings["where"]):
        which = f"condition{'s' * (len(conditions) > 1)} {listed(conditions)}"
        yield f"Designs had to meet the {which}, as stated with the results."
    yield from (f"In each design, {total}." for total in _totals(one))
    if models := _models(one):
        yield from in_sentences("We used {}.", "We also used {}.", models)
        yield f"{'These models were' if len(models) > 1 else 'That model was'} trained on all rows."
    where = "were allowed outside" if settings["extrapolate"] else "had to lie in"
    yield f"Designs {where} the domain of the training rows."
    if question.kind != "suggest":
        yield _search(one)
    else:
        gain = "expected improvement" + " of the hypervolume" * (len(one.goals) > 1)
        yield (
            f"Designs were judged by their {gain}, under a Gaussian process blended with the model, "
            "whose spread in the goals was widened to favour exploration."
        )
        if _has_predicted_limits(one):
            yield BY_CHANCE
    if not question.found:
        yield "We found no design that met these requirements."
        return
    designs = counted(question.found, "design")
    yield {
        "best": f"We report the best {designs} found.",
        "front": f"We report {designs} from the Pareto front found.",
        "suggest": f"We selected {designs} for testing, one by one, each apart from those before it.",
    }[question.kind]
    if any(map(one.has_interval, question.models)):
        yield f"Their {one.level} prediction intervals (CV+) do not allow for this selection."
    yield "The designs' properties are predictions, which selection tends to make optimistic."


def _search(one: Answered) -> str:
    def is_continuous(name: str, limits: Mapping[str, Any] | None) -> bool:
        if limits:
            return "low" in limits and limits["low"] < limits["high"] and not limits.get("whole")
        column = one.source.column(name)
        return column is not None and column.dtype.is_float() and bool((column % 1 != 0).any())

    if one.question.settings["candidates"]:
        return "Every candidate was evaluated."
    evolution = "searched by differential evolution (GDE3, in pymoo)"
    if any(is_continuous(*item) for item in one.question.settings["vary"].items()):
        return f"The designs were {evolution}."
    return f"The designs were enumerated if few, and otherwise {evolution}."


def _goals(one: Answered) -> list[str]:
    return [
        f"{aim} {_subject(one, name)}"
        if isinstance(aim, str)
        else f"bring {_subject(one, name)} near {_amount(one, name, aim)}"
        for name, aim in one.goals.items()
    ]


def _subject(one: Answered, name: str) -> str:
    if not (output := one.output(name)):
        return one.source.quoted(name)
    if output.part == "score":
        of_class = one.source.quoted(str(output.label))
        return f"the score of the class {of_class} of {one.source.quoted(output.target)}"
    if output.part == "predicted":
        return f"the predicted {one.source.quoted(output.target)}"
    return (
        f"the {output.part} end of the {one.level} prediction interval of {one.source.quoted(output.target)}"
    )


def _varied(one: Answered) -> list[str]:
    return [
        f"{one.source.quoted(name)} {_range(one, name, own)}"
        for name, own in one.question.settings["vary"].items()
    ]


def _range(one: Answered, name: str, limits: Mapping[str, Any] | None) -> str:
    unit = f" {one.unit(name)}" if one.unit(name) else ""
    if not limits:
        if (column := one.source.column(name)) is None:
            return "over its values in the data"
        limits = {"values": column.drop_nulls().unique().sort().to_list()}
        if column.dtype.is_numeric():
            return f"from {short(column.min())} to {short(column.max())}{unit}"
    if "values" in limits:
        values = list(map(exactly, limits["values"]))
        return f"among {listed(values, MOST_VALUES if len(values) > MOST_VALUES else None)}{unit}"
    whole = " in whole numbers" if limits.get("whole") else ""
    return f"from {exactly(limits['low'])} to {exactly(limits['high'])}{unit}{whole}"


def _fixed(one: Answered) -> list[str]:
    return [
        f"{one.source.quoted(name)} at {_amount(one, name, own)}"
        for name, own in one.question.settings["fixed"].items()
    ]


def _totals(one: Answered) -> list[str]:
    return [
        f"{listed(map(one.source.quoted, own['of']))} add up to {exactly(own['is'])}"
        for own in one.question.settings["totals"]
    ]


def _models(one: Answered) -> list[str]:
    targets: dict[str, list[str]] = {}
    for target, model in one.question.models.items():
        # A target that is a curve, or needs other inputs, is not predicted.
        if one.output(target):
            targets.setdefault(model, []).append(target)
    return [
        f"{one.source.quoted(model)} for {listed(map(one.source.quoted, own))}"
        for model, own in targets.items()
    ]


def _amount(one: Answered, name: str, value: Any) -> str:
    return f"{exactly(value)} {one.unit(name) or ''}".rstrip()


def exactly(value: Any) -> str:
    """As a person would type it."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def short(value: Any) -> Any:
    """A measured input, which keeps the digits that a table usually has."""
    return (
        Decimal(f"{value:.6g}" if abs(value) < 1e6 else f"{value:.0f}") if isinstance(value, float) else value
    )


def _line(text: str) -> str:
    return " ".join(text.split())
