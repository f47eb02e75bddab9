import json
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest
from ruamel.yaml import YAML

from specc.spec.problems import SpecError

# A spec's first line, the text at which the error points, and a part of its message.
MISTAKES = [
    ("sead: 1", "sead", "Did you mean `seed`?"),
    ("seed: true", "seed", "must be a whole number, but is true"),
    ("seed: '3'", "seed", "but is the text `3`"),
    ("seed: -1", "seed", "greater than or equal to 0"),
    ("seed: !!python/name:os.getcwd", "!!", "no tags"),
    ("study: a/b", "study", "folder"),
    ("study: NUL.txt", "study", "reserved on Windows"),
    ("study: ..", "study", "a dot"),
    ("data: {url: 'https://example.org/d.csv'}", "url", "needs `sha256`"),
    ("data: {sheet: a}", "data", "exactly one of"),
    ('data: "C:\\new\\table.csv"', "data", "backslash"),
    ('data: "C:\\data.csv"', "data.csv", "backslash"),
    ("data: {path: d, encoding: utf9}", "encoding", "Unknown encoding"),
    ("data: {path: d, columns: {a: {form: b}}}", "form", "Did you mean `from`?"),
    ("filters: {f: {reason: r}}", "f: ", "`f` needs `keep`"),
    ("features: [a, b, a]", "a]", "listed twice"),
    ("data: {path: d, sheet: 1.10}", "sheet", "in quotes"),
    ("features: x", "features", "`columns` in `features` must be a list"),
    ("features: []", "features", "cannot be empty"),
    ("target: {column: y, task: regresion}", "task", "Did you mean `regression`?"),
    ("normalizations: {target: [log, minmax]}", "minmax", "Did you mean `min_max`?"),
    ("normalizations: standrd", "normalizations", "Did you mean `standard`?"),
    ("split: {test: 20}", "test", "between 0 and 1"),
    ("split: {test: {fold: 3}}", "test", "Did you mean `folds`?"),
    ("split: {test: {folds: 1}}", "folds", "greater than or equal to 2"),
    ("metrics: [mae, rsme]", "rsme", "Did you mean `rmse`?"),
    ("metrics: [ratio_mean, rmse]", "metrics", "no better direction"),
    ("slices: {age: [7, 3]}", "age", "above the one before"),
    ("slices: {age: [1, .nan]}", ".nan", "finite"),
    ("models: {}", "models", "cannot be empty"),
    ("models: {xgbost: {}}", "xgbost", "Did you mean `xgboost`?"),
    ("models: {m: {kind: stacking}}", "kind", "under `combiners`"),
    ("models: {selected: {kind: ridge}}", "selected", "Pick another"),
    ("models: {'a[1]': {kind: ridge}}", "'a", "bracket"),
    ("models: {ridge: {params: {tol: 1, tol: 2}}}", "tol: 2", "given twice"),
    ("models: {ridge: {params: {<<: {a: 1}, tol: 1, tol: 2}}}", "tol: 2", "given twice"),
    ("models: {baseline: {params: {a: 1}}}", "params", "no effect on the kind `baseline`"),
    ("models: {ridge: {constants: {a: 1}}}", "constants", "no effect"),
    ("models: {formula: {}}", "formula", "needs `formula`"),
    ("models: {ridge: {untuned: true}}", "untuned", "without `search`"),
    ("models: {a.Mine: {search: default}}", "search", "no default search"),
    ("models: {ridge: {search: defualt}}", "search", "Did you mean `default`?"),
    ("models: {ridge: {search: {grid: {a: [1]}, draws: 3}}}", "draws", "no effect"),
    ("models: {ridge: {search: {grid: {a: {log: [1, 2]}}}}}", "a: ", "use `random`"),
    ("models: {ridge: {search: {grid: {a: 1}}}}", "a: ", "values to try"),
    ("models: {ridge: {search: {random: {a: {log: [-3, 2]}}}}}", "log", "above 0"),
    ("models: {ridge: {search: {random: {a: {range: [5, 2]}}}}}", "range", "lower end first"),
    ("models: {ridge: {search: {random: {a: {range: [1, 2.5]}}}}}", "2.5", "whole number"),
    ("models: {ridge: {search: {random: {a: {uniform: [1]}}}}}", "uniform", "at least 2"),
    ("models: {ridge: {search: default, vary: {alpha: [1, 2]}}}", "alpha", "varied and searched"),
    ("models: {ridge: {params: {tol: 1}, vary: {tol: [2, 3]}}}", "tol: [", "set and varied"),
    ("models: {ridge: {vary: {tol: [none, null]}}}", "null", "listed twice"),
    ("models: {m: {vary: {kind: [ridge, laso]}}}", "laso", "Did you mean `lasso`?"),
    ("models: {baseline: {vary: {a: [1, 2]}}}", "vary", "no effect"),
    ("combiners: {stacking: {of: [svm], vary: {meta: [linear, rige]}}}", "rige", "Did you mean `ridge`?"),
    ("combiners: {stacking: {of: [svm], vary: {metta: [linear]}}}", "metta", "Did you mean `meta`?"),
    ("combiners: {average: {of: [svm], meta: ridge}}", "meta", "no effect"),
    ("combiners: {average: {}}", "average", "needs `of`"),
    ("combiners: {average: {of: [svm, rigde]}}", "rigde", "Did you mean `ridge`?"),
    ("combiners: {average: {of: [svm, svm]}}", "svm]", "twice"),
    ("combiners: {average: {of: [stacking]}, stacking: {of: [average]}}", "of", "made of itself"),
    ("combiners: {svm: {kind: average, of: [ridge]}}", "svm", "already the name"),
]


@pytest.mark.parametrize(("text", "place", "message"), MISTAKES, ids=[text for text, *_ in MISTAKES])
def test_one_mistake_gives_one_located_error(mistakes, text, place, message):
    (problem,) = mistakes(text)
    assert message in problem.message
    assert problem.line == 1
    assert text[problem.column - 1 :].startswith(place)


def test_all_mistakes_come_at_once(mistakes):
    problems = mistakes("""
        seed: 1
        seed: 2
        metrics: [rsme]
        models:
          xgbost:
            parms: {}
          ridge: {untuned: true}
        combiners:
          average: {of: [xgbost, lasso]}
    """)
    assert [problem.line for problem in problems] == [2, 3, 5, 6, 7, 9]


@pytest.mark.parametrize("line", ['f: "fc" > 3', 'f: "a b" IS NULL', 'f: {keep: "fc" < 3}', 'f: "a" = "b"'])
def test_a_filter_that_starts_with_a_quoted_name_gets_a_hint(mistakes, line):
    (problem,) = mistakes(f"filters:\n  {line}")
    assert problem.line == 2
    assert "in single quotes" in problem.message


def test_toml_syntax_errors_are_located(mistakes):
    (problem,) = mistakes("seed = 1\nseed = 2", "study.toml")
    assert problem.line == 2


def test_aliases_cannot_expand_without_bound(mistakes):
    lines = ["a0: &a0 [x]"] + [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12)]
    assert "aliases expanded" in mistakes("\n".join(lines))[0].message


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("a: &a [*a]", "study.yaml"),
        ("a: &a {<<: *a}", "study.yaml"),
        ("a: " + "[" * 600 + "]" * 600, "study.yaml"),
        ("a = " + "[" * 2000 + "]" * 2000, "study.toml"),
    ],
    ids=["alias", "merge", "yaml", "toml"],
)
def test_nesting_is_bounded(mistakes, text, name):
    assert "nested" in mistakes(text, name)[0].message


def test_no_misplaced_value_gives_a_traceback(loaded):
    text = (Path(__file__).parents[2] / "specs" / "concrete_strength.yaml").read_text(encoding="utf-8")
    sound = json.dumps(YAML(typ="safe").load(text))
    odd = [None, True, 0, 1.5, "", "none", [], {}, [[1]], [None], {"a": {}}, {"kind": [1]}, {"params": [1]}]
    random = Random(0)
    refused = 0
    for _ in range(150):
        node = spec = json.loads(sound)
        while True:
            key = random.choice([*node, "vary"] if isinstance(node, dict) else range(len(node)))
            if (
                key == "vary"
                or not node[key]
                or not isinstance(node[key], dict | list)
                or random.random() < 0.3
            ):
                break
            node = node[key]
        node[key] = random.choice(odd)
        refused += 1
        with suppress(SpecError):
            loaded("\n".join(f"{key}: {json.dumps(value)}" for key, value in spec.items()))
            refused -= 1
    assert refused > 100
