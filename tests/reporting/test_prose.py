"""What the answer, the methods and the checklist say is so of the run."""

import polars as pl
import pytest

import specc
from specc.catalogue.names import NORMALIZATIONS
from specc.reporting.answer import answer
from specc.reporting.checklist import checklist
from specc.reporting.facts import Facts
from specc.reporting.model_phrases import STEP_WORDS
from specc.reporting.tables import tables
from tests.projects import smooth_table
from tests.reporting.prose import fixed_settings, methods_text, rows_of


def statuses(run):
    modules = checklist(Facts(run)).values()
    return {question: status for items in modules for question, (status, _) in items.items()}


def test_every_normalization_has_words():
    assert {*STEP_WORDS, "none"} == NORMALIZATIONS.keys()


@pytest.mark.parametrize(
    ("split", "said", "unsaid"),
    [
        (
            "{test: 0.25, folds: 3}",
            ["at random", "45 training rows and 15 test rows", "on 3 folds"],
            "stratif",
        ),
        ("{test: {folds: 2, repeats: 2}, folds: 2}", ["2 outer folds, repeated 2 times"], "held out"),
        ("{test: 0.25, folds: 2, order: c}", ["last rows along c", "2 folds that ran forward"], "at random"),
        ("{test: {folds: 2}, folds: 2, order: c}", ["2 successive blocks along c"], "nested"),
        ("{test: {column: kind}, folds: 2}", ["2 values of kind was left out once"], "at random"),
        ("{test: {where: c > 2.5}, folds: 2}", ["met a fixed condition were held out"], "at random"),
        ("{test: 0.25, folds: 2, group: lot}", ["grouped by lot", "the 20 groups"], "independent"),
    ],
)
def test_methods_describe_the_split(project, split, said, unsaid):
    table = smooth_table().with_columns(lot=pl.int_range(60) // 3)
    text = methods_text(
        Facts(project.run(f"features: [a, b]\nsplit: {split}\nmodels: {{ridge: {{}}}}", table))
    )
    assert [phrase for phrase in said if phrase not in text] == []
    assert unsaid not in text


def test_methods_of_a_classifier_with_numbers_for_classes(project):
    run = project.run(
        """
        derive: {high: (y > 9.5)::INT}
        target: {column: high, classes: [0, 1]}
        split: {test: {per_class: 5}, folds: 2}
        models: {linear: {}}
        """
    )
    text = methods_text(Facts(run))
    assert "logistic regression" in text and "5 rows per class" in text and "stratified by class" in text
    assert "the target was standardised" not in text


STUDY = """
    filters: {small: a < 2.9}
    split: {test: {folds: 2}, folds: 2}
    models:
      baseline: {}
      ridge: {search: {grid: {alpha: [0.1, 1]}}}
      tree: {kind: decision_tree, params: {max_features: 2}}
    combiners:
      stack: {kind: stacking, of: [ridge, tree], vary: {meta: [linear, lasso]}}
      again: {kind: restarts, of: [tree], count: 2}
"""


def test_the_answer_is_the_selected_model_beside_the_baseline(project):
    run = project.run(STUDY)
    found = answer(Facts(run))
    stored = dict(project.sql("SELECT model, test FROM leaderboard WHERE metric = 'rmse'").rows())
    assert [card.score.test for card in found.cards] == [stored["selected"], stored["baseline"]]
    wins = project.sql("SELECT details->>'model', count(*) FROM models WHERE model = 'selected' GROUP BY 1")
    assert all(f"`{model}` in {count}" in found.sentences[2] for model, count in wins.rows())
    assert "lower than that of `baseline`" in found.sentences[3]

    shown = tables(Facts(run))
    assert len(shown["seeds"].result.rows) == 2
    assert not any("[seed=" in row[1] for row in shown["leaderboard"].result.rows)

    text = methods_text(Facts(run))
    assert f"left {(smooth_table()['a'] < 2.9).sum()} rows." in text
    assert "We tuned ridge by a grid search." in text and "2 variants of stack" in text
    assert rows_of(Facts(run), "searches")[0]["values"] == "0.1, 1"
    assert "ridge meta-model" not in fixed_settings(Facts(run))["stack"]


def test_a_partial_run_describes_only_what_it_trained(project):
    run = project.run(STUDY, only=["again"])
    text = methods_text(Facts(run))
    assert "a decision tree" in text and "ridge" not in text and "stack" not in text
    page = specc.report(run.run_id, project=project.folder)
    assert run.run_id in page.name and "This run is partial" in page.read_text(encoding="utf-8")


def test_the_checklist_claims_only_the_checks_that_were_made(project):
    first = statuses(project.run("split: {test: 0.25, folds: 2}\nmodels: {ridge: {}}"))
    assert {question for question, status in first.items() if status == "checked"} == {
        "Does the code follow the spec?",
        "Are training and test rows apart?",
        "Were the test rows used once?",
    }
    assert first["Is there a baseline to beat?"] == "warned"

    leaky = smooth_table().with_columns(copy=pl.col("y") * 2)
    run = project.run(
        "features: [a, b, c, kind, copy]\nsplit: {test: 0.25, folds: 2}\nmodels: {ridge: {}, baseline: {}}",
        leaky,
    )
    second = statuses(run)
    assert second["Is there a baseline to beat?"] == "filled"
    assert (
        second["Does a feature give the target away?"] == second["Were the test rows used once?"] == "warned"
    )
    assert "1 other spec was scored on all 15" in answer(Facts(run)).sentences[-1]
    assert "complian" not in str(checklist(Facts(run))).lower()


def test_a_stack_of_classifiers_is_said_to_end_in_a_logistic_regression(project):
    table = smooth_table().with_columns(y=smooth_table()["y"] > 9)
    spec = "models: {knn: , naive_bayes: }\ncombiners: {stack: {kind: stacking, of: [knn, naive_bayes]}}"
    text = fixed_settings(Facts(project.run(spec + "\nsplit: {test: 0.3, folds: 2}", table)))["stack"]
    assert "a logistic regression with ridge penalty on their class scores" in text


def test_the_methods_name_only_the_pairs_that_were_varied(project):
    spec = "split: {test: 0.3, folds: 2}\nmodels: {code: {kind: formula, formula: a * b}}\n"
    run = project.run(spec + "analyses: {effects: {features: [[a, b], [a, c]], points: 3}}")
    assert "On a grid, we also varied a with b." in methods_text(Facts(run))
