"""The key `labels`: its checks, its mathematics, and every place that shows a name."""

import re
import shutil
import subprocess
from html import unescape

import polars as pl
import pytest
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

import specc
from specc.errors import UserError
from specc.labels import CLOSE, OPEN, marked, plain
from specc.notation import COMMANDS, notation
from specc.reporting import report
from specc.reporting.figures import style
from specc.reporting.labels import in_page
from specc.warehouse.caveats import reuse_of
from specc.warehouse.formats import PlainTable, as_latex, as_markdown
from specc.warehouse.runs import stored_runs
from tests.calculator_page import opened, pasted
from tests.projects import Project, smooth_table

# Every name starts with `zz`, so that one search finds any that is still shown.
TABLE = smooth_table(60).rename({name: f"zz{name}" for name in ("a", "b", "c", "kind", "y")})
TABLE = TABLE.with_columns(
    zzgrade=pl.when(pl.col("zzb") > 2).then(pl.lit("zzhigh")).otherwise(pl.lit("zzlow"))
)
STUDY = r"""
data: {path: table.csv, columns: {zzy: {from: zzy, unit: kN}, zza: {from: zza, unit: mm}}}
derive: {zzcost: 3 * zza + zzb}
target: [zzy, {column: zzgrade, positive: zzhigh}]
features: [zza, zzb, zzc, zzkind]
split: {test: 0.3, folds: 2}
slices: {zzkind: each}
labels:
  zzy: $V$ (kN)
  zza: $f'_c$
  zzb: $\rho_l/d$ (%)
  zzc: <b>50%_&
  zzkind: 단면
  zzcost: Cost (\$)
  zzgrade: Grade
  zzhigh: $\geq 2$
  zzlow: Low
  zzknn: $k$-NN
  zzcode: Code
  zzline: Line
  zzrule: Rule
models:
  zzknn: {kind: knn, untuned: true, search: {grid: {n_neighbors: [2, 4]}}}
  zzline: {kind: linear, targets: [zzy], vary: {fit_intercept: [true, false]}}
  zzcode: {kind: formula, targets: [zzy], formula: 5 + zza ^ 2 / zzb + zzc / 10}
  zzrule: {kind: formula, targets: [zzgrade], formula: zzb > 2.1}
analyses:
  correlation: {}
  importance: {models: [zzknn], repeats: 1}
  effects: {models: [zzknn], features: [zza, [zza, zzb]]}
  shap: {models: [zzknn], rows: 5}
  safety: {models: [zzcode]}
designs:
  cheap:
    vary: {zza: {values: [1.5, 2.5]}, zzb: {values: [1.5, 2.5]}}
    fixed: {zzc: 2, zzkind: round}
    where: {high: zzgrade_score_zzhigh >= 0}
    goals: {zzcost: minimize, zzy_lower: maximize}
    extrapolate: true
"""
SMALL = "features: [a, b]\nsplit: {test: 0.3, folds: 2}\nmodels: {knn: {}, linear: {}}\n"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """With the texts of each figure. Drawing is slow, so only one figure is written to files."""
    project = Project(tmp_path_factory.mktemp("labels"))
    project.run(STUDY, TABLE)
    project.texts = {}

    def saved(exhibit, format, *_, **__):
        if exhibit.name not in project.texts:
            project.texts[exhibit.name] = [one.get_text() for one in exhibit.draw().findobj(Text)]
        return b'<svg width="1pt" height="1pt" viewBox="0 0 1 1"/>'

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report.Exhibit, "saved", saved)
        specc.report(
            "study", project.folder / "page.html", figures=project.folder / "out", project=project.folder
        )
    return project


def read(study, pattern):
    (path,) = study.folder.glob(pattern)
    return path.read_text(encoding="utf-8")


def test_no_figure_shows_a_plain_name(study):
    assert {
        name: found for name, own in study.texts.items() if (found := re.findall(rf"zz\w*|{OPEN}", str(own)))
    } == {}
    every = {text for own in study.texts.values() for text in own}
    assert {r"$f_{c}^{{\prime}}$ (mm)", "<b>50%_&", "단면", "Cost ($)", "$k$-NN [untuned]"} <= every


def test_the_page_shows_plain_names_only_as_code(study):
    page = read(study, "page.html")
    assert "<b>" not in page and OPEN not in page
    assert '<span class="math"><i>V</i></span> (kN)' in page and "(kN) (kN)" not in page
    # Expressions, the spec and the notes on it need the names, and so does an equation's list of symbols.
    for kept in ("<style.*?</style>", "<pre.*?</pre>", "<code.*?</code>", '<table class="symbols.*?</table>'):
        page = re.sub(kept, "", page, flags=re.S)
    text = unescape(re.sub(r"<[^>]*>", " ", page.replace("<wbr>", "")))
    text = re.sub(r'"\w+" IS NOT NULL|zzcost\D*3 \* zza \+ zzb|zzb > 2.1|5 \+ zza .{0,20} / 10', "", text)
    assert re.findall(r".{0,40}zz.{0,30}", text) == []


def test_tables_for_a_paper_have_labels_and_csv_has_names(study):
    assert "$k$-NN" in read(study, "out/target-1-*-leaderboard.tex")
    assert r"Line \[fit_intercept=true\]" in read(study, "out/target-1-*-leaderboard.md")
    board = pl.read_csv(read(study, "out/target-1-*-leaderboard.csv").encode())
    assert set(board["model"]) < set(study.sql("SELECT model FROM leaderboard")["model"])
    for path in (study.folder / "out").glob("*.csv"):
        assert not re.search(f"{OPEN}|단면|-NN", path.read_text(encoding="utf-8")), path.name


def test_an_equation_takes_its_symbols_from_labels(study):
    equation = read(study, "out/*-equation-*-zzcode.tex")
    assert r"V = 5 + \frac{{f_{c}^{{\prime}}}^{2}}{\left({\rho}_{l}/d\right)}" in equation


def test_the_calculator_shows_labels_and_saves_names(study):
    specc.calculator("study", study.folder / "calculator.html", project=study.folder, workers=1)
    with opened(study.folder / "calculator.html") as tab:
        assert tab.inner_text("label[for=input-0]") == "f′c (mm)zza"
        assert tab.inner_text("label[for=input-0] sub") == "c"
        assert tab.inner_text("label[for=input-2]") == "<b>50%_&zzc"
        assert tab.inner_text(".target h3") == "V (kN)zzy"
        saved = pasted(tab, TABLE.select("zza", "zzb", "zzc", "zzkind").head(5))
    assert all(
        name.startswith("zz") for name in saved.columns if "domain" not in name and "reason" not in name
    )
    assert set(saved["zzgrade_predicted"]) <= {"zzhigh", "zzlow"}


def test_other_labels_refit_nothing_and_are_no_other_spec(tmp_path):
    project = Project(tmp_path)
    project.run(SMALL + "labels: {a: Depth, b: Width}", name="base.yaml")
    project.run("extends: base.yaml")
    project.run("extends: base.yaml\nlabels: {a: $d$, b: false, knn: Neighbours}")
    runs = project.sql(
        "SELECT fits - fits_cached AS fitted FROM runs WHERE study = 'study' ORDER BY started_at"
    )
    assert runs["fitted"].to_list() == [0, 0]
    newest = max(stored_runs(tmp_path / "warehouse"), key=lambda run: run.started_at)
    assert newest.about["labels"] == {"a": "$d$", "knn": "Neighbours"}
    # The study `base` is the one other spec.
    assert reuse_of(newest).specs == 1


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (
            "linaer: Line",
            "`linaer` is no column, class or model that this study uses. Did you mean `linear`?",
        ),
        ("a: $d", "never closed"),
        ("a: '$d_{1$'", "A `{` is never closed"),
        ("a: $d_1_2$", "two subscripts"),
        (r"a: $\rh$", r"Did you mean `\rho`?"),
        (r"a: '$\input{file}$'", r"`\input` is not among the commands"),
        (r'a: "$\rho$"', "single quotes"),
        ("a: b", "The columns `a` and `b` would both be shown as `b`"),
        ("knn: linear", "The models `knn` and `linear` would both"),
    ],
)
def test_a_bad_label_is_refused_at_its_line(tmp_path, labels, message):
    with pytest.raises(UserError) as error:
        specc.check(Project(tmp_path).spec(f"{SMALL}labels:\n  {labels}"))
    assert "study.yaml:5:" in str(error.value) and message in str(error.value)


def test_only_a_label_is_mathematics():
    forged = f"{OPEN}\\input{{file}}{CLOSE}"
    table = PlainTable(["a$b$", marked("$f_c$ 5%")], [[forged, 1]])
    assert r"a\$b\$ & $f_{c}$ 5\%" in as_latex(table) and r"\input" not in as_latex(table)
    assert r"| a\$b\$ | $f_{c}$ 5% |" in as_markdown(table)
    assert in_page(f'<p title="{marked("$a_1$")}">a$b$</p>') == '<p title="a_1">a$b$</p>'


def test_wrapping_keeps_mathematics_whole():
    label = marked(r"Ratio of the shear span to the depth $a_{v} / d_{\mathrm{eff}}$")
    assert plain(style.fitted(label, 34)) == "Ratio of the shear span to the depth\na_v/d_eff"


def test_matplotlib_and_latex_set_every_command(tmp_path):
    sources = [f"a{command}{{x}}{{y}}_1^2" for command in COMMANDS] + [
        "^2",
        "f'^2",
        r"\text{a b}",
        "28^∘",
        "a<b|c",
    ]
    set_as = [f"${notation(source).latex}$" for source in sources]
    assert all(MathTextParser("path").parse(one).width > 0 for one in set_as)
    if not shutil.which("pdflatex"):
        pytest.skip("LaTeX is not installed.")
    (tmp_path / "all.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{' '.join(set_as)}\end{{document}}"
    )
    done = subprocess.run(["pdflatex", "-halt-on-error", "all"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
