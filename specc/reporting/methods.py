"""A methods paragraph, from a run's resolved study and its tables."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from specc.compiler.parts import assemblies_of
from specc.compiler.resolved import ResolvedModel, ResolvedStudy, ResolvedTarget
from specc.prose import counted, listed, span
from specc.reporting.facts import Facts
from specc.reporting.model_phrases import entry_phrases, steps_phrase
from specc.reporting.preparation_phrases import preparation_sentences, sampling_sentences
from specc.reporting.safety import safety_sentences
from specc.reporting.shared import said_once
from specc.spec.study import Spec, TestColumn, TestFolds, TestPerClass, TestShare, TestWhere
from specc.spec.table import Cascade, Curve
from specc.spec.threshold import ThresholdRule

LIBRARIES = (
    "python",
    "scikit-learn",
    "duckdb",
    "xgboost",
    "lightgbm",
    "catboost",
    "imbalanced-learn",
    "optuna",
    "torch",
    "shap",
    "pyoperon",
    "pymoo",
)


def methods(*targets: Facts) -> list[str]:
    """The paragraphs of a methods section on a run's targets. There are none if its study cannot be read."""
    studies = [(facts, facts.study) for facts in targets if facts.study]
    if len(studies) < len(targets):
        return []
    parts = (
        partial(_data, targets),
        _splitting,
        _models,
        partial(_scoring, _libraries(study for _, study in studies)),
    )
    return [
        " ".join(said_once({facts.target_name: part(facts, study) for facts, study in studies}))
        for part in parts
    ]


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


def _data(targets: Sequence[Facts], facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    about = facts.run.about
    if facts.run.edited:
        yield "[The generated code was edited: check each statement against it, then delete this sentence.]"
    yield f"The data held {counted(facts.rows_read, 'row')}."
    dropped = [_exclusion(step) for step in facts.attrition if step["rows_out"] < step["rows_in"]]
    if dropped:
        yield f"We excluded {', then '.join(dropped)}, which left {facts.rows_kept:,}."
    computed = [
        f"{name} = {' '.join(how.split())}" for name, how in study.derive.items() if isinstance(how, str)
    ]
    if computed:
        yield f"For each row we computed {'; '.join(computed)}."
    for name, how in study.derive.items():
        if isinstance(how, Cascade):
            yield (
                f"The column {name} was predicted by the model {how.model} of a separate study "
                f"({how.study}), trained on all of that study's rows."
            )
    if study.curve:
        yield _curve(study.curve)
    names = ["that curve" if one.task.has_curves else one.with_unit(one.target_name) for one in targets]
    classes = listed(about["classes"])
    if len(targets) == 1:
        yield f"The target was {names[0]}" + (f", with the classes {classes}." if classes else ".")
    else:
        yield f"The targets were {listed(names)}."
        yield "Each was modelled separately, on the rows that had it. All shared the test splits."
        if classes:
            yield f"The classes were {classes}."
    if facts.run.positive is not None:
        yield f"The positive class was {facts.run.positive}."
    if features := listed(map(facts.with_unit, about["features"])):
        yield f"The features were {features}."


def _exclusion(step: dict[str, Any]) -> str:
    rows = counted(step["rows_in"] - step["rows_out"], "row")
    if lacking := {"has_target": "target", "has_curve": "usable record"}.get(step["name"]):
        return f"{rows} with no {lacking}"
    unknown = f" (for {step['rows_unknown']:,} it could not be evaluated)" if step["rows_unknown"] else ""
    return f"{rows} that failed the condition {' '.join(step['expression'].split())}{unknown}"


def _curve(curve: Curve) -> str:
    steps = []
    if curve.envelope:
        steps.append(f"reduced to its {curve.envelope} envelope")
    if curve.extend:
        steps.append(f"extended where it ended early (to no less than {curve.extend.floor:g} of its peak)")
    steps.append(f"sampled as a curve at {curve.grid.points} even steps of x up to {curve.grid.to:g}")
    return f"Each row's record of y = {curve.y} against x = {curve.x} was {listed(steps)}."


def _stratified(study: ResolvedStudy, strata: str | None) -> str:
    by_class = strata == study.target.column and study.target.task.has_classes and not study.other_targets
    return f", stratified by {'class' if by_class else strata}" if strata else ""


def _splitting(facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    split, test = study.split, study.split.test
    sizes = facts.sizes("test")
    stratified = _stratified(study, study.target.test_strata or study.target.strata)
    if isinstance(test, TestShare) and test.repeats == 1:
        test = test.share
    match test:
        case TestFolds() if split.order:
            yield (
                f"Models were tested on {test.folds} successive blocks along {split.order}, each after "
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
            yield f"Each of the {len(sizes)} values of {test.column} was left out once for testing."
        case TestWhere():
            yield f"The rows with {test.where} were held out for testing."
        case TestPerClass():
            yield f"A random test set was drawn with the aim of {counted(test.per_class, 'row')} per class."
        case _ if split.order:
            share = f"about {100 * test:g}% of all"
            yield f"The last rows along {split.order}, {share}, were held out for testing."
        case _:
            yield f"About {100 * test:g}% of the rows were held out at random for testing{stratified}."
    several, tested, trained = len(sizes) > 1, span(sizes), span(facts.sizes("train"))
    yield f"{'Each split had' if several else 'That gave'} {trained} training rows and {tested} test rows."
    if any(score.validation is not None for score in facts.deciding.values()):
        folds = facts.splits.filter(facts.splits["fold"] >= 0).group_by("split", "fold").len()
        count = span(folds.group_by("split").len()["len"])
        forward = (
            f" that ran forward along {split.order}"
            if split.order
            else _stratified(study, study.target.strata)
        )
        which = "each" if several else "the"
        yield f"Within {which} training part, models were validated on {count} folds{forward}."
    groups = facts.splits["group_id"].n_unique()
    twins = bool(facts.noted("twins_joined"))
    if facts.group:
        merged = ", with groups that shared nearly equal rows merged," if twins else ""
        yield (
            f"Rows equal in {listed(facts.group)}{merged} formed {groups:,} groups, each kept whole in "
            "every split and fold."
        )
    elif groups < facts.splits["row_id"].n_unique():
        equal = "equal or nearly equal" if twins else "equal"
        yield f"Rows {equal} in target and features were kept together in every split and fold."
    else:
        yield "Rows were treated as independent."
    if facts.noted("twins_left_out"):
        yield "Rows nearly equal to a test row in target and features were left out of its training part."


def _trained(facts: Facts, target: ResolvedTarget) -> set[str]:
    """The models that were reported, tuned or not, and the members that a partial run trained for them."""
    reported = set(facts.run.about["models"])
    names = reported | {model.name for model in target.models if model.untuned_name in reported}
    return set(target.with_members(names))


def _models(facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    target, ran = study.target, _trained(facts, study.target)
    models = [model for model in target.models if model.name in ran]
    combiners = [combiner for combiner in target.combiners if combiner.name in ran]
    if models:
        yield f"We fitted {listed(entry_phrases(models, target.task))}."
    if combiners:
        yield f"We combined them as {listed(entry_phrases(combiners, target.task))}."
    rules = [variant.entry.threshold for name, variant in target.variants.items() if name in ran]
    if any(rules):
        yield "A model with a threshold predicted the positive class where its probability reached it."
    if any(isinstance(rule, ThresholdRule) for rule in rules):
        yield "Thresholds were learned in each split from validation predictions, never from test rows."
    yield from _corrections(target, models)
    yield from _equations(facts, models)
    yield "Settings not stated here were the defaults of specc and its libraries."
    learners = [model for model in models if model.entry.kind not in ("baseline", "formula", "equation")]
    if not learners:
        return
    inputs = target.inputs
    steps = [f"numeric features were {steps_phrase(inputs.normalize_features)}"]
    if inputs.normalize_columns:
        own = listed(f"{column}, {steps_phrase(how)}" for column, how in inputs.normalize_columns.items())
        steps[0] += f" (except {own})"
    steps.append("any categories were one-hot encoded")
    if not target.task.has_classes:
        steps.append(f"the target was {steps_phrase(inputs.normalize_target)}")
    limits = []
    if len(learners) < len(models):
        limits.append("baselines and equations aside")
    if any(model.entry.normalizations or model.entry.features for model in learners):
        limits.append("unless a model's own settings say otherwise")
    opening = f"{listed(limits).capitalize()}, " if limits else ""
    text = opening + "; ".join(steps)
    yield f"{text[0].upper()}{text[1:]}."
    logs = [step for one in learners if one.corrected and one.inputs for step in one.inputs.normalize_target]
    if {"log", "log_if_skewed"} & set(logs):
        yield "What a correcting model learns has both signs, so it was not log-transformed again."
    yield from preparation_sentences(facts, learners)
    yield "Each such step was learned from the training rows of each fit alone."
    yield from sampling_sentences(facts, learners)


def _corrections(target: ResolvedTarget, models: Sequence[ResolvedModel]) -> Iterator[str]:
    bases = []
    for model in models:
        if (corrects := model.entry.corrects) and (base := model.corrected):
            bases.append(target.variants[base].entry.kind)
            error = f"the logarithm of actual / {base}" if corrects.by == "ratio" else f"actual - {base}"
            yield f"The model {model.listed_as} learned {error}."
    if bases:
        yield "A correcting model was scored on the corrected prediction, in the target's units."
        yield "The model that it corrects was fitted anew within each of its fits."
    if set(bases) - {"formula"}:
        yield "The errors of a corrected model other than a formula were taken out of fold, in whole groups."


def _equations(facts: Facts, models: Sequence[ResolvedModel]) -> Iterator[str]:
    found = [model for model in models if model.entry.kind == "equation"]
    if any(model.entry.params.get("form", "free") == "free" for model in found):
        yield "Equations of free form were found by symbolic regression, anew in each fit."
        yield "Their size was chosen by validation within that fit's training rows, in favour of small ones."
    if found:
        yield "A found equation was fitted by least squares, of the logarithms if its target was positive."
        yield "Its constants were rounded before it was scored."
    if facts.table("equations")["split"].has_nulls():
        yield "The printed equations were fitted on all rows; test scores are those of the splits' own fits."


def _intervals(facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    if not (names := [name for name in facts.metrics if facts.task.metrics[name].needs_interval]):
        return
    level = study.level or Spec.model_fields["level"].default
    yield f"We took {listed(names)} from {100 * level:g}% prediction intervals."
    yield "These came from each split's fold models and their validation errors (CV+)."
    yield "Training and validation rows have no such interval, and so no such score."


def _external(facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    tables = []
    for name, scores in facts.external.items():
        file = study.external.get(name)
        place = [file.path or file.url] if file else []
        place += [f"sheet {file.sheet}"] if file and file.sheet is not None else []
        place += [f"table {file.table}"] if file and file.table else []
        tables.append(f"{name} ({', '.join([*map(str, place), counted(max(scores['n']), 'row')])})")
    yield f"The models were also trained on all rows and scored on external data: {listed(tables)}."
    groups = " and, where they had the group column, for shared groups" if facts.group else ""
    yield (
        f"The external tables were only scored. They were checked for copies and near twins of the study's "
        f"rows{groups}; other overlap was not ruled out."
    )


def _searching(facts: Facts, target: ResolvedTarget) -> Iterator[str]:
    if (trials := facts.table("trials")).is_empty():
        return
    yield (
        f"Searches chose the settings with the best validation {facts.metric_name}, and the winner "
        "was refitted on the whole training part."
    )
    stages = [(model.name, at, stage) for model in target.models for at, stage in enumerate(model.stages)]
    tried = trials.unique(["model", "split", "stage", "trial"])["model", "stage", "stopped"].rows()
    if any(stage.bayes for name, _, stage in stages if name in trials["model"]):
        yield "Bayesian searches drew their candidates in batches, by a tree-structured Parzen estimator."
    races = {(name, at) for name, at, stage in stages if stage.race}
    if raced := [bool(stopped) for model, at, stopped in tried if (model, at) in races]:
        splits = " over all splits" * (len(facts.sizes("test")) > 1)
        yield (
            "A race stopped candidates that had fallen behind before their last fold: "
            f"{sum(raced):,} of {len(raced):,}{splits}."
        )


def _libraries(studies: Iterable[ResolvedStudy]) -> list[str]:
    """The well-known ones, and then those that the spec names in an import path."""
    modules = (
        (part.path or "").partition(".")[0]
        for study in studies
        for model in study.target.models
        for assembly in assemblies_of(model, study.target.task.name)
        for part in assembly.every_part()
    )
    named = (module.lower().replace("_", "-") for module in modules if module != "specc")
    return list(dict.fromkeys([*LIBRARIES, *named]))


def _scoring(libraries: Sequence[str], facts: Facts, study: ResolvedStudy) -> Iterator[str]:
    run, several = facts.run, len(facts.sizes("test")) > 1
    yield from _searching(facts, study.target)
    if facts.winners:
        yield (
            f"{'In each split, the' if several else 'The'} model with the best validation "
            f"{facts.metric_name} was selected; test scores played no part in that choice."
        )
    if facts.ties:
        yield tie_breakers(facts)
    units = "" if facts.task.has_classes else ", from predictions in the target's own units"
    yield f"We report {listed(map(facts.task.called, facts.metrics))} on the test rows{scope(facts)}{units}."
    if means := [name for name in facts.metrics if facts.task.metrics[name].of_positive]:
        whose = "as the plain mean over classes, each against the rest"
        yield f"We give {listed(means)} {whose if run.positive is None else 'for the positive class'}."
    yield from _intervals(facts, study)
    pooled = facts.pools_splits
    if pooled and "auc" in facts.metrics:
        yield "The AUC compared rows within each split only, and weighted splits by their pairs of rows."
    if "pr_auc" in facts.metrics:
        within = " within each split, weighted by its positive rows" if pooled else ""
        yield f"The area under the precision-recall curve (pr_auc) was the average precision{within}."
    if any(score.test_low is not None for score in facts.scores.values()):
        how = "bootstrap of the test rows, with any groups resampled whole"
        if not run.averages_splits:
            how = f"Bayesian {how}, and allow for one more group at either extreme"
        yield f"95% intervals come from a paired {how}; they do not cover the variation from retraining."
    if facts.table("comparisons")["p_holm"].count():
        yield "The p-values of differences between models were adjusted for the number of pairs (Holm)."
    yield from safety_sentences(facts)
    if facts.external:
        yield from _external(facts, study)
    versions = listed(f"{name} {run.environment[name]}" for name in libraries if name in run.environment)
    yield f"The study ran in specc {run.environment.get('specc', '')} ({versions}) with seed {study.seed}."
