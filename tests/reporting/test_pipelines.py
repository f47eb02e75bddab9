"""What a report says and draws of steps, samplers, imputers and searches is so of the run."""

from importlib.metadata import version

import numpy as np
import polars as pl
import pytest

from specc.catalogue.names import IMPUTERS, SELECT_METHODS
from specc.reporting.checklist import checklist
from specc.reporting.facts import Facts
from specc.reporting.figures import decisions, tuning
from specc.reporting.figures.source import FigureSource
from specc.reporting.preparation_phrases import IMPUTER_WORDS, RANKING_WORDS
from tests.projects import smooth_table
from tests.reporting.prose import fixed_settings, methods_text

SPLIT = "split: {test: 0.25, folds: 2}\n"


def assert_said(text, *phrases):
    assert [phrase for phrase in phrases if phrase not in text] == [], text


def test_every_imputer_and_selection_has_words():
    assert IMPUTER_WORDS.keys() == set(IMPUTERS)
    assert {*RANKING_WORDS, "vif", "uncorrelated"} == set(SELECT_METHODS)


def test_methods_give_each_model_its_own_imputer_selection_and_steps(project):
    table = smooth_table().with_columns(b=pl.when(pl.int_range(60) % 7 > 0).then("b"))
    spec = """
        features: {impute: knn}
        steps: [pca]
        models:
          baseline: {}
          ridge:
            features: {select: {method: recursive, top: 3, model: ridge}}
            search: {grid: {select.top: [2, 3], pca.n_components: [1, 2]}}
          linear: {vary: {pca.n_components: [1, 2]}}
          decision_tree: {features: {impute: none}, steps: none}
          adaboost: {params: {n_estimators: 2, estimator: {kind: decision_tree, params: {max_depth: 2}}}}
        """
    text = methods_text(Facts(project.run(SPLIT + spec.replace("\n        ", "\n"), table)))
    assert_said(
        text,
        "For ridge, linear and adaboost, missing values were filled from the 5 nearest",
        "For decision_tree, missing values were passed to the model as missing",
        "For ridge, a tuned number of features were kept, by recursive elimination with ridge regression",
        "For ridge, the prepared rows went through principal components, with n_components tuned",
        "For adaboost, the prepared rows went through principal components (n_components = 0.95)",
        "For linear, the prepared rows went through principal components, with n_components varied",
    )
    assert "median" not in text and "Samplers" not in text


@pytest.mark.needs("imblearn")
def test_samplers_are_counted_and_marked(project):
    table = smooth_table().with_columns(
        y=pl.when(pl.col("a") > 2.4).then(pl.lit("hi")).otherwise(pl.lit("lo"))
    )
    run = project.run(
        SPLIT + "features: [a, b]\nanalyses: {calibration: {}}\n"
        "combiners: {mean: {kind: average, of: [linear, more]}}\n"
        "models:\n  linear: {}\n  more: {kind: linear, steps: [{smote: {k_neighbors: 2}}]}\n"
        "  fewer: {kind: linear, steps: [undersample]}",
        table,
    )
    gap = project.sql(
        "SELECT abs(sum(if(actual_class = 'hi', 1, -1)))::INT FROM predictions "
        "WHERE model = 'linear' AND part = 'train'"
    ).item()
    source = FigureSource(run)
    assert_said(
        methods_text(source),
        "oversampling by SMOTE (k_neighbors = 2)",
        "Samplers changed training rows only",
        f"of more, the step smote (SMOTE) added {gap} rows.",
        f"of fewer, the step undersample (RandomUnderSampler) dropped {gap} rows.",
    )
    assert "Samplers also dropped" in checklist(source)["Preprocessing"]["Which rows were excluded?"][1]
    (exhibit,) = decisions.calibration(source)
    titles = {axes.get_title().partition(":")[0] for axes in exhibit.draw().axes}
    assert titles == {"linear", "more (resampled)", "fewer (resampled)", "mean (resampled)"}


@pytest.mark.needs("optuna")
def test_a_stopped_candidate_is_counted_and_never_drawn_with_a_score(project):
    run = project.run(
        "split: {test: 0.25, folds: 5}\nmodels:\n  ridge:\n    steps: [pca]\n    search:\n"
        "      {bayes: {alpha: {log: [0.01, 10000]}, pca.n_components: [1, 2, 4]}, draws: 15, race: true}",
        smooth_table(200),
    )
    trials = project.sql("SELECT DISTINCT trial, score, stopped FROM trials ORDER BY trial")
    stopped, scores = trials["stopped"].sum(), trials["score"].drop_nulls()
    assert 0 < stopped < 15
    source = FigureSource(run)
    assert_said(methods_text(source), "a Bayesian search of up to 15 draws", f": {stopped} of 15.")
    drawn = {exhibit.name: exhibit.draw().axes[0] for exhibit in tuning.searches(source)}
    for name in ("stages", "search-progress"):
        np.testing.assert_allclose(sorted(drawn[name].collections[0].get_offsets()[:, 1]), scores.sort())
        assert len(drawn[name].lines[-1].get_xdata()) == stopped
    best = drawn["search-progress"].lines[0].get_ydata()
    np.testing.assert_allclose(best, np.fmin.accumulate(trials["score"].to_numpy()))
    cells = drawn["search-1-ridge"]
    assert {cells.get_xlabel(), cells.get_ylabel()} == {"alpha", "pca.n_components"}


def test_models_that_a_search_tried_are_labelled_by_what_tells_them_apart(project):
    trees = ", ".join(f"{{kind: decision_tree, params: {{max_depth: {depth}}}}}" for depth in (10, 2))
    grid = f"{{estimator: [{trees}, {{kind: ridge}}], n_estimators: [1, 2]}}"
    run = project.run(SPLIT + f"models: {{adaboost: {{search: {{grid: {grid}}}}}}}")
    *_, cells = tuning.searches(FigureSource(run))
    labels = [" ".join(label.get_text().split()) for label in cells.draw().axes[0].get_yticklabels()]
    assert labels == ["decision_tree max_depth=2", "decision_tree max_depth=10", "ridge"]


@pytest.mark.needs("ngboost")
def test_methods_give_own_defaults_libraries_and_what_steps_do_with_gaps(project):
    gap = pl.int_range(60) % 7 > 0
    table = smooth_table().with_columns(b=pl.when(gap).then("b"), c=pl.when(gap).then(pl.int_range(60) % 2))
    run = project.run(
        SPLIT + "models:\n  kernel_ridge: {}\n  lasso: {search: {grid: {alpha: [0.1, 1]}}, untuned: true}\n"
        "  ngb: {kind: ngboost.NGBRegressor, params: {n_estimators: 2}}\n"
        "  ridge: {steps: [sklearn.impute.SimpleImputer, polynomial], features: {impute: none}}",
        table,
    )
    text = methods_text(Facts(run))
    assert_said(
        text,
        f"ngboost {version('ngboost')}",
        "For ridge, missing values were filled by the step sklearn.impute.SimpleImputer.",
        "only two values",
    )
    fixed = fixed_settings(Facts(run))
    assert fixed["kernel_ridge"] == "kernel = rbf; alpha = 0.3"
    assert (fixed["lasso"], fixed["lasso[untuned]"]) == ("", "alpha = 0.01")
    first, second = Facts(run).noted("imputed")
    assert "median" in first and second == "`c` is missing in 9 of 60 rows. It is handled as `b` is."
