import json

import numpy as np
import polars as pl
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import specc
from specc.catalogue.kinds import KINDS
from specc.estimators import Average, Grid, Kept, Restarts, Search, Stack, Validation, layouts
from tests.estimators.search.climb import Climb
from tests.projects import smooth_table

TABLE = smooth_table()
X, y = TABLE["a", "b", "c"].to_numpy(order="c"), TABLE["y"].to_numpy()
FOLDS = Validation(3)


def error(estimator):
    return -cross_val_score(estimator, X, y, cv=FOLDS, scoring="neg_root_mean_squared_error").mean()


def test_the_last_stage_combines_what_earlier_stages_kept_from_the_same_start():
    costs, gammas = [0.01, 0.3, 3, 100], [0.001, 0.1, 1, 50]
    stages = [
        Grid({"C": costs}, keep=2),
        Grid({"gamma": gammas}, keep=3),
        Grid({"C": Kept(), "gamma": Kept()}),
    ]
    search = Search(SVR(), stages, FOLDS).fit(X, y)
    best_costs = sorted(costs, key=lambda C: error(SVR(C=C)))[:2]
    best_gammas = sorted(gammas, key=lambda gamma: error(SVR(gamma=gamma)))[:3]
    last = [{"C": C, "gamma": gamma} for C in best_costs for gamma in best_gammas]
    assert [trial.params for trial in search.trials_ if trial.stage == 2] == last
    assert [t.params for t in search.trials_ if t.chosen] == [min(last, key=lambda p: error(SVR(**p)))]


@pytest.mark.parametrize(("metric", "draws"), [("rmse", 9), ("r2", 9), ("rmse", 3)])
def test_a_stage_of_ones_own_is_told_the_scores_and_held_to_its_draws(metric, draws):
    # No fold has 500 rows, so the first candidate fails, and any other is better.
    counts = [500, 20, 8, 4, 30, 2]
    errors = [error(KNeighborsRegressor(count)) for count in counts[1:5]]
    assert errors[0] > errors[1] > errors[2] < errors[3]
    stages = [Climb({"n_neighbors": counts}, draws), Grid({"n_neighbors": Kept(), "p": [1, 2]})]
    trials = Search(KNeighborsRegressor(), stages, Validation(3, metric)).fit(X, y).trials_
    tried = [(trial.stage, trial.number, trial.params["n_neighbors"]) for trial in trials]
    best = 4 if draws > 3 else 8
    assert tried == [
        *((0, at, count) for at, count in enumerate(counts[:5][:draws])),
        (1, 0, best),
        (1, 1, best),
    ]


@pytest.mark.parametrize("repeats", [1, 2])
def test_a_stage_that_only_repeats_the_kept_values_validates_no_better(repeats):
    noise = np.random.default_rng(0).normal(size=len(y))
    first = Grid({"C": [0.1, 1, 10, 100], "gamma": [0.1, 1, 10]})
    again = [Grid({"C": Kept(), "gamma": Kept()})] * repeats
    alone, staged = (Search(SVR(), stages, FOLDS).fit(X, noise) for stages in ([first], [first, *again]))
    assert alone.other_winners() and staged.fold_params_ == alone.fold_params_
    for own, other in zip(staged.held_out_, alone.held_out_, strict=True):
        assert np.array_equal(own.predicted, other.predicted)


def test_a_stage_with_no_candidate_is_an_error():
    with pytest.raises(ValueError, match="has no candidate"):
        Search(SVR(), [Grid({"C": []})], FOLDS).fit(X, y)


def test_layouts_list_every_combination():
    assert layouts([1, 2], [3, 4]) == [[3], [4], [3, 3], [3, 4], [4, 3], [4, 4]]


@pytest.mark.parametrize("keep", ["best", "mean"])
def test_restarts_equal_the_seeds_fitted_by_hand(keep):
    forests = [ExtraTreesRegressor(2, random_state=seed) for seed in range(4)]
    kept = forests if keep == "mean" else [min(forests, key=error)]
    expected = np.mean([forest.fit(X, y).predict(X + 0.1) for forest in kept], axis=0)
    restarts = Restarts({"trees": ExtraTreesRegressor(2)}, FOLDS, count=4, keep=keep).fit(X, y)
    assert np.array_equal(restarts.predict(X + 0.1), expected)


@pytest.mark.parametrize("keep", ["best", "mean"])
def test_restarts_of_a_model_that_ignores_its_seed_validate_as_its_search_does(keep):
    noise = np.random.default_rng(0).normal(size=len(y))
    search = Search(DecisionTreeRegressor(), [Grid({"min_samples_leaf": range(2, 12)})], FOLDS)
    restarts = Restarts({"tree": search}, FOLDS, count=2, keep=keep).fit(X[:, :1], noise)
    assert search.fit(X[:, :1], noise).other_winners()
    for own, searched in zip(restarts.held_out_, search.held_out_, strict=True):
        assert np.array_equal(own.predicted, searched.predicted)


def test_a_stack_with_its_own_folds_refits_the_members_of_nested_combiners_on_them():
    nested = Average({"inner": Average({"svm": SVR()}, FOLDS)}, FOLDS)
    plain, wrapped = (Stack({"one": member}, FOLDS, folds=4).fit(X, y) for member in (SVR(), nested))
    assert np.array_equal(wrapped.predict(X), plain.predict(X))


def test_seeds_are_reported_without_a_rank_and_share_their_fits(project):
    run = project.run(
        """
        split: {test: 0.2, folds: 2}
        models:
          bayesian_net: {search: {grid: {hidden: {layers: [1, 2], units: {range: [1, 2]}}}}}
        combiners:
          again: {kind: restarts, of: [bayesian_net], count: 3, vary: {keep: [best, mean]}}
        """
    )
    # Where other settings win a fold, their seeds are fitted too. The first seed's fits are the search's own.
    trials = run.table("trials").filter(model="bayesian_net")
    others = trials.filter(pl.col("value") == pl.min("value").over("fold"), ~pl.col("chosen")).height
    assert others and run.fits == 6 * 2 + 1 + 2 * 3 + 2 * others
    unranked = run.leaderboard.filter(pl.col("rank").is_null(), metric="rmse")["model"]
    assert set(unranked) - {"selected"} == {
        f"again[keep={k}][seed={s}]" for k in ("best", "mean") for s in range(3)
    }
    details = json.loads(run.table("models").filter(model="bayesian_net")["details"].item())
    assert 0 < details["gamma"] < 48 and details["alpha"] > 0 and details["beta"] > 0


def test_a_network_that_diverges_is_a_failed_candidate_and_the_others_have_a_history(project):
    run = project.run(
        """
        split: {test: 0.2, folds: 2}
        models:
          mlp: {params: {hidden: [8, 8], epochs: 5}, search: {grid: {learning_rate: [1e30, 0.01]}}}
        """
    )
    trials, history = run.table("trials"), run.table("history")
    assert trials.filter(trial=0)["error"].str.contains("diverge").all()
    assert trials.filter(trial=0)["value"].is_null().all() and trials.filter("chosen")["trial"].to_list() == [
        1,
        1,
    ]
    assert history.height == 5 * 2 * 2 and history["value"].is_finite().all()
    # After the last epoch the networks are the ones that were validated.
    last = history.filter(epoch=5, part="validation", metric="mae")["value"].item()
    assert last == pytest.approx(run.leaderboard.filter(metric="mae")["validation"].item(), rel=1e-4)


def test_a_batch_gives_the_same_bits_when_the_cache_holds_part_of_it(project, own_cache):
    text = "split: {test: 0.2}\nmodels: {mlp: {params: {hidden: [13], activation: sigmoid, epochs: 3}}}"
    first = project.run(text)
    for entry in sorted((own_cache / "fits").glob("*/*"))[::2]:
        entry.unlink()
    second = project.run(text + "\ndescription: again")
    assert (second.fits_cached, second.results_hash) == (3, first.results_hash)


@pytest.mark.parametrize(
    "kind", [name for name, kind in KINDS.items() if "search" in kind.keys and kind.tasks != ("curve",)]
)
def test_every_kind_has_a_default_search(project, kind):
    target = "y" if KINDS[kind].regressor else "kind"
    assert specc.check(project.spec(f"target: {target}\nmodels: {{{kind}: {{search: default}}}}")) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "models: {svm: {search: [{grid: {C: [1]}}, {grid: {gamma: kept}}]}}",
            "No earlier stage searches `gamma`",
        ),
        ("models: {svm: {search: {grid: {C: [1, 2]}, keep: 2}}}", "no effect on the last stage"),
        (
            "models: {mlp: {search: {grid: {hidden: {layers: 9, units: {range: [1, 99]}}}}}}",
            "more than 100,000",
        ),
        ("models: {svm: {}}\ncombiners: {restarts: {of: [svm]}}", "no single model with a seed"),
    ],
)
def test_mistakes_are_refused_with_their_line(project, text, cause):
    with pytest.raises(specc.UserError, match=rf"study.yaml:[12]:\d+: .*{cause}"):
        specc.check(project.spec(text))
