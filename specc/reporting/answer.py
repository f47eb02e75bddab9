"""The top of a report: the score to quote, the baselines beside it, and warnings."""

from collections.abc import Iterator
from typing import NamedTuple

from specc.catalogue.names import SELECTED
from specc.compiler.resolved import ResolvedModel
from specc.prose import counted, listed, rounded
from specc.repeated_notes import together
from specc.reporting.chosen import Choices, setting_text
from specc.reporting.facts import Facts, Score
from specc.reporting.methods import scope, tie_breakers
from specc.reporting.metric_phrases import curve_sentences
from specc.reporting.model_phrases import kind_phrase
from specc.reporting.settings import CHOSEN, see
from specc.scoring.bootstrap import FEWEST_GROUPS
from specc.warehouse.caveats import ties_in_words
from specc.warehouse.runs import AVERAGED, PICKING

MOST_TIES = 8
"""The answer counts any further ties. The table of differences has them all."""
MARKS = {
    "partial": (
        "This run is partial: it was asked for some of the spec's models, and only those are compared."
    ),
    "edited": "The generated code was edited before this run, so the spec may not say what ran.",
    "imported": (
        "This run was imported. Writing a report does not regenerate it; `specc verify --trust` does."
    ),
    "no data": "The run came without its data, so the data's summary and figures of its columns are absent.",
}


class Card(NamedTuple):
    role: str
    name: str
    score: Score


class Answer(NamedTuple):
    cards: list[Card]
    """The score to quote, then those of baselines and design equations."""
    unit: str
    metric: str
    sentences: list[str]


def answer(facts: Facts) -> Answer:
    run, top = facts.run, facts.headline
    cards = []
    if top and top.model == SELECTED:
        cards.append(Card(PICKING.capitalize(), _picked(facts), top))
    elif top:
        cards.append(Card("Model", facts.label(top.model), top))
    cards += [
        Card(
            "Baseline" if facts.references[model] == "baseline" else "Design equation",
            facts.label(model),
            score,
        )
        for model, score in facts.deciding.items()
        if model in facts.references and score is not top
    ]
    sentences = [_meaning(facts), _spread(facts), _choice(facts), *_margins(facts), *_unvalidated(facts)]
    tied = [name for name, (_, low, high) in _gaps(facts).items() if low <= 0 <= high]
    sentences += [_settings(facts), ties_in_words(run, MOST_TIES, facts.label, tied)]
    sentences = [*_decision(facts), *sentences, *_elsewhere(facts), facts.reuse.in_words()]
    return Answer(cards, facts.score_unit(run.metric), facts.metric_name, list(filter(None, sentences)))


def warnings(facts: Facts) -> list[str]:
    run = facts.run
    marks = [AVERAGED] * run.averages_splits + [MARKS[mark] for mark in run.marks]
    return marks + [note.message for note in together(facts.notes)]


def _picked(facts: Facts) -> str:
    if len(facts.wins) == 1:
        return facts.label(facts.winners[0])
    tally = (f"{facts.label(model)} ({counted(count, 'split')})" for model, count in facts.wins)
    return f"It differs by split: {listed(tally, most=3)}"


def _settings(facts: Facts) -> str | None:
    """What the model on the card is, if it is one model."""
    names = set(facts.winners) or {facts.headline.model if facts.headline else ""}
    variant = facts.study.target.variants.get(names.pop()) if facts.study else None
    if names or variant is None:
        return None
    name, kind = facts.quoted(variant.name), kind_phrase(variant, facts.task)
    if not isinstance(variant, ResolvedModel):
        return f"{name} ({kind}) is built on {listed(map(facts.quoted, variant.entry.of))}."
    text = f"{name} {'is' if variant.entry.formula else 'uses'} {kind}"
    by_split = [own for split, own in Choices(facts).tuned(variant).items() if split is not None]
    repeats = name.strip("`").lower() == kind.lower()
    if any(own != by_split[0] for own in by_split):
        start = f"The search of {name}" if repeats else f"{text}. Its search"
        return f"{start} chose other settings from split to split {see(CHOSEN)}."
    chosen = [
        f"{key} = {setting_text(value, facts.task)}" for own in by_split[:1] for key, value in own.items()
    ]
    if chosen:
        start = f"The search of {name}" if repeats else f"{text}, for which the search"
        return f"{start} chose {listed(chosen)}."
    return None if repeats or variant.name == variant.entry.kind else f"{text}."


def _unvalidated(facts: Facts) -> Iterator[str]:
    """The models that took no part in the choice, and those of them that then did better."""
    top, scores = facts.headline, map(facts.deciding.get, facts.with_role("model", "combiner", "untuned"))
    left_out = [score for score in scores if score and score.validation is None and score is not top]
    if top is None or not left_out:
        return
    several = len(left_out) > 1
    names = listed((facts.quoted(score.model) for score in left_out), most=8 if left_out[8:] else None)
    text = f"{names} {'were' if several else 'was'} not validated, and so could not be picked."
    metric = facts.task.metric(facts.run.metric)
    better = [
        f"{facts.quoted(score.model)} ({rounded(score.test)})"
        for score in left_out
        if score.test is not None and top.test is not None and metric.loss(score.test) < metric.loss(top.test)
    ]
    if better:
        side = facts.task.metrics[facts.run.metric].better
        text += (
            f" {listed(better)} {'have' if better[1:] else 'has'} a {side} test {facts.metric_name} than the "
            f"{rounded(top.test)} above, but choosing by test score would make that score optimistic."
        )
    yield text


def _decision(facts: Facts) -> list[str]:
    """Which class a yes/no study looks for, and how much of it the model to quote finds."""
    if (positive := facts.run.positive) is None:
        return []
    tested = facts.table("predictions").filter(part="test").unique("row_id")["actual_class"]
    count = (tested == positive).sum()
    text = f"The positive class is {facts.quoted(positive)}: {count:,} of {len(tested):,} test rows."
    model = facts.headline.model if facts.headline else ""
    scores = [facts.scores.get((model, name)) for name in ("sensitivity", "specificity")]
    found = [f"{one.metric} {bracketed(one.test, one.test_low, one.test_high)}" for one in scores if one]
    who = PICKING.capitalize() if model == SELECTED else facts.quoted(model)
    return [f"{text} {who} has {listed(found)}." if found else text]


def _elsewhere(facts: Facts) -> Iterator[str]:
    for name, scores in facts.external.items():
        for best in scores.filter(metric=facts.run.metric).head(1).to_dicts():
            share = best["in_domain"]
            inside = "" if share is None else f", {share:.0%} of them in the model's domain"
            picked = facts.winners and facts.deciding[best["model"]].rank == 1
            who = facts.quoted(best["model"]) + (", ranked first by validation," if picked else "")
            yield (
                f"On the external table `{name}` ({counted(best['n'], 'row')}{inside}), {who} has "
                f"{facts.metric_name} {bracketed(best['value'], best['low'], best['high'])}."
            )


def bracketed(value: float | None, low: float | None, high: float | None) -> str:
    interval = "" if low is None else f" (95% interval {rounded(low)} to {rounded(high)})"
    return "undefined" if value is None else f"{rounded(value)}{interval}"


def _meaning(facts: Facts) -> str:
    top, tested = facts.headline, facts.splits.filter(part="test")
    metric = facts.task.metrics[facts.run.metric]
    text = f"Scores are on {tested['row_id'].n_unique():,} test rows{scope(facts)}."
    within = [facts.task.called(name) for name in ("auc", "pr_auc") if name in facts.metrics]
    if within and facts.pools_splits:
        text += (
            f" But {listed(within)} {'are' if len(within) > 1 else 'is'} taken within each split and then "
            "averaged, since different fits score on different scales."
        )
    if facts.task.has_classes:
        meaning = facts.task.meaning(metric.name).partition(" An unpredicted")[0]
        text += f" Here {facts.metric_name} is {meaning[0].lower()}{meaning[1:]}" * meaning.startswith("The ")
    if facts.task.has_curves:
        text += f" {next(curve_sentences(facts))}"
    text += f" For {facts.metric_name}, {metric.better} is better."
    if top and top.test_low is not None:
        return text + " An interval covers the choice of test rows, not training on other rows."
    if tested["group_id"].n_unique() < FEWEST_GROUPS:
        return text + f" There is no interval, since the test rows form fewer than {FEWEST_GROUPS} groups."
    return text


def _spread(facts: Facts) -> str | None:
    own = facts.spread.filter(model=facts.headline.model).to_dicts() if facts.headline else []
    if not own:
        return None
    ends = f"{rounded(own[0]['lowest'])} to {rounded(own[0]['highest'])}"
    return f"Taken alone, {own[0]['splits']} splits score from {ends}."


def _choice(facts: Facts) -> str | None:
    if facts.headline is None:
        return (
            "No model was selected, since none has a validation score. The leaderboard has each test score."
        )
    if not facts.winners:
        return None
    tally = listed(f"{facts.quoted(model)} in {count}" for model, count in facts.wins)
    if facts.ties:
        one = len(facts.winners) == 1
        picked = facts.quoted(facts.winners[0]) if one else f"{tally} of the {len(facts.winners)} splits"
        won = f"Validation picked {picked}. {tie_breakers(facts)}"
    elif len(facts.winners) == 1:
        won = f"{facts.quoted(facts.winners[0])} had the best validation score."
    else:
        won = f"The best validation score went to {tally} of the {len(facts.winners)} splits."
    return f"{won} No test score took part in that choice, so this is the score to report."


def _gaps(facts: Facts) -> dict[str, tuple[float, float, float]]:
    """The score to quote less that of each baseline and design equation, with the interval's ends."""
    top = facts.headline.model if facts.headline else None
    rows = facts.table("comparisons").filter(metric=facts.run.metric).drop_nulls("low")
    gaps: dict[tuple[str | None, str], tuple[float, float, float]] = {}
    for model, other, difference, low, high in rows["model", "other", "difference", "low", "high"].rows():
        gaps |= {(model, other): (difference, low, high), (other, model): (-difference, -high, -low)}
    return {
        name: gaps[top, name]
        for name in facts.references
        if (top, name) in gaps and set(facts.winners) != {name}
    }


def _margins(facts: Facts) -> list[str]:
    if not facts.references:
        return ["There is nothing to judge this score by: the run has no `baseline` and no `formula`."]
    if facts.headline is None:
        return []
    picked = set(facts.winners) or {facts.headline.model}
    who = "the picked models" if len(picked) > 1 else facts.quoted(*picked)
    sentences = []
    for other, (difference, low, high) in _gaps(facts).items():
        if low <= 0 <= high:
            how, gap = "cannot be told apart from", f": the difference is {bracketed(difference, low, high)}"
        elif low > 0:
            how, gap = "is higher than", f" by {bracketed(difference, low, high)}"
        else:
            how, gap = "is lower than", f" by {bracketed(-difference, -high, -low)}"
        sentences.append(f"The {facts.metric_name} of {who} {how} that of {facts.quoted(other)}{gap}.")
    return sentences
