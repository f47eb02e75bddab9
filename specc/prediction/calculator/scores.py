"""What a page says of how good its models are. All of it comes from the stored run."""

from collections.abc import Iterator
from dataclasses import replace

from specc.catalogue.kinds import KINDS
from specc.catalogue.metrics import METRICS
from specc.catalogue.names import SELECTED
from specc.prediction.calculator.contents import Score
from specc.prose import counted, rounded
from specc.warehouse.caveats import metric_called
from specc.warehouse.frames import table_of
from specc.warehouse.runs import AVERAGED, PICKING, StoredRun


class Standing:
    """How the models of one target did in the run."""

    def __init__(self, view: StoredRun) -> None:
        self._view = view
        board = table_of(view, "leaderboard").filter(metric=view.metric)
        ranked = board.sort("rank", nulls_last=True, maintain_order=True)
        self._rows = {row["model"]: row for row in ranked.to_dicts()}
        self._kinds: dict[str, str] = dict(table_of(view, "models")["model", "kind"].iter_rows())
        self.models = [name for name in self._rows if name in view.about["models"]]
        """The best by validation comes first."""
        self.formulas = [name for name in view.about["models"] if self._kinds.get(name) == "formula"]

    def kind_in_words(self, model: str) -> str:
        kind = self._kinds.get(model, "")
        task = next(task for task in METRICS if task == self._view.task)
        return KINDS[kind].serving(task).phrase if kind in KINDS else kind

    def own_score(self, model: str) -> Score | None:
        view, row = self._view, self._rows.get(model)
        if row is None or row["test"] is None:
            return None
        entry = next(entries for task, entries in METRICS.items() if task == view.task).get(view.metric)
        units = {"percent": "%", "target": view.about.get("units", {}).get(view.about["target"])}
        unit = units.get(entry.unit or "") if entry else None
        score = Score(metric_called(view, view.metric), row["test"], row["test_low"], row["test_high"])
        return replace(score, unit=unit)

    def score_to_quote(self, model: str) -> Score | None:
        """The winner's own score would flatter it, so it gets that of picking by validation."""
        if not self._is_picked(model):
            return self.own_score(model)
        score = self.own_score(SELECTED)
        return score and replace(score, metric=f"{score.metric} (of {PICKING})")

    def remarks(self, model: str, rows: int) -> Iterator[str]:
        own = self.own_score(model)
        if own is None:
            yield f"The run has no test score for `{model}`."
            return
        if self._is_picked(model):
            text = (
                f"`{model}` is the best of {len(self.models)} models by validation. For the score, that pick "
                "is made anew in each split, and no test score takes part in it."
            )
            differs = own != self.own_score(SELECTED)
            yield text + f" The model's own score, {rounded(own.value)}, may flatter it." * differs
        elif SELECTED in self._rows:
            yield f"`{model}` was chosen by name. The best by validation is `{self.models[0]}`."
        yield f"Scores are from held-out rows, and the page's model is trained on all {counted(rows, 'row')}."
        if self._view.averages_splits:
            yield AVERAGED

    def _is_picked(self, model: str) -> bool:
        return SELECTED in self._rows and model == self.models[0]
