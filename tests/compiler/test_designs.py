import json

import polars as pl
import pytest

import specc
from specc.api.build import generated
from specc.compiler import classes
from specc.compiler.resolved import from_json, to_json
from specc.spec.loader import load
from specc.study import Between, Design, Source, Total, Values, Whole
from tests.projects import smooth_table

STUDY = """\
derive: {cost: 2 * a + c, ratio: a / b}
features: [a, ratio, kind]
models: {linear: {}}
split: {test: 0.3, folds: 2}
"""
SOUND = {"vary": "[a, b]", "fixed": "{kind: round}", "goals": "{y: maximize}"}
CLASSES = STUDY.replace("ratio, kind]", "ratio]") + "target: kind\n"
OF_CLASSES = {"fixed": None, "goals": "{kind_score_round: maximize}"}
OF_FILE = {"vary": None, "candidates": "offers.csv"}


def asking(study=STUDY, **keys):
    lines = (f"    {key}: {value}\n" for key, value in (SOUND | keys).items() if value)
    return f"{study}designs:\n  best:\n{''.join(lines)}"


def stated(project, spec):
    folder = specc.compile(spec, project=project.folder)
    with generated(load(spec), folder) as program:
        return program.study.designs


def refusal(project, key, text, table=None):
    """What is said of the line that has `key`."""
    line = 1 + next(at for at, one in enumerate(text.splitlines()) if one.strip().startswith(f"{key}:"))
    with pytest.raises(specc.UserError) as caught:
        specc.check(project.spec(text, table))
    assert f"study.yaml:{line}:" in str(caught.value)
    return str(caught.value).partition(f"study.yaml:{line}:")[2].splitlines()[0]


@pytest.mark.parametrize(
    ("key", "keys", "said"),
    [
        ("vary", {"vary": "[a, b, costs]"}, "Unknown column `costs`"),
        ("fixed", {"fixed": "{knd: round}"}, "Did you mean `kind`"),
        ("vary", {"vary": "[a, ratio]"}, "derived from `a` and `b`"),
        ("fixed", {"fixed": "{kind: round, y: 3}"}, "`y` is predicted"),
        ("fixed", {"fixed": "{kind: round, a: 2}"}, "both varied and fixed"),
        ("vary", {"vary": "[a]"}, "`b` is neither varied nor fixed, but the model `linear`"),
        ("where", {"where": "{cheap: cost < 5}"}, "`c` is neither"),
        ("goals", {"goals": "{cost: minimize}"}, "`c` is neither"),
        ("total", {"total": "{of: [a, c], is: 4}"}, "`c` is neither"),
        ("vary", {"vary": "[a, b, c]"}, "varying it has no effect"),
        ("vary", {"vary": "[a, b, a]"}, "listed twice"),
        ("vary", {"vary": "{a: [2, 2], b: none}"}, "empty"),
        ("vary", {"vary": "{a: [3, 1], b: none}"}, "`[1, 3]`"),
        ("vary", {"vary": "{a: {range: [3, 1]}, b: none}"}, "lower end first"),
        ("vary", {"vary": "{a: [1, 2, 3], b: none}"}, "{values:"),
        ("vary", {"vary": "{a: {values: []}, b: none}"}, "cannot be empty"),
        ("vary", {"vary": "{a: {values: [1, two]}, b: none}"}, "holds numbers"),
        ("vary", {"vary": "{a: none, b: none, kind: [0, 1]}", "fixed": None}, "{values: [round, square]}"),
        ("fixed", {"fixed": "{kind: rund}"}, "Did you mean `round`"),
        ("total", {"vary": "{a: [1, 2], b: [1, 3]}", "total": "{of: [a, b], is: 6}"}, "between 2 and 5"),
        (
            "total",
            {"vary": "{a: {range: [1, 3]}, b: {values: [1, 2.25]}}", "total": "{of: [a, b], is: 3.5}"},
            "No choice",
        ),
        ("total", {"total": "{of: [a, kind], is: 3}"}, "no quantity"),
        ("candidates", {"candidates": "table.csv"}, "in place of `vary`"),
        ("best", {"goals": None}, "needs `goals`"),
        ("best", {"vary": None}, "needs inputs"),
        ("goals", {"goals": "{y: max}"}, "Did you mean `maximize`"),
        ("goals", {"goals": "{y_lowr: maximize}"}, "Did you mean `y_lower`"),
        ("goals", {"goals": "{y_score_high: maximize}"}, "has no classes"),
        ("goals", {"goals": "{kind: maximize}"}, "needs a quantity"),
        (
            "goals",
            {"vary": "[a]", "fixed": "{kind: round, b: 2}", "goals": "{b: minimize}"},
            "the same in every",
        ),
        ("where", {"where": "{high: y + 1}"}, "true or false"),
        ("where", {"where": "{high: y > avg(y)}"}, "aggregate"),
        ("where", {"where": "{high: y_predicted > 1}"}, "Write `y`"),
        ("where", {"where": "{own: kind <> 'sqare'}"}, "Did you mean `square`"),
        ("model", {"model": "linaer"}, "Did you mean `linear`"),
        ("model", {"model": "{z: linear}"}, "no target"),
        ("goals", {"study": STUDY.replace("cost: 2 * a + c", "z: ln(y)") + "target: z\n"}, "only `z`"),
        ("where", {"where": "y > 9"}, "Give each a name"),
        ("suggest", {"suggest": "0"}, "1"),
        ("goals", {"study": CLASSES, "fixed": None, "goals": "{kind: maximize}"}, "`kind_score_round`"),
        ("where", {"study": CLASSES, **OF_CLASSES, "where": "{safe: kind_lower > 1}"}, "no interval"),
        (
            "where",
            {"study": CLASSES, **OF_CLASSES, "where": "{own: \"kind IN ('rond')\"}"},
            "Did you mean `round`",
        ),
        ("derive", {"study": STUDY.replace("cost:", "y_lower:")}, "Rename it"),
        ("goals", {"study": STUDY + "level: 0.999\n", "goals": "{y_lower: maximize}"}, "needs more groups"),
        (
            "goals",
            {"study": STUDY.replace("{}", "{validate: false}"), "goals": "{y_upper: 9}"},
            "not validated",
        ),
    ],
)
def test_a_mistake_has_its_line_and_its_cause(project, key, keys, said):
    assert said in refusal(project, key, asking(**keys))


@pytest.mark.parametrize(
    ("key", "content", "keys", "said"),
    [
        ("candidates", None, {}, "offers.csv: no such file"),
        ("candidates", "a,bb\n1,2\n", {}, "offers.csv has no column `b`"),
        ("candidates", "a,b\n1,2\n2,oops\n3,1\n", {}, "oops"),
        ("goals", "a,b,price\n1,2,3\n", {"goals": "{prize: minimize}"}, "`price`"),
        ("goals", "a,b,plant\n1,2,north\n", {"goals": "{plant: minimize}"}, "needs a quantity"),
        ("where", "a,b,price\n1,2,3\n", {"where": "{cheap: price + y}"}, "true or false"),
    ],
)
def test_a_file_of_candidates_is_read_before_any_fit(project, key, content, keys, said):
    if content:
        project.write("offers.csv", content)
    assert said in refusal(project, key, asking(**OF_FILE, **keys))


def test_candidates_may_bring_columns_of_their_own_or_be_a_frame(project):
    offers = pl.DataFrame({"a": [1.5, 2], "b": [2.0, 2.5], "price": [3, 4], "plant": ["n", "s"]})
    project.write("offers.csv", offers)
    spec = project.spec(
        asking(**OF_FILE, where="{cheap: price < y AND plant = 'n'}", goals="{price: minimize}")
    )
    assert specc.check(spec) == []
    assert stated(project, spec)["best"].candidates == Source(path="offers.csv")
    design = {"candidates": offers, "goals": {"price": "minimize"}}
    given = {"target": "y", "features": ["a", "b"], "models": {"linear": {}}, "designs": {"best": design}}
    assert specc.check(given, smooth_table()) == []


def test_generated_code_states_what_the_spec_asks(project):
    table = smooth_table().with_columns(code=pl.Series(["007", "x1"] * 30))
    text = asking(
        STUDY.replace("kind]", "kind, code]") + "seed: 3\n",
        vary="{a: [1, 2.5], b: {range: [1, 3]}, c: none, kind: {values: [ROUND, square]}}",
        fixed="{code: 007}",
        total="[{of: [a, b], is: 4}]",
        where="{'a \"name\"': cost < y_upper}",
        goals="{y: 9.5, cost: minimize}",
        suggest=3,
        model="linear",
        extrapolate="true",
    )
    assert stated(project, project.spec(text, table)) == {
        "best": Design(
            vary={"a": Between(1, 2.5), "b": Whole(1, 3), "c": None, "kind": Values(["round", "square"])},
            fixed={"code": "007"},
            totals=[Total(["a", "b"], 4)],
            where={'a "name"': "cost < y_upper"},
            goals={"y": 9.5, "cost": "minimize"},
            suggest=3,
            model={"y": "linear"},
            extrapolate=True,
            seed=3,
        )
    }
    content = (project.folder / "generated/study/resolved.json").read_bytes()
    assert json.loads(to_json(from_json(content))) == json.loads(content)


def test_toml_and_extends_state_the_same(project):
    project.write("table.csv", smooth_table())
    base = STUDY + "data: ../table.csv\ntarget: y\n"
    project.write("base/base.yaml", asking(base, **OF_FILE, where="{high: y > 9}"))
    text = """
        extends = "base/base.yaml"
        [designs.best]
        where = {high = false}
        [designs.other]
        vary = {a = [1, 2], b = "none"}
        fixed = {kind = "round"}
        goals = {y = "minimize"}
    """
    fixed = {"kind": "round"}
    assert stated(project, project.write("more.toml", text)) == {
        "best": Design(candidates=Source(path="base/offers.csv"), fixed=fixed, goals={"y": "maximize"}),
        "other": Design(vary={"a": Between(1, 2), "b": None}, fixed=fixed, goals={"y": "minimize"}),
    }


def test_a_named_model_decides_which_inputs_are_needed(project):
    study = STUDY.replace("{linear: {}}", "{linear: {}, knn: {features: [a], vary: {n_neighbors: [2, 3]}}}")
    text = asking(study, vary="[a]", fixed=None, model="'knn[n_neighbors=3]'")
    assert stated(project, project.spec(text))["best"].model == {"y": "knn[n_neighbors=3]"}
    assert "`b` and `kind` are neither" in refusal(project, "vary", asking(study, vary="[a]", fixed=None))


def test_designs_change_nothing_else_in_the_generated_code(project):
    # Designs that were cast are pasted into the table, with their predictions.
    table = smooth_table().with_columns(price=pl.col("c") * 2, y_lower=1.0, in_domain=True)

    def code(text):
        folder = specc.compile(project.spec(text, table), project=project.folder)
        files = [*folder.glob("*.py"), folder / "ingest.sql"]
        kept = (file for file in files if file.name != "designs.py")
        return {
            one.name: [line for line in one.read_text().splitlines() if "designs" not in line] for one in kept
        }

    assert code(asking(vary="[a, b, price]", goals="{price: minimize, y_lower: maximize}")) == code(STUDY)
    assert not (project.folder / "generated/study/designs.py").exists()


def test_the_missing_extra_is_named(project, monkeypatch):
    monkeypatch.setattr(classes, "find_spec", lambda name: name != "pymoo")
    assert 'pip install "specc[designs]"' in refusal(project, "designs", asking())


def test_the_plan_counts_the_fits_of_designs_and_no_other_question_adds_one(project):
    study = STUDY.replace("{linear: {}}", "{ridge: {}, knn: {}}")
    few = "{a: {values: [1.5, 2]}, b: {values: [1.5, 2]}}"

    def planned(text):
        return specc.plan(project.spec(text), project=project.folder).studies[0].models["(designs)"]

    plain = project.run(study)
    named, best = asking(study, vary=few, model="knn"), asking(study, vary=few)
    # A model is fitted on all rows, and on each of their two folds.
    assert (planned(named).least, planned(named).most) == (3, 3)
    assert (planned(best).least, planned(best).most) == (0, 3)
    run = project.run(named)
    assert run.fits - run.fits_cached == 3
    assert "pymoo" in run.environment and "pymoo" not in plain.environment
    other = asking(study, vary=few, model="knn", goals="{y_lower: minimize}")
    assert planned(other).most == 0
    again = project.run(other)
    assert again.trained and again.fits == again.fits_cached
