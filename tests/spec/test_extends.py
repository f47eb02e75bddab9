import pytest

from specc.errors import UserError
from specc.project.currency import current_run
from specc.spec.loading import load
from tests.projects import smooth_table

MODULE = "from sklearn.linear_model import Ridge\nclass Mine(Ridge):\n    pass\n"


def test_a_chain_means_the_same_as_one_file(project):
    project.write(
        "a/root.toml", 'study = "r"\ndata = "t.csv"\ntarget = 2019\nmetrics = ["r2"]\n[models.ridge]'
    )
    project.write("a/b/mid.yaml", "extends: ../root.toml\nmetrics: [mae]\nmodels: {linear: {}}")
    child = project.write("s.yaml", "extends: a/b/mid.yaml\nmodels: {ridge: {params: {alpha: 2}}}")
    flat = "study: s\ndata: a/t.csv\ntarget: '2019'\nmetrics: [mae]\n"
    flat += "models: {ridge: {params: {alpha: 2}}, linear: {}}"
    assert load(child).spec_hash == load(project.write("flat.yaml", flat)).spec_hash


@pytest.mark.parametrize(
    ("parent", "message"),
    [
        ("data: t.csv\ntarget: y\nsede: 1", r"base\.yaml:3:1: Unknown key `sede`"),
        ("extends: s.yaml", r"base\.yaml:1:1: .*s\.yaml -> base\.yaml -> s\.yaml"),
        ("extends: gone.yaml", r"base\.yaml:1:1: .*cannot read"),
        pytest.param("#" * 1_000_001, "at most 1,000,000 bytes", id="huge"),
    ],
)
def test_a_mistake_is_placed_in_the_file_that_has_it(project, parent, message):
    project.write("base.yaml", parent)
    with pytest.raises(UserError, match=message):
        load(project.write("s.yaml", "extends: base.yaml\nmodels: {linear: {}}"))


def test_a_run_stores_and_watches_every_file(project):
    rows = smooth_table().with_row_index("n")
    project.write("p/1.csv", rows[:30].drop("b"))
    project.write("p/2.csv", rows[30:].drop("b"))
    project.write("p/more.txt", rows.select("n", "b"))
    project.write("p/mine.py", MODULE)
    parent = "data: {path: '*.csv', id: n, join: [{path: more.txt, using: n}]}\ntarget: y\nfeatures: [a, b]\n"
    parent += "split: {test: 0.3, folds: 2}\nmodels: {m: {kind: mine.Mine}}\n"
    project.write("p/base.yaml", parent)
    spec = project.write("s.yaml", "extends: p/base.yaml")
    assert project.cli("run", spec, "--workers", 1).exit_code == 0
    run = current_run(load(spec), project.folder, False)
    assert list(run.inputs) == ["p/1.csv", "p/2.csv", "p/more.txt"]
    assert (run.folder / "spec/extends/1/base.yaml").read_text(encoding="utf-8") == parent
    for name, text in [
        ("p/3.csv", "n"),
        ("p/2.csv", None),
        ("p/base.yaml", parent + "seed: 1"),
        ("p/mine.py", ""),
    ]:
        file = project.folder / name
        before = file.read_bytes() if file.exists() else None
        file.unlink() if text is None else project.write(name, text)
        assert current_run(load(spec), project.folder, False) is None
        file.unlink() if before is None else file.write_bytes(before)
        assert current_run(load(spec), project.folder, False)
