"""The settings that a report states are those of the stored fits."""

import json
import re

import polars as pl
import pytest
import xgboost

from specc.catalogue.analyses import ANALYSES
from specc.catalogue.names import RULES
from specc.reporting import chosen
from specc.reporting.analysis_phrases import PHRASES
from specc.reporting.answer import answer
from specc.reporting.facts import Facts
from specc.reporting.figures import tuning
from specc.reporting.figures.source import FigureSource
from specc.reporting.model_sentences import RULE_WORDS
from specc.reporting.settings import XGBOOST_DEFAULTS
from specc.reporting.tables import tables
from tests.projects import Project, smooth_table
from tests.reporting.prose import fixed_settings, methods_text, rows_of

STUDY = """
    derive: {ab: "CASE WHEN a > 0 THEN a * b END"}
    filters: {any_size: {keep: a < 1000, reason: No such member is built.}}
    features: [a, b, c, kind]
    external: {lab: other.csv}
    split: {test: {folds: 2}, folds: 2}
    models:
      staged:
        kind: decision_tree
        params: {max_depth: 17, min_samples_leaf: 13, min_samples_split: 3, max_features: 3}
        search:
          - {grid: {max_depth: [2, 4, null], min_samples_leaf: [1, 3]}, keep: 2}
          - {grid: {min_samples_split: [2, 9], ccp_alpha: [0.1]}}
          - {grid: {max_depth: kept, min_samples_leaf: kept}}
      adaboost:
        params: {n_estimators: 2, estimator: {kind: decision_tree, params: {max_depth: 19, max_features: 2}}}
        search: {grid: {estimator.max_depth: [1, 2]}}
      knn: {vary: {n_neighbors: [2, 9]}}
      linear: {validate: false}
      exact: {kind: kernel_ridge, params: {alpha: 1.0e-13, gamma: 5}}
    combiners:
      best: {kind: restarts, of: [staged], count: 3}
      all: {kind: restarts, of: [staged], count: 3, keep: mean}
      stack: {kind: stacking, of: [staged, adaboost]}
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("settings"))
    table = smooth_table(80)
    table.tail(20).write_csv(project.folder / "other.csv")
    return project, FigureSource(project.run(STUDY, table.head(60)))


def chosen_by_setting(facts):
    result = tables(facts)["chosen"].result
    return {tuple(row[:2]): list(row[2:]) for row in result.rows}


def stored(project, model, value):
    """For each split, and then for all rows."""
    query = f"SELECT ({value})::VARCHAR FROM models WHERE model = '{model}' ORDER BY split NULLS LAST"
    return ["none" if text in (None, "null") else json.loads(text) for text in project.sql(query).to_series()]


def test_every_analysis_and_rule_has_words():
    assert {*PHRASES, "safety"} >= ANALYSES.keys() and RULE_WORDS.keys() == set(RULES)


def test_chosen_settings_are_the_stored_ones(study):
    project, facts = study
    found = chosen_by_setting(facts)
    paths = {
        ("staged", "max_depth"): "params->'max_depth'",
        ("staged", "min_samples_leaf"): "params->'min_samples_leaf'",
        ("adaboost", "estimator.max_depth"): "params->'$.estimator.params.max_depth'",
        ("best", "best seed"): "details->'$.seeds[0]'",
        ("stack", "intercept"): "details->'intercept'",
        ("stack", "weight of staged"): "details->'$.weights.staged'",
    }
    for (model, setting), path in paths.items():
        assert found[model, setting] == stored(project, model, path) and len(found[model, setting]) == 3
    best = project.sql(
        "SELECT arg_min(model, value) FROM metrics WHERE model LIKE 'knn%' AND part = 'validation' "
        "AND metric = 'rmse' GROUP BY split ORDER BY split"
    ).to_series()
    assert [f"knn[{text.replace(' ', '')}]" for text in found["knn", "best variant"][:2]] == best.to_list()


def test_a_starting_value_is_given_only_where_it_held(study):
    project, facts = study
    fixed = fixed_settings(facts)
    # The last stage does not name `min_samples_split`, so its starting value is the scored one.
    assert stored(project, "staged", "params->'min_samples_split'") == [3, 3, 3]
    assert fixed["staged"] == "min_samples_split = 3; max_features = 3; ccp_alpha = 0.0"
    assert fixed["adaboost"] == "n_estimators = 2; estimator = a decision tree (max_features = 2)"
    spaces = {(row["stage"], row["setting"]): row["values"] for row in rows_of(facts, "searches")}
    assert spaces["2", "max_depth"] == "held at 17" and spaces["1", "max_depth"] == "2, 4, none"
    assert spaces["3", "max_depth"] == "as in the 2 best candidates of stage 1"


def test_expressions_are_in_tables_and_not_in_the_prose(study):
    facts = study[1]
    text = methods_text(facts)
    assert "CASE" not in text and "<" not in text
    assert "The filter any_size excluded no rows." in text and "We treated kind as categorical." in text
    assert rows_of(facts, "definitions") == [
        {"quantity": "ab", "definition": "CASE WHEN a > 0 THEN a * b END"}
    ]
    assert rows_of(facts, "rows")[1]["reason"] == "No such member is built."


def test_the_answer_names_its_models_and_a_better_one_that_was_not_validated(study):
    project, facts = study
    found = answer(facts)
    picked = project.sql("SELECT details->>'model' FROM models WHERE role = 'selected' AND split IS NOT NULL")
    assert all(model in found.cards[0].name for model in picked.to_series())
    test = dict(project.sql("SELECT model, test FROM leaderboard WHERE metric = 'rmse'").rows())
    assert test["linear"] < test["selected"]
    (sentence,) = [one for one in found.sentences if one.startswith("`linear` was not validated")]
    assert "has a lower test rmse" in sentence


def test_pairs_and_seeds_are_listed_once(study):
    project, facts = study
    pairs = [frozenset((row["model"], row["other"])) for row in rows_of(facts, "comparisons")]
    count = len(rows_of(facts, "leaderboard"))
    assert len(pairs) == len(set(pairs)) == count * (count - 1) / 2
    assert [row["seed"] for row in rows_of(facts, "seeds")] == ["0", "1", "2"]
    (row,) = [row for row in tables(facts)["seed_summary"].result.rows if row[1] == "test rmse"]
    expected = project.sql(
        "SELECT count(*), avg(test), stddev(test) FROM leaderboard "
        "WHERE metric = 'rmse' AND model LIKE 'all[%'"
    )
    assert row[2:5] == pytest.approx(expected.row(0))


def test_a_vanishing_training_error_is_shown_as_zero_and_stored_whole(study):
    board = tables(study[1])["leaderboard"]
    at = board.result.columns.index("train rmse")
    ((exact, shown),) = [
        (a[at], b[at]) for a, b in zip(board.result.rows, board.shown.rows, strict=True) if a[1] == "exact"
    ]
    assert 0 < exact < 1e-7 and shown == 0
    assert not re.search(r"\dE-", str(rows_of(study[1], "leaderboard")))


def test_the_search_map_frames_the_winner(study):
    project, source = study
    (figure,) = [one for one in tuning.searches(source) if one.title == "Search of staged"]
    axes = figure.draw().axes[0]
    column, row = (round(place + 0.5) for place in axes.patches[0].get_xy())
    ticks = axes.get_xticklabels()[column], axes.get_yticklabels()[row]
    for key, tick in zip((axes.get_xlabel(), axes.get_ylabel()), ticks, strict=True):
        assert tick.get_text() == str(stored(project, "staged", f"params->'{key}'")[0])


def test_the_defaults_of_xgboost_are_its_own():
    booster = xgboost.XGBRegressor(n_jobs=1).fit([[0], [1]], [0, 1]).get_booster()
    own = json.loads(booster.save_config())["learner"]["gradient_booster"]["tree_train_param"]
    own["n_estimators"] = booster.num_boosted_rounds()
    assert {key: float(own[key]) for key in XGBOOST_DEFAULTS} == pytest.approx(XGBOOST_DEFAULTS)


def test_a_reset_setting_a_labels_unit_and_negative_predictions_are_stated(project):
    run = project.run(
        """
        features: [a, b]
        split: {test: 0.5, folds: 2}
        labels: {y: Load (kN)}
        models:
          linear: {}
          xgboost:
            search:
              - {grid: {max_depth: [1, 2], min_child_weight: [1, 5], n_estimators: [2]}}
              - {grid: {max_depth: kept, n_estimators: [2]}}
        """,
        smooth_table(60).with_columns(y=(6 * pl.col("a").rank() / 60).exp()),
    )
    source = FigureSource(run)
    assert fixed_settings(source)["xgboost"] == "n_estimators = 2; min_child_weight = 1"
    (figure,) = [one for one in tuning.searches(source) if one.title == "Search of xgboost"]
    assert "The frame marks" in figure.caption
    assert answer(source).unit == "kN" and f"XGBoost {xgboost.__version__}" in methods_text(source)
    below = project.sql("FROM predictions WHERE model = 'linear' AND part = 'test' AND predicted < 0").height
    (note,) = source.noted("negative_prediction")
    assert f"`linear` ({below} of 30)" in note


def test_many_splits_are_summed_up_for_reading(study, monkeypatch):
    monkeypatch.setattr(chosen, "MOST_SPLITS", 1)
    project, facts = study
    (row,) = [row for row in rows_of(facts, "chosen") if row["setting"] == "estimator.max_depth"]
    *splits, final = stored(project, "adaboost", "params->'$.estimator.params.max_depth'")
    assert all(f"{value} in {splits.count(value)}" in row["over the splits"] for value in splits)
    assert row["on all rows"] == str(final)


def test_members_that_have_no_stored_fit_have_their_settings_too(study):
    project, facts = study
    whole = chosen_by_setting(facts)
    other = Project(project.folder / "partial")
    other.folder.mkdir()
    (other.folder / "other.csv").write_bytes((project.folder / "other.csv").read_bytes())
    partial = chosen_by_setting(Facts(other.run(STUDY, smooth_table(80).head(60), only=["best"])))
    assert partial["staged", "max_depth"] == whole["staged", "max_depth"]


def test_auto_and_each_class_state_their_members(project):
    table = smooth_table().with_columns(y=pl.when(pl.col("y") > 9).then(pl.lit("hi")).otherwise(pl.lit("lo")))
    run = project.run(
        """
        split: {test: 0.25, folds: 2}
        models: {auto: {effort: fast}, knn: {search: {grid: {n_neighbors: [1, 5]}}}}
        combiners: {each: {kind: per_class, of: [knn], vary: {rule: [sequential, combined]}}}
        """,
        table,
    )
    facts = Facts(run)
    assert "The rule sequential took" in methods_text(facts)
    (details,) = stored(project, "auto", "details")
    found = chosen_by_setting(facts)
    assert {f"auto: {member}" for member in details["members"]} <= fixed_settings(facts).keys()
    assert all(found["auto", f"weight of {name}"] == [weight] for name, weight in details["weights"].items())
    assert details["tuned"]
    for member, settings in details["tuned"].items():
        assert {key: found[f"auto: {member}", key][0] for key in settings} == settings
    (experts,) = stored(project, "each[rule=combined]", "details->'experts'")
    assert [(row["model"], row["class"], row["chosen settings"]) for row in rows_of(facts, "per_class")] == [
        ("each", one["class"], f"n_neighbors = {one['params']['n_neighbors']}") for one in experts
    ]


def test_analyses_are_stated_with_what_they_altered(project):
    run = project.run(
        """
        derive: {ab: a * b}
        features: [a, b, ab]
        split: {test: 0.25, folds: 2}
        models: {decision_tree: {}}
        analyses:
          importance: {repeats: 2, alter: features}
          effects: {features: [[a, b]], points: 3}
          sobol: {samples: 64}
        """
    )
    said = (
        "averaged over 2 shuffles",
        "the trees' own importances",
        "we also varied a with b",
        "from 64 base samples",
        "For the partial dependence and Sobol indices, we altered raw inputs and computed ab again",
        "For the permutation importances, each feature was altered alone",
    )
    text = methods_text(Facts(run))
    assert [phrase for phrase in said if phrase not in text] == []
