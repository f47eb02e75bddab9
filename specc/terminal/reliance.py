"""What a run's best explained model relies on, and where the rest of its analyses are."""

from collections.abc import Iterator

from specc.catalogue.analyses import ANALYSES
from specc.prose import counted, rounded
from specc.quoting import sql_text
from specc.terminal.leaderboards import ranked_scores, scores_of
from specc.terminal.tables import Board, Columns
from specc.warehouse.caveats import metric_called
from specc.warehouse.queries import query_run
from specc.warehouse.runs import StoredRun

MOST_INPUTS = 8
MEASURES = """
SELECT model, measure, input, avg(value) AS size FROM (
  SELECT model, analysis AS measure, subject AS input, other AS class, value FROM diagnostics
  WHERE (analysis = 'importance' AND statistic = 'mean') OR (analysis = 'sobol' AND statistic = 'total')
  UNION ALL
  SELECT model, 'shap', feature, class, abs(value) FROM contributions WHERE feature <> '(base)'
) WHERE isfinite(value) AND coalesce(class = {positive}, true)
GROUP BY ALL ORDER BY round(size, 12) DESC, input
"""
STORED = """
SELECT analysis FROM diagnostics UNION SELECT 'shap' FROM contributions
UNION SELECT 'learning_curve' FROM learning_curves
"""
TITLES = {"importance": "importance", "shap": "mean |SHAP|", "sobol": "Sobol total"}


def pointer_boards(run: StoredRun) -> list[Board]:
    """One line, for a run that has analyses."""
    stored = _analyses(run)
    if stored & TITLES.keys():
        return [Board(None, {}, 0, [f"What the models rely on: specc show {run.run_id}"])]
    return _report_boards(run)


def reliance_boards(run: StoredRun) -> list[Board]:
    return [*(board for view in run.by_target() for board in _of_target(view)), *_report_boards(run)]


def _analyses(run: StoredRun) -> set[str]:
    return {name for (name,) in query_run(run, STORED).rows if name in ANALYSES}


def _report_boards(run: StoredRun) -> list[Board]:
    return [Board(None, {}, 0, [f"All analyses: specc report {run.run_id}"])] if _analyses(run) else []


def _of_target(run: StoredRun) -> Iterator[Board]:
    positive = "NULL" if run.positive is None else sql_text(run.positive)
    found: dict[str, dict[str, dict[str, float]]] = {}
    for model, measure, name, size in query_run(run, MEASURES.format(positive=positive)).rows:
        found.setdefault(model, {}).setdefault(measure, {})[name] = size
    # A constant prediction relies on nothing, so it has nothing to show.
    varying = {model for model, own in found.items() if any(any(sizes.values()) for sizes in own.values())}
    ranked = [score.model for score in ranked_scores(run, scores_of(run)) if score.model in varying]
    if not ranked:
        return
    own = {measure: found[ranked[0]][measure] for measure in TITLES if measure in found[ranked[0]]}
    # Analyses that alter different columns name different inputs, so each gives its leading ones.
    places: dict[str, list[int]] = {}
    for sizes in own.values():
        for place, name in enumerate(sizes):
            places.setdefault(name, []).append(place)
    names = sorted(places, key=lambda name: sum(places[name]) / len(places[name]))[:MOST_INPUTS]
    columns: Columns = {"input": names}
    columns |= {TITLES[one]: [rounded(sizes.get(name)) for name in names] for one, sizes in own.items()}
    said = []
    if "importance" in own:
        said.append(f"Importance is how much test {metric_called(run, run.metric)} worsens by shuffling.")
    if run.about.get("classes") and own.keys() - {"importance"}:
        of = (
            "averaged over the classes' scores"
            if run.positive is None
            else f"of the score of `{run.positive}`"
        )
        said.append(f"Any SHAP or Sobol values are {of}.")
    left = (len(places) - len(names), "input"), (len(found) - 1, "other model")
    if counts := [counted(count, noun) for count, noun in left if count]:
        said.append(f"Left out: {' and '.join(counts)}.")
    whose = f" for {run.only_target}" if run.only_target else ""
    yield Board(f"What {ranked[0]} relies on{whose}", columns, 1, [" ".join(said)] if said else [])
