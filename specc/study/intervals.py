"""The leaderboard's intervals and the table `comparisons`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from specc.catalogue.metrics import METRICS
from specc.scoring.bootstrap import FEWEST_GROUPS, Bootstrap, differences
from specc.scoring.scorer import Scorer
from specc.study.records import frame
from specc.study.results import Result
from specc.study.scoreboard import by_model
from specc.study.setup import Setup
from specc.study.study import UNTUNED

ONE_SEED = re.compile(r"\[seed=\d+\]")


def intervals(setup: Setup, results: Sequence[Result], leaderboard: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """By table."""
    study = setup.study
    bootstrap = Bootstrap([setup.groups.codes[part.test] for part in setup.parts], study.validation.seed)
    if bootstrap.size < FEWEST_GROUPS:
        return {"leaderboard": leaderboard}
    tests = {
        model: [result.scored["test"][0] for result in splits]
        for model, splits in sorted(by_model(results).items())
        if not ONE_SEED.search(model)
    }
    ends: list[tuple[object, ...]] = []
    pairs: list[tuple[object, ...]] = []
    # A sum that is shared among threads depends on their number.
    with threadpool_limits(1):
        for metric in study.metrics:
            scorer = Scorer(study.task, metric)
            drawn = {model: bootstrap.replicates(scorer, splits) for model, splits in tests.items()}
            ends += [(model, metric, *bootstrap.interval(values)) for model, values in drawn.items()]
            if METRICS[study.task][metric].better:
                scores = dict(leaderboard.filter(metric=metric).select("model", "test").rows())
                pairs += _compared(bootstrap, metric, scores, drawn)
    bounds = frame(ends, "model metric test_low test_high")
    return {
        "leaderboard": leaderboard.join(bounds, on=["model", "metric"], how="left", maintain_order="left"),
        "comparisons": frame(pairs, "model other metric difference low high p_value"),
    }


def _compared(
    bootstrap: Bootstrap, metric: str, scores: Mapping[str, float], drawn: Mapping[str, np.ndarray]
) -> Iterator[tuple[object, ...]]:
    for model, other in combinations([model for model in drawn if not model.endswith(UNTUNED)], 2):
        gaps = differences(drawn[model], drawn[other])
        (low, high), p_value = bootstrap.interval(gaps), bootstrap.p_value(gaps)
        yield model, other, metric, scores[model] - scores[other], low, high, p_value
        yield other, model, metric, scores[other] - scores[model], 0 - high, 0 - low, p_value
