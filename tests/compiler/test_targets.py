"""What goes to which target, and where the mistakes of several targets and yes/no decisions are reported."""

import polars as pl
import pytest

import specc
from specc.compiler.resolved import from_json, to_json
from specc.compiler.resolver import TableSummary, stored_study
from specc.manifest import RESOLVED
from specc.program.folder import program_in
from specc.spec.problems import SpecError
from specc.tasks import REGRESSION
from tests.projects import smooth_table

TABLE = smooth_table().with_columns(
    z=pl.when(pl.col("c") > 1.5).then(pl.col("b") - 2),
    mode=pl.when(pl.col("a") > 2).then(pl.lit("shear")).otherwise(pl.lit("flexure")),
)
MIXED = "target: [y, {column: mode, positive: shear}]\n"
YES_NO = "target: {column: mode, positive: shear}\n"
GRADES = "derive: {grade: \"CASE WHEN a < 1.5 THEN 'low' WHEN a < 2.5 THEN 'mid' ELSE 'top' END\"}\n"
LINEAR = "\nmodels: {linear: {}}"
RULE = "models:\n  code:\n    kind: formula\n    formula: "
MISTAKES = [
    ("target:\n  column: mode\n  positive: sheer" + LINEAR, 3, "Did you mean `shear`?"),
    (GRADES + "target:\n  - y\n  - {column: grade, positive: top}" + LINEAR, 4, "has 3"),
    ("target: mode\nmodels:\n  linear: {threshold: 0.3}", 3, "{column: mode, positive: shear}"),
    ("target: [y, z]\nmodels:\n  linear: {threshold: 0.3}", 3, "no effect on regression"),
    (YES_NO + "models:\n  linear: {validate: false, threshold: {best: f1}}", 3, "by validation"),
    (YES_NO + "models: {knn: {vary: {threshold: [0.2, 0.4]}}}\ncombiners: {average: {of: [knn]}}", 3, "only"),
    ("target: mode\n" + RULE + "a > 2", 5, "needs a `positive`"),
    (YES_NO + RULE + "CASE WHEN a > 2 THEN 'sheer' ELSE 'flexure' END", 5, "Did you mean `shear`?"),
    (YES_NO + RULE + "a / 2", 5, "Compare it"),
    (YES_NO + RULE + "a > k\n    constants: {k: 2}", 6, "least squares"),
    (YES_NO + RULE + "a > 2\ncombiners: {per_class: {of: [code]}}", 6, "is a formula"),
    ("target: [y, mode]\nmetrics: [rmse, brier]" + LINEAR, 2, "{column: mode, positive: shear}"),
    ("target: [y, z]\nmetrics: [rmse, auc]" + LINEAR, 2, "no metric for regression"),
    ("target:\n  - y\n  - {column: z, metrics: [auc]}" + LINEAR, 3, "no metric for regression"),
    (MIXED + "metrics: [auc, ratio_mean]" + LINEAR, 2, "no better direction"),
    ("target: {column: y, metrics: [mae]}\nmetrics: [r2]" + LINEAR, 2, "no effect"),
    ("target:\n  - y\n  - {column: z, normalizations: {target: log}}" + LINEAR, 3, "`z` has"),
    ("target: [y, z]\nnormalizations: {target: log}" + LINEAR, 2, "`z` has"),
    ("target:\n  - y\n  - {column: mode, normalizations: {target: log}}" + LINEAR, 3, "not normalized"),
    (
        "target: [mode, {column: y, normalizations: none}]\nnormalizations: {target: log}" + LINEAR,
        2,
        "no effect",
    ),
    ("target:\n  - y\n  - zz" + LINEAR, 3, "Unknown column `zz`"),
    ("target: [y, z]\nfeatures: [a, z]" + LINEAR, 2, "`targets`"),
    ("target: [y, z]\nmodels:\n  ridge:\n    params: {alpah: 1}", 4, "`alpha`"),
    ("target: [y, z]\nmodels:\n  linear: {}\n  naive_bayes: {}", 4, "does not serve regression"),
    ("target: [y, z]\nderive: {d: a - 2.5}\nnormalizations: {columns: {d: log}}" + LINEAR, 3, "above 0"),
    (MIXED + "models:\n  lasso: {params: {selection: random}}", 3, "For the target `mode`"),
    (MIXED + "models:\n  linear: {}\n  pls: {targets: [y, mode]}", 4, "does not serve classification"),
    (MIXED + "models: {pls: {}}", 1, "No model serves `mode`"),
    (
        MIXED + "models: {pls: {}, naive_bayes: {}}\ncombiners: {average: {of: [pls, naive_bayes]}}",
        3,
        "common",
    ),
    (MIXED + "models: {pls: {}, knn: {}}\ncombiners: {average: {of: [pls], targets: mode}}", 3, "`pls` does"),
    ("target: [y, z]\nanalyses: {calibration: {}}" + LINEAR, 2, "serves classification"),
    (
        MIXED + "models: {pls: {}, knn: {}}\nanalyses: {calibration: {models: [knn, pls]}}",
        3,
        "`pls` serves no",
    ),
    ("target: [y, z]\nsplit: {test: {per_class: 3}}" + LINEAR, 2, "needs classes"),
    ("target: [y, z]\nsplit: {test: {share: 0.2, repeats: 900000}}" + LINEAR, 2, "over the limit"),
]


def compiled(project, text, table=TABLE, name="study.yaml"):
    return specc.compile(project.spec(text, table, name), project=project.folder)


def resolved(project, text, table=TABLE):
    return [study.target for study in from_json((compiled(project, text, table) / RESOLVED).read_bytes())]


@pytest.mark.parametrize(("text", "line", "hint"), MISTAKES)
def test_a_mistake_is_said_once_at_its_line(project, text, line, hint):
    with pytest.raises(SpecError) as caught:
        compiled(project, text)
    [problem] = caught.value.problems
    assert problem.line == line
    assert hint in problem.message


@pytest.mark.parametrize(
    ("targets", "firsts"),
    [
        ("[y, mode, grade]", ["rmse", "balanced_accuracy", "accuracy"]),
        ("[{column: mode, positive: shear}, grade]", ["auc", "accuracy"]),
    ],
)
def test_only_the_target_that_a_test_counts_by_class_is_balanced_by_default(project, targets, firsts):
    text = f"{GRADES}target: {targets}\nfeatures: [b, c]\nsplit: {{test: {{per_class: 3}}}}{LINEAR}"
    assert [target.metrics[0] for target in resolved(project, text)] == firsts


def test_each_target_gets_what_can_serve_it(project):
    text = """
        target:
          - y
          - {column: z, metrics: [mae], normalizations: {target: robust}}
          - {column: mode, positive: shear}
        derive: {twice: 2 * z}
        normalizations: {target: log}
        models:
          linear: {threshold: 0.3}
          pls: {}
          knn: {vary: {threshold: [none, {best: f1}]}}
          helped: {kind: ridge, targets: z, features: [a, y]}
        combiners:
          average: {of: [linear, pls]}
          per_class: {of: [linear]}
        metrics: [r2, brier, rmse]
        analyses: {linearity: {}, importance: {models: [pls, helped]}}
    """
    y, z, mode = resolved(project, text)
    assert list(y.variants) == ["linear", "pls", "knn[threshold=none]", "average"]
    assert list(z.variants) == ["linear", "pls", "knn[threshold=none]", "helped", "average"]
    assert list(mode.variants) == ["linear", "knn[threshold=none]", "knn[threshold=best:f1]", "per_class"]
    assert [one.variants["linear"].entry.threshold for one in (y, z, mode)] == [None, None, 0.3]
    assert [one.metrics for one in (y, z, mode)] == [["r2", "rmse"], ["mae"], ["brier"]]
    assert (y.inputs.normalize_target, z.inputs.normalize_target) == (["log"], ["robust"])
    assert y.inputs.features == z.inputs.features == mode.inputs.features == ["a", "b", "c", "kind"]
    assert (y.analyses, mode.analyses) == ({"linearity": {}, "importance": {"models": ["pls"]}}, {})
    assert [(one.strata, one.test_strata) for one in (y, mode)] == [(None, "mode"), ("mode", "mode")]


def test_a_target_is_checked_on_its_own_rows(project):
    text = "target: [y, {column: z, normalizations: {columns: {d: log}}}]\nderive: {d: c - 1.5}"
    assert resolved(project, text + LINEAR)[1].inputs.normalize_columns == {"d": ["log"]}


def test_a_key_may_serve_one_target_only(project):
    text = """
        target: [y, z]
        features: {columns: [a], categorical: [kind]}
        models: {linear: {}, ridge: {targets: z, features: [a, kind]}}
    """
    assert resolved(project, text)[1].variants["ridge"].inputs.categorical == ["kind"]


@pytest.mark.parametrize(
    ("cells", "written", "label"),
    [
        ([0, 1], "1", "1"),
        (["0.0", "1.0"], "1", "1.0"),
        ([False, True], "True", "true"),
        (["FALSE", "TRUE"], "true", "TRUE"),
    ],
)
def test_a_number_or_a_truth_value_names_its_class(project, cells, written, label):
    table = TABLE.with_columns(failed=pl.Series(cells * 30))
    [target] = resolved(project, f"target: {{column: failed, positive: {written}}}\n{RULE}a > 2", table)
    assert target.positive == target.task.positive == label == target.classes[1]


def test_a_run_keeps_each_targets_study(project):
    folder = compiled(
        project, MIXED + "external: {lab: other.csv}\nmodels: {linear: {threshold: {best: f1}}}"
    )
    content = (folder / RESOLVED).read_bytes()
    assert to_json(from_json(content)) == content
    study = stored_study(folder, TableSummary(REGRESSION), "mode")
    assert (study.other_targets, study.external["lab"].path) == (["y"], "other.csv")
    assert study.target.models[0].entry.threshold.best == "f1"


def test_names_that_are_spelled_alike_get_modules_of_their_own(project):
    text = """
        derive: {Y: a * b, y_2: b * c, "\\u03c1": a * c}
        target: [Y, y_2, "\\u03c1", "y 2"]
        features: [a]
        models: {ridge: {}, 2 ridge: {kind: ridge}}
    """
    with program_in(compiled(project, text, TABLE.rename({"y": "y 2"}))) as program:
        assert list(program.models) == [target.column for target in program.study.targets]
        assert len({id(model) for models in program.models.values() for model in models.values()}) == 8


def test_a_threshold_goes_around_every_kind_of_model(project):
    text = """
        target: {column: mode, positive: shear}
        features: [a, b]
        split: {test: 0.3, folds: 2}
        models:
          knn: {search: {grid: {n_neighbors: [3, 5]}}, untuned: true, threshold: 0.25}
          linear: {validate: false, threshold: 0.75}
          decision_tree: {threshold: 0.125}
        combiners:
          stacking: {of: [knn, decision_tree], threshold: 0.5}
          restarts: {of: [decision_tree], count: 2}
    """
    project.run(text, TABLE)
    stored = project.sql(
        "SELECT model, (details::JSON->>'threshold')::DOUBLE FROM models WHERE role != 'seed'"
    )
    expected = {"knn": 0.25, "knn[untuned]": 0.25, "linear": 0.75, "decision_tree": 0.125, "stacking": 0.5}
    assert (expected | {"restarts": None}).items() <= dict(stored.rows()).items()


def test_a_cascade_says_which_target_it_draws_on(project):
    project.write("up.csv", TABLE.head(50))
    project.write("up.yaml", "data: up.csv\ntarget: [z, mode]\nfeatures: [a]\nmodels: {linear: {}, pls: {}}")
    text = "derive:\n  guess: {study: up.yaml, model: %s}\nfeatures: [b, guess]" + LINEAR
    for keys, hint in [
        ("linear", "`target: z`"),
        ("linear, target: mod", "`mode`?"),
        ("pls, target: mode", "for `mode`"),
    ]:
        with pytest.raises(SpecError, match=r"study\.yaml:2:") as caught:
            compiled(project, text % keys, smooth_table(seed=1))
        assert hint in str(caught.value)
    specc.check(project.spec(text % "linear, target: mode", smooth_table(seed=1)))
