"""The seeds of `restarts`, each once, and their scores' mean and spread."""

import json
from collections.abc import Sequence
from statistics import mean, stdev
from typing import Any

from specc.reporting.facts import Facts, Score

Rows = list[dict[str, Any]]


def _seeds(facts: Facts, restarts: str) -> dict[Any, str]:
    """Its models by their seed."""
    fits = facts.models.filter(role="seed", parent=restarts).unique("model", maintain_order=True)
    rows = fits["model", "params"].rows()
    seeds = {json.loads(params).get("random_state", model): model for model, params in rows}
    return seeds if len(seeds) == len(rows) else {model: model for model, _ in rows}


def sharing_seeds(facts: Facts, restarts: Sequence[str]) -> dict[str, list[str]]:
    """These combiners, under the first of those that trained the same member from the same seeds."""
    alike: dict[tuple[Any, ...], list[str]] = {}
    for name in restarts:
        members = json.loads(facts.models.filter(model=name)["details"][0]).get("members", [name])
        scores: list[Score] = [facts.deciding[model] for model in _seeds(facts, name).values()]
        alike.setdefault((*members, *((one.validation, one.test) for one in scores)), []).append(name)
    return {names[0]: names for names in alike.values()}


def seed_rows(facts: Facts) -> Rows:
    parents = facts.models.filter(role="seed")["parent"].unique(maintain_order=True).to_list()
    rows, first = [], facts.metric_name
    for restarts, owners in sharing_seeds(facts, parents).items():
        for seed, model in _seeds(facts, restarts).items():
            score = facts.deciding[model]
            row = {"restarts": ", ".join(map(facts.label, owners)), "seed": seed}
            row |= {f"train {first}": score.train, f"validation {first}": score.validation}
            rows.append(
                row | {f"test {facts.task.called(m)}": facts.scores[model, m].test for m in facts.metrics}
            )
    return rows


def seed_summary(seeds: Rows) -> Rows:
    """A row for each column of scores."""
    rows = []
    for restarts in dict.fromkeys(row["restarts"] for row in seeds):
        own = [row for row in seeds if row["restarts"] == restarts]
        for score in list(own[0])[2:]:
            if values := [row[score] for row in own if row[score] is not None]:
                spread = {"mean": mean(values), "SD": stdev(values) if values[1:] else None}
                ends = {"lowest": min(values), "highest": max(values)}
                rows.append({"restarts": restarts, "score": score, "seeds": len(values)} | spread | ends)
    return rows
