"""A methods section, from a run's resolved study and its tables."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

from specc.compiler.parts import assemblies_of
from specc.compiler.resolved import ResolvedStudy
from specc.prose import counted, listed, span
from specc.reporting.analysis_phrases import analysis_sentences
from specc.reporting.facts import Facts
from specc.reporting.metric_phrases import curve_sentences, deciding_word, definition_sentences, metric_word
from specc.reporting.model_sentences import (
    categorical,
    fitting_sentences,
    model_sentences,
    scaling_sentences,
    search_sentences,
)
from specc.reporting.safety import safety_sentences
from specc.reporting.settings import DEFINITIONS, ROWS, see
from specc.reporting.shared import in_sentences, said_once
from specc.spec.study import TestColumn, TestFolds, TestPerClass, TestShare, TestWhere
from specc.spec.table import Cascade, Curve

LIBRARIES = {
    "python": "Python",
    "scikit-learn": "scikit-learn",
    "scipy": "SciPy",
    "duckdb": "DuckDB",
    "xgboost": "XGBoost",
    "xgboost-cpu": "XGBoost",
    "lightgbm": "LightGBM",
    "catboost": "CatBoost",
    "imbalanced-learn": "imbalanced-learn",
    "optuna": "Optuna",
    "torch": "PyTorch",
    "shap": "SHAP",
    "pyoperon": "Operon",
    "pymoo": "pymoo",
}
"""What a paper calls each distribution."""
MOST_SENTENCES = 12
MOST_FEATURES = 40
"""More are counted, not named."""


def methods(*targets: Facts) -> list[str]:
    """The paragraphs of a methods section on a run's targets. There are none if its study cannot be read."""
    studies = [(facts, facts.study) for facts in targets if facts.study]
    if len(studies) < len(targets):
        return []
    parts: tuple[Callable[[Facts, ResolvedStudy], Iterable[str]], ...] = (
        _rows,
        partial(_columns, targets),
        _splitting,
        model_sentences,
        fitting_sentences,
        scaling_sentences,
        search_sentences,
        _scoring,
        _uncertainty,
        lambda facts, _: safety_sentences(facts),
        _external,
        analysis_sentences,
        partial(_software, _libraries(study for _, study in studies)),
    )
    said = (
        said_once({facts.label(facts.target_name): part(facts, study) for facts, study in studies})
        for part in parts
    )
    paragraphs: list[list[str]] = []
    for part, sentences in zip(parts, said, strict=True):
        # These go on with the subject before them, so they need a paragraph only if that one is long.
        goes_on = paragraphs and part in (parts[1], fitting_sentences, _uncertainty)
        if goes_on and len(paragraphs[-1] + sentences) <= MOST_SENTENCES:
            paragraphs[-1] += sentences
        else:
            paragraphs.append(sentences)
    return [" ".join(sentences) for sentences in paragraphs if sentences]


def scope(facts: Facts) -> str:
    """What follows "on the test rows": how those of several splits make one score."""
    splits, repeats = len(facts.sizes("test")), facts.repeats
    if splits == 1:
        return ""
    if facts.run.averages_splits:
        return f", averaged over {splits} splits"
    if splits == repeats:
        return f", averaged over {repeats} holdouts"
    together = f" of {splits // repeats} splits together"
    return f"{together}, averaged over {repeats} repeats" if repeats > 1 else together


def tie_breakers(facts: Facts) -> str:
    """A sentence on the splits in which no one model had the best validation score."""
    where = f" in {counted(len(facts.ties), 'split')}" if len(facts.winners) > 1 else ""
    means = (f"validation {facts.task.called(by)}" if by else "the order of their names" for by in facts.ties)
    return (
        f"Several models tied for the best validation {facts.metric_name}{where}, and "
        f"{' or '.join(dict.fromkeys(means))} decided."
    )


def _rows(facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    if facts.run.edited:
        yield "[The generated code was edited: check each statement against it, then delete this sentence.]"
    yield f"The data held {counted(facts.rows_read, 'row')}."
    yield from _exclusions(facts)


def _columns(targets: Sequence[Facts], facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    about = facts.run.about
    computed = [facts.label(name) for name, how in study.derive.items() if isinstance(how, str)]
    where = see(DEFINITIONS)
    yield from in_sentences(f"For each row we computed {{}} {where}.", "We also computed {}.", computed)
    for name, how in study.derive.items():
        if isinstance(how, Cascade):
            yield (
                f"The column {facts.label(name)} was predicted by the model {how.model} of a separate study "
                f"({how.study}), trained on all of that study's rows."
            )
    if study.curve:
        yield from _curve(study.curve)
    names = ["that curve" if one.task.has_curves else one.with_unit(one.target_name) for one in targets]
    classes = listed(map(facts.label, map(str, about["classes"])), most=20 if about["classes"][20:] else None)
    if len(targets) == 1:
        yield f"The target was {names[0]}" + (f", with the classes {classes}." if classes else ".")
    else:
        yield f"The targets were {listed(names)}."
        yield "Each was modelled separately, on the rows that had it. All shared the test splits."
        if classes:
            yield f"The classes were {classes}."
    if facts.run.positive is not None:
        yield f"The positive class was {facts.label(str(facts.run.positive))}."
    features = about["features"]
    if len(features) > MOST_FEATURES:
        yield f"There were {len(features):,} features."
    else:
        yield from in_sentences(
            "The features were {}.", "Further ones were {}.", map(facts.with_unit, features)
        )
    categories = map(facts.label, categorical(facts, features, study.target.inputs.categorical))
    yield from in_sentences("We treated {} as categorical.", "We did the same with {}.", categories)
    if not facts.run.has_data:
        yield "Any feature that held text was categorical."


def _exclusions(facts: Facts) -> Iterator[str]:
    """Every filter, also one that dropped nothing. The first step only reads the rows."""
    lacking = {"has_target": "target", "has_curve": "usable record"}
    steps = facts.attrition[1:]
    if count := sum(step["name"] not in lacking for step in steps):
        yield f"We applied {counted(count, 'filter')}{' in turn' * (count > 1)} {see(ROWS)}."
    for step in steps:
        name, dropped = step["name"], step["rows_in"] - step["rows_out"]
        rows = counted(dropped, "row") if dropped else "no rows"
        if name not in lacking:
            unknown = (
                f", for {step['rows_unknown']:,} of which it could not be evaluated"
                if step["rows_unknown"]
                else ""
            )
            yield f"The filter {name} excluded {rows}{unknown}."
        elif dropped:
            yield f"We excluded {rows} with no {lacking[name]}."
    if facts.rows_kept < facts.rows_read:
        yield f"That left {counted(facts.rows_kept, 'row')}."


def _curve(curve: Curve) -> Iterator[str]:
    if curve.x.isidentifier() and curve.y.isidentifier():
        yield f"Each row had a record of {curve.y} (y) against {curve.x} (x)."
    else:
        yield f"Each row had a record of y against x, both computed from its columns {see(DEFINITIONS)}."
    if curve.envelope:
        yield f"Each record was reduced to its {curve.envelope} envelope."
    if curve.extend:
        floor = f"{100 * curve.extend.floor:g}% of its peak"
        yield f"A record that ended early was extended, to no less than {floor}."
    yield f"Each was sampled as a curve at {curve.grid.points} even steps of x up to {curve.grid.to:g}."


def _stratified(facts: Facts, study: ResolvedStudy, strata: str | None) -> str:
    by_class = strata == study.target.column and study.target.task.has_classes and not study.other_targets
    return f", stratified by {'class' if by_class else facts.label(strata)}" if strata else ""


def _splitting(facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    split, test = study.split, study.split.test
    sizes, order = facts.sizes("test"), facts.label(split.order or "")
    stratified = _stratified(facts, study, study.target.test_strata or study.target.strata)
    if isinstance(test, TestShare) and test.repeats == 1:
        test = test.share
    match test:
        case TestFolds() if split.order:
            yield (
                f"Models were tested on {test.folds} successive blocks along {order}, each after "
                "training on earlier rows only."
            )
        case TestFolds():
            repeated = f", repeated {test.repeats} times" if test.repeats > 1 else ""
            yield (
                f"Models were tested by nested cross-validation with {test.folds} outer "
                f"folds{stratified}{repeated}."
            )
        case TestShare():
            yield (
                f"About {100 * test.share:g}% of the rows were held out at random for testing{stratified}. "
                f"This was repeated {test.repeats} times, and all fitting and tuning was redone each time."
            )
        case TestColumn():
            column = facts.label(test.column)
            yield f"Each of the {len(sizes)} values of {column} was left out once for testing."
        case TestWhere():
            yield f"The rows that met a fixed condition were held out for testing {see(DEFINITIONS)}."
        case TestPerClass():
            yield f"A random test set was drawn with the aim of {counted(test.per_class, 'row')} per class."
        case _ if split.order:
            share = f"about {100 * test:g}% of all"
            yield f"The last rows along {order}, {share}, were held out for testing."
        case _:
            yield f"About {100 * test:g}% of the rows were held out at random for testing{stratified}."
    several, tested, trained = len(sizes) > 1, span(sizes), span(facts.sizes("train"))
    yield f"{'Each split had' if several else 'That gave'} {trained} training rows and {tested} test rows."
    if any(score.validation is not None for score in facts.deciding.values()):
        folds = facts.splits.filter(facts.splits["fold"] >= 0).group_by("split", "fold").len()
        count = span(folds.group_by("split").len()["len"])
        forward = (
            f" that ran forward along {order}"
            if split.order
            else _stratified(facts, study, study.target.strata)
        )
        which = "each" if several else "the"
        yield f"Within {which} training part, models were validated on {count} folds{forward}."
    groups = facts.splits["group_id"].n_unique()
    twins = bool(facts.noted("twins_joined"))
    if facts.group:
        yield f"Rows were grouped by {listed(map(facts.label, facts.group))}."
        if twins:
            yield "Groups that shared nearly equal rows were merged."
        yield f"Each of the {groups:,} groups was kept whole in every split and fold."
    elif groups < facts.splits["row_id"].n_unique():
        equal = "equal or nearly equal" if twins else "equal"
        yield f"Rows {equal} in target and features were kept together in every split and fold."
    else:
        yield "Rows were treated as independent."
    if facts.noted("twins_left_out"):
        yield "Rows nearly equal to a test row in target and features were left out of its training part."


def _intervals(facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    if not (names := [name for name in facts.metrics if facts.task.metrics[name].needs_interval]):
        return
    words = listed(metric_word(facts, name) for name in names)
    yield f"We took {words} from {facts.level} prediction intervals."
    yield "These came from each split's fold models and their validation errors (CV+)."
    if facts.task.has_curves:
        yield "They form a pointwise band: the level applies to a curve's points, not to the whole curve."
    yield "Training and validation rows have no such interval, and so no such score."


def _external(facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    if not facts.external:
        return
    tables = []
    for name, scores in facts.external.items():
        file = study.external.get(name)
        place = [file.path or file.url] if file else []
        place += [f"sheet {file.sheet}"] if file and file.sheet is not None else []
        place += [f"table {file.table}"] if file and file.table else []
        tables.append(f"{name} ({', '.join([*map(str, place), counted(max(scores['n']), 'row')])})")
    first = "The models were also trained on all rows and scored on external data: {}."
    yield from in_sentences(first, "They were also scored on {}.", tables, 18)
    groups = " and, where they had the group column, for shared groups" if facts.group else ""
    yield (
        f"The external tables were only scored. They were checked for copies and near twins of the study's "
        f"rows{groups}; other overlap was not ruled out."
    )


def _libraries(studies: Iterable[ResolvedStudy]) -> dict[str, str]:
    """The well-known ones, and then those that the spec names in an import path."""
    paths = [
        part.path or ""
        for study in studies
        for model in study.target.models
        for assembly in assemblies_of(model, study.target.task.name)
        for part in assembly.every_part()
    ]
    modules = (path.partition(".")[0].lower().replace("_", "-") for path in paths)
    own = {module: module for module in modules if module not in ("specc", *LIBRARIES)}
    # Every run records the version of XGBoost, whether or not it used it.
    boosts = any("xgb" in path.lower() for path in paths)
    return {name: called for name, called in LIBRARIES.items() if boosts or called != "XGBoost"} | own


def _scoring(facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    run, several = facts.run, len(facts.sizes("test")) > 1
    if facts.winners:
        validated = (facts.deciding[name].validation for name in facts.with_role("model", "combiner"))
        which = "validated model" if None in validated else "model"
        yield (
            f"{'In each split, the' if several else 'The'} {which} with the best validation "
            f"{deciding_word(facts)} was selected; test scores played no part in that choice."
        )
    if facts.ties:
        yield tie_breakers(facts)
    if facts.winners and several:
        yield "That procedure was scored on the selected models' test predictions."
    words = [metric_word(facts, name) for name in facts.metrics]
    yield from in_sentences(
        f"We report {{}} on the test rows{scope(facts)}.", "We also report {}.", words, 18
    )
    if facts.task.has_curves:
        yield from curve_sentences(facts)
    else:
        yield from definition_sentences(facts)
    if not facts.task.has_classes:
        yield "Predictions were scored in the target's own units."
    if means := [name for name in facts.metrics if facts.task.metrics[name].of_positive]:
        whose = "as the plain mean over classes, each against the rest"
        named = listed(facts.task.metrics[name].symbol or name for name in means)
        yield f"We give {named} {whose if run.positive is None else 'for the positive class'}."
    yield from _intervals(facts, study)
    pooled = facts.pools_splits
    if pooled and "auc" in facts.metrics:
        yield "The AUC compared rows within each split only, and weighted splits by their pairs of rows."
    if "pr_auc" in facts.metrics:
        within = " within each split, weighted by its positive rows" if pooled else ""
        yield f"The area under the precision-recall curve (PR AUC) was the average precision{within}."


def _uncertainty(facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    if any(score.test_low is not None for score in facts.scores.values()):
        tested = facts.splits.filter(part="test")
        grouped = tested["group_id"].n_unique() < tested["row_id"].n_unique()
        how = "bootstrap" if facts.run.averages_splits else "Bayesian bootstrap"
        yield f"The 95% intervals of the scores come from a paired {how} of the test rows."
        if grouped:
            yield "Groups of rows were resampled whole."
        if not facts.run.averages_splits:
            yield (
                "Since a sample may miss the worst case, each end of an interval was computed with one "
                "added observation that moved the score towards that end."
            )
        yield "The intervals do not cover the variation from retraining."
    if facts.table("comparisons")["p_holm"].count():
        yield "The p-values of differences between models were adjusted for the number of pairs (Holm)."


def _software(libraries: Mapping[str, str], facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    run = facts.run
    yield f"The study ran in specc {run.environment.get('specc', '')} with seed {study.seed}."
    versions = dict.fromkeys(
        f"{called} {run.environment[name]}" for name, called in libraries.items() if name in run.environment
    )
    yield from in_sentences("It used {}.", "It also used {}.", versions)
