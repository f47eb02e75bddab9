"""What a page says of how good its models are. All of it comes from the stored run."""

from collections.abc import Iterator
from dataclasses import replace

from specc.catalogue.kinds import KINDS
from specc.catalogue.metrics import METRICS
from specc.catalogue.names import SELECTED
from specc.prediction.calculator.contents import Score
from specc.prediction.calculator.inputs import label_of
from specc.prose import counted, listed, rounded
from specc.warehouse.caveats import metric_called
from specc.warehouse.frames import table_of
from specc.warehouse.runs import AVERAGED, PICKING, StoredRun


class Standing:
    """How the models of one target did in the run."""

    def __init__(self, view: StoredRun) -> None:
        self._view = view
        board = table_of(view, "leaderboard")
        self._scores = {(row["model"], row["metric"]): row for row in board.to_dicts()}
        self._metrics = next(entries for task, entries in METRICS.items() if task == view.task)
        ranked = board.filter(metric=view.metric).sort("rank", nulls_last=True, maintain_order=True)
        self._rows = {row["model"]: row for row in ranked.to_dicts()}
        self._kinds: dict[str, str] = dict(table_of(view, "models")["model", "kind"].iter_rows())
        self.models = [name for name in self._rows if name in view.about["models"]]
        """The best by validation comes first."""
        self.formulas = [name for name in view.about["models"] if self._kinds.get(name) == "formula"]
        self._baselines = [name for name in self.models if self._kinds.get(name) == "baseline"]

    def kind_in_words(self, model: str) -> str:
        kind = self._kinds.get(model, "")
        task = next(task for task in METRICS if task == self._view.task)
        return KINDS[kind].serving(task).phrase if kind in KINDS else kind

    def own_score(self, model: str, unit: str | None, metric: str | None = None) -> Score | None:
        """`unit` is the target's. The metric is the study's first, unless another is named."""
        metric = metric or self._view.metric
        row = self._scores.get((model, metric))
        if row is None or row["test"] is None:
            return None
        entry = self._metrics.get(metric)
        unit = {"percent": "%", "target": unit}.get(entry.unit or "") if entry else None
        return Score(
            metric_called(self._view, metric), row["test"], row["test_low"], row["test_high"], unit=unit
        )

    def score_to_quote(self, model: str, unit: str | None) -> Score | None:
        score = self.own_score(self._quoted(model), unit)
        if score and self._is_picked(model):
            return replace(score, metric=f"{score.metric} (of {PICKING})")
        return score

    def doubt(self, model: str, unit: str | None) -> str | None:
        """Says so if the model did no better in the test than one that ignores the inputs."""
        if model in self._baselines:
            return "This model is a baseline, which ignores the inputs."
        entry = self._metrics.get(self._view.metric)
        sign = {"lower": -1, "higher": 1}.get(entry.better or "") if entry else None
        for scored in dict.fromkeys([self._quoted(model), model]):
            who = "this model" if scored == model else PICKING
            own, r2 = self.own_score(scored, unit), self.own_score(scored, unit, "r2")
            for name in self._baselines:
                other = self.own_score(name, unit)
                if sign and own and other and sign * own.value <= sign * other.value:
                    return (
                        f"In the test, {who} did not beat the baseline, which ignores the inputs: "
                        f"{_in_words(own)} against {_in_words(other)}."
                    )
            if r2 and r2.value <= 0:
                return f"In the test, {who} did no better than the tested rows' mean: {_in_words(r2)}."
        return None

    def remarks(self, model: str, rows: int, unit: str | None) -> Iterator[str]:
        view, own = self._view, self.own_score(model, unit)
        if own is None:
            yield f"The run has no test score for {self._named(model)}."
            return
        decisions = ("sensitivity", "specificity") if view.positive is not None else ()
        metrics = [name for name in view.about["metrics"] if name not in (view.metric, *decisions)]
        if others := [one for name in metrics if (one := self.own_score(self._quoted(model), unit, name))]:
            yield f"Other test scores: {listed(map(_in_words, others))}."
        if decisions:
            yield from self._rates(model)
        for name in self._baselines:
            if name != model and (score := self.own_score(name, unit)):
                yield f"{self._named(name)}, which ignores the inputs, has {_in_words(score)}."
        tested = table_of(view, "splits").filter(part="test")
        splits = tested["split"].n_unique()
        if self._is_picked(model):
            yield f"{self._named(model)} is the best of {len(self.models)} models by validation."
            anew = " is made anew in each split, and" if splits > 1 else ""
            yield f"For the score, that pick{anew} uses no test score."
            if own != self.own_score(SELECTED, unit):
                yield f"The model's own score, {rounded(own.value)}, may flatter it."
        elif SELECTED in self._rows:
            best = self._named(self.models[0])
            yield f"{self._named(model)} was chosen by name. The best by validation is {best}."
        yield (
            f"Scores are from {counted(tested['row_id'].n_unique(), 'held-out row')} in "
            f"{counted(splits, 'split')}. The page's model is trained on all {counted(rows, 'row')}."
        )
        if view.averages_splits:
            yield AVERAGED

    def _rates(self, model: str) -> Iterator[str]:
        """They come from the stored predictions, since a study need not list them among its metrics."""
        positive = str(self._view.positive)
        tested = table_of(self._view, "predictions").filter(model=model, part="test")
        actual, called = (tested[name] == positive for name in ("actual_class", "predicted_class"))
        if actual.any() and not actual.all():
            yield (
                f"In the test, {self._named(model)} has sensitivity {rounded(called.filter(actual).mean())} "
                f"(the share of {self._named(positive)} that it finds) and specificity "
                f"{rounded((~called).filter(~actual).mean())}."
            )

    def _named(self, name: str) -> str:
        return f"`{label_of(name, self._view.about.get('labels', {}))}`"

    def _quoted(self, model: str) -> str:
        """The winner's own score would flatter it, so it gets that of picking by validation."""
        return SELECTED if self._is_picked(model) else model

    def _is_picked(self, model: str) -> bool:
        return SELECTED in self._rows and model == self.models[0]


def _in_words(score: Score) -> str:
    unit = score.unit or ""
    return f"{score.metric} {rounded(score.value)}{unit if unit in ('', '%') else f' {unit}'}"
