"""One model's outputs in the page's graph, and how the page is told of them."""

from collections.abc import Sequence

import numpy as np

from specc.estimators import threshold
from specc.exporting.operations import join, take
from specc.exporting.vector import Vector, constant
from specc.prediction.calculator.contents import Answer, Category, Curve, Reason, Score, Target, Threshold
from specc.prediction.calculator.inputs import label_of, unit_of
from specc.prediction.calculator.scores import Standing
from specc.prediction.exports.predictions import traced_rows
from specc.prediction.final_model import FinalModel
from specc.prose import listed


class ExportedModel:
    """Raises NotExportable. The filters that it tests are those on the page's `inputs`.

    A formula that stands `beside` the target's model gives only its value, without interval or domain.
    """

    def __init__(
        self, final: FinalModel, name: str, inputs: Sequence[str], level: float, threads: int, beside: bool
    ) -> None:
        self.final, self.name, self.level = final, name, level
        self.traced = traced = traced_rows(final, None if beside else level, threads, also=inputs)
        faults = traced.refusals if beside else traced.faults
        reasons = [Reason(text, self.output(f"reason {at}")) for at, (text, _) in enumerate(faults)]
        self._refusals, self._outside = reasons[: len(traced.refusals)], reasons[len(traced.refusals) :]
        parts = self._predictions() | {f"reason {at}": holds for at, (_, holds) in enumerate(faults)}
        if not beside:
            parts["in_domain"] = ~join([0, *(holds for _, holds in faults)]).any()
            if traced.lower is not None and traced.upper is not None:
                parts |= {"lower": traced.lower, "upper": traced.upper}
        self.outputs = {self.output(part): vector for part, vector in parts.items()}

    def output(self, part: str) -> str:
        """Its name in the graph. No two targets' and models' names can run together into one."""
        return f"{self.final.loaded.study.target!r} {self.name!r} {part}"

    @property
    def threshold(self) -> Threshold | None:
        fitted, classes = self.final.fitted, self.final.loaded.study.classes
        if not isinstance(fitted, threshold.Threshold):
            return None
        return Threshold(list(classes).index(fitted.positive), float(fitted.threshold_))

    def as_target(self, formulas: Sequence["ExportedModel"], standing: Standing) -> Target:
        loaded, study = self.final.loaded, self.final.loaded.study
        curve, x = None, study.task.grid(loaded.table)
        if study.curve and x is not None:
            curve = Curve(label_of(study.curve.x), x.tolist(), unit_of(loaded.table, study.curve.x))
        return Target(
            study.target,
            label_of(study.target),
            self._answer(standing, standing.score_to_quote(self.name)),
            self.level,
            unit=unit_of(loaded.table, study.curve.y if study.curve and curve else study.target),
            formulas=[one._answer(standing, standing.own_score(one.name)) for one in formulas],
            no_interval=self.traced.no_interval,
            classes=[Category(name, label_of(name)) for name in study.classes] or None,
            threshold=self.threshold,
            curve=curve,
            remarks=list(standing.remarks(self.name, len(loaded.rows))),
            reasons=self._outside,
        )

    def _answer(self, standing: Standing, score: Score | None) -> Answer:
        fitted, description = self.final.fitted, standing.kind_in_words(self.name)
        if self.name in standing.formulas:
            description = " ".join(fitted.formula.split())
            if constants := getattr(fitted, "constants_", None):
                description += (
                    f", with {listed(f'{name} = {value:.6g}' for name, value in constants.items())}"
                )
        lower, upper, scores = (
            name if name in self.outputs else None for name in map(self.output, ("lower", "upper", "scores"))
        )
        predicted = self.output("predicted")
        return Answer(
            self.name,
            label_of(self.name),
            predicted,
            description,
            score,
            lower,
            upper,
            scores,
            self._refusals,
        )

    def _predictions(self) -> dict[str, Vector]:
        """Classes are put in the study's order. One that the model never saw scores 0."""
        predictions, classes = self.traced.predictions, list(self.final.loaded.study.classes)
        if predictions.classes is None:
            return {"predicted": predictions.predicted}
        own = np.asarray(predictions.classes).tolist()
        scores = (predictions.scores[own.index(name)] if name in own else constant(0) for name in classes)
        places = [classes.index(name) for name in own]
        return {"predicted": take(places, predictions.predicted), "scores": join(scores)}
