import re

import pytest

SPEC = """
metrics: [rmse, mae, mape, r2, mse, ratio_mean, ratio_cov]
split: {test: 0.2, folds: 2}
models:
  ridge: {vary: {alpha: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}}
  tree: {kind: decision_tree, params: {splitter: random}}
  baseline: {}
combiners: {starts: {kind: restarts, of: [tree], count: 3}}
"""


def test_a_run_ends_in_one_screen_that_counts_what_show_adds(project, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    done = project.cli("run", project.spec(SPEC), "--workers", 1)
    lines = done.stdout.splitlines()
    assert len(lines) <= 40 and max(map(len, lines)) <= 80, done.output
    assert done.stdout.count("rank") == 1 and "seed=" not in done.stdout and " baseline " in done.stdout
    left = re.search(
        r"Left out: 3 seeds, 3 models and (\d) columns\. All of it: specc (show \w+)", done.stdout
    )
    assert int(left[1]) + lines[0].count("test ") == 7

    shown = project.cli(*left[2].split()).stdout
    board = project.sql("FROM leaderboard JOIN models USING (model) WHERE role <> 'selected'")
    assert all(model in shown for model in board.filter(board["role"] != "seed")["model"])
    assert all(f"test {metric}" in shown for metric in board["metric"])
    seeds = board.filter(role="seed", metric="rmse")["test"]
    *_, mean, deviation = re.search(r"^starts +rmse .*", shown, re.MULTILINE)[0].split()
    assert (float(mean), float(deviation)) == pytest.approx((seeds.mean(), seeds.std()), rel=1e-3)

    again = project.cli("run", "study.yaml")
    assert again.stdout == done.stdout and "too few to tell" in again.stderr
