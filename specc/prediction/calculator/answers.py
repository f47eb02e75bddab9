"""One model's outputs in the page's graph, and how the page is told of them."""

from collections.abc import Mapping, Sequence

import numpy as np

from specc.data.steps import Filter, read_sql
from specc.estimators import threshold
from specc.exporting.operations import join, take
from specc.exporting.vector import Vector, constant
from specc.prediction.calculator.contents import Answer, Category, Curve, Reason, Score, Target, Threshold
from specc.prediction.calculator.descriptions import model_in_words, threshold_in_words
from specc.prediction.calculator.inputs import label_of
from specc.prediction.calculator.scores import Standing
from specc.prediction.exports.predictions import traced_rows
from specc.prediction.final_model import FinalModel
from specc.program.rows import derivation


class ExportedModel:
    """Raises NotExportable. A filter that `needs` more than the page's `inputs` is for pasted rows.

    A formula that stands `beside` the target's model gives only its value, without interval or domain.
    """

    def __init__(
        self, final: FinalModel, name: str, inputs: Sequence[str], level: float, threads: int, beside: bool
    ) -> None:
        self.final, self.name, self.level = final, name, level
        study = final.loaded.study
        self._labels = study.labels
        self._unused = [one for one in inputs if one not in derivation(study, final.columns, ())[1]]
        self.needs = {
            step.name: derivation(study, step.columns, inputs)[1]
            for step in read_sql(study.sql)
            if isinstance(step, Filter) and not beside
        }
        also = [*inputs, *(column for columns in self.needs.values() for column in columns)]
        self.traced = traced = traced_rows(final, None if beside else level, threads, also=also)
        faults = traced.refusals if beside else traced.faults
        reasons = [
            Reason(text, self.output(f"reason {at}"), needs=self._needed_for(text))
            for at, (text, _) in enumerate(faults)
        ]
        self._refusals, self._outside = reasons[: len(traced.refusals)], reasons[len(traced.refusals) :]
        parts = self._predictions() | {f"reason {at}": holds for at, (_, holds) in enumerate(faults)}
        if not beside:
            parts["in_domain"] = ~join(
                [0, *(holds for text, holds in faults if not self._needed_for(text))]
            ).any()
            if traced.lower is not None and traced.upper is not None:
                parts |= {"lower": traced.lower, "upper": traced.upper}
        self.outputs = {self.output(part): vector for part, vector in parts.items()}

    def _needed_for(self, reason: str) -> Sequence[str]:
        return next((columns for name, columns in self.needs.items() if f"filter `{name}`" in reason), ())

    def output(self, part: str) -> str:
        """Its name in the graph. No two targets' and models' names can run together into one."""
        return f"{self.final.loaded.study.target!r} {self.name!r} {part}"

    @property
    def threshold(self) -> Threshold | None:
        fitted, classes = self.final.fitted, self.final.loaded.study.classes
        if not isinstance(fitted, threshold.Threshold):
            return None
        return Threshold(
            list(classes).index(fitted.positive),
            float(fitted.threshold_),
            threshold_in_words(fitted.cutoff_rule()),
        )

    def as_target(
        self, formulas: Sequence["ExportedModel"], standing: Standing, units: Mapping[str, str]
    ) -> Target:
        loaded, study = self.final.loaded, self.final.loaded.study
        curve, x = None, study.task.grid(loaded.table)
        if study.curve and x is not None:
            curve = Curve(
                label_of(study.curve.x, self._labels),
                x.tolist(),
                units.get(study.curve.x),
                label_of(study.curve.y, self._labels),
            )
        unit = units.get(study.curve.y if study.curve and curve else study.target)
        return Target(
            study.target,
            label_of(study.target, self._labels),
            self._answer(standing, standing.score_to_quote(self.name, unit)),
            self.level,
            unit=unit,
            formulas=[one._answer(standing, standing.own_score(one.name, unit)) for one in formulas],
            no_interval=self.traced.no_interval,
            classes=[Category(name, label_of(name, self._labels)) for name in study.classes] or None,
            threshold=self.threshold,
            curve=curve,
            remarks=list(standing.remarks(self.name, len(loaded.rows), unit)),
            reasons=self._outside,
            doubt=standing.doubt(self.name, unit),
            unused=self._unused,
        )

    def _answer(self, standing: Standing, score: Score | None) -> Answer:
        kind = None if self.name in standing.formulas else standing.kind_in_words(self.name)
        description = model_in_words(self.final.fitted, kind)
        lower, upper, scores = (
            name if name in self.outputs else None for name in map(self.output, ("lower", "upper", "scores"))
        )
        predicted = self.output("predicted")
        return Answer(
            self.name,
            label_of(self.name, self._labels),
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
