"""How often the 95% score intervals hold the true score, on simulated test rows."""

import numpy as np
from scipy.stats import norm
from threadpoolctl import threadpool_limits

from specc.scoring.bootstrap import Bootstrap
from specc.scoring.outputs import Outputs
from specc.scoring.scorer import Scored, Scorer

SEEDS = 500
SIZES = [(10, 1), (30, 1), (100, 1), (10, 5), (30, 5)]
"""Groups, and rows in each."""
TRUTH = {
    Scorer("regression", "rmse"): 1.0,
    Scorer("regression", "mae"): (2 / np.pi) ** 0.5,
    Scorer("regression", "r2"): 0.8,
    Scorer("classification", "accuracy"): norm.cdf(0.75),
    Scorer("classification", "auc"): norm.cdf(1.5 / 2**0.5),
}


def covered(groups: np.ndarray, seed: int) -> list[list[bool]]:
    """For each metric, whether specc's interval holds the truth, and whether plain percentiles do."""
    random = np.random.default_rng(seed)
    # Standard normal, with half of the variance shared within a group.
    signal, error, other_error = (
        random.normal(size=(3, groups.max() + 1))[:, groups] + random.normal(size=(3, len(groups)))
    ) / 2**0.5
    labels = (signal > 0).astype(int)
    score = norm.cdf(1.5 * labels - 0.75 + error)
    rows = {
        "regression": Scored(2 * signal + error, Outputs(2 * signal)),
        "classification": Scored(
            labels, Outputs((score > 0.5).astype(int), np.arange(2), np.column_stack([1 - score, score]))
        ),
    }
    bootstrap = Bootstrap([groups], seed)
    drawn = {scorer: bootstrap.replicates(scorer, [rows[scorer.task]]) for scorer in TRUTH}
    cases = [(drawn[scorer], truth) for scorer, truth in TRUTH.items()]
    mae = Scorer("regression", "mae")
    cases.append((drawn[mae] - bootstrap.replicates(mae, [Scored(other_error, Outputs(0 * error))]), 0.0))
    return [
        [
            low <= truth <= high
            for low, high in (bootstrap.interval(values), np.nanpercentile(values, [2.5, 97.5]))
        ]
        for values, truth in cases
    ]


if __name__ == "__main__":
    print("| test rows |", " | ".join(scorer.metric for scorer in TRUTH), "| difference in mae |")
    print("|---" * (len(TRUTH) + 2) + "|")
    with threadpool_limits(1):
        for count, size in SIZES:
            shares = 100 * np.mean(
                [covered(np.arange(count).repeat(size), seed) for seed in range(SEEDS)], axis=0
            )
            cells = " | ".join(f"{ours:.0f} ({plain:.0f})" for ours, plain in shares)
            print(f"| {count if size == 1 else f'{count} groups of {size}'} | {cells} |")
