"""Design problems whose answers are known, with a `formula` as the model. An argument asks for more seeds.

The tables are simulated: random inputs, with the formula's own value as the target.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import yaml
from moocore import hypervolume

import specc
from specc.prediction.designs.answer import answer
from specc.prediction.designs.space import Space
from specc.prediction.final_model import train_final
from specc.program.designs import Between, Design, Values
from specc.program.folder import program_in


class Problem(NamedTuple):
    formula: str
    vary: dict
    where: list
    known: float | np.ndarray
    """The least value of the formula or, where `first` is a goal too, many points of the front."""
    derive: dict = {}  # noqa: RUF012


PLATES = Values([0.0625 * sixteenths for sixteenths in range(1, 100)])
ALONG = np.linspace(0, 1, 20_001)
PROBLEMS = {
    "welded beam": Problem(
        "1.10471 * h * h * l + 0.04811 * t * b * (14 + l)",
        {"h": Between(0.1, 2), "l": Between(0.1, 10), "t": Between(0.1, 10), "b": Between(0.1, 2)},
        [
            "sqrt(direct * direct + direct * torsion * l / arm + torsion * torsion) <= 13600",
            "504000 / (b * t * t) <= 30000",
            "h <= b AND h >= 0.125",
            "2.1952 / (b * t^3) <= 0.25",
            "4.013 * 30e6 * t * b^3 / 6 / 196 * (1 - t / 28 * sqrt(30 / 48)) >= 6000",
        ],
        1.724852,
        {
            "arm": "sqrt(l * l + (h + t)^2) / 2",
            "direct": "6000 / (sqrt(2) * h * l)",
            "torsion": "6000 * (14 + l / 2) * arm / (2 * sqrt(2) * h * l * (l * l / 12 + (h + t)^2 / 4))",
        },
    ),
    "pressure vessel": Problem(
        "0.6224 * shell * r * l + 1.7781 * head * r * r + shell * shell * (3.1661 * l + 19.84 * r)",
        {"shell": PLATES, "head": PLATES, "r": Between(10, 200), "l": Between(10, 200)},
        ["shell >= 0.0193 * r", "head >= 0.00954 * r", "pi() * r * r * (l + 4 * r / 3) >= 1296000"],
        6059.714,
    ),
    "tension spring": Problem(
        "(coils + 2) * coil * wire * wire",
        {"wire": Between(0.05, 2), "coil": Between(0.25, 1.3), "coils": Between(2, 15)},
        [
            "coil^3 * coils >= 71785 * wire^4",
            "(4 * coil^2 - wire * coil) / (12566 * (coil * wire^3 - wire^4)) + 1 / (5108 * wire^2) <= 1",
            "140.45 * wire >= coil^2 * coils",
            "wire + coil <= 1.5",
        ],
        0.012665,
    ),
    "Binh and Korn": Problem(
        "(a - 5)^2 + (b - 5)^2",
        {"a": Between(0, 5), "b": Between(0, 3)},
        ["(a - 5)^2 + b^2 <= 25", "(a - 8)^2 + (b + 3)^2 >= 7.7"],
        np.array([(4 * a**2 + 4 * min(a, 3) ** 2, (a - 5) ** 2 + (min(a, 3) - 5) ** 2) for a in 5 * ALONG]),
        {"first": "4 * a^2 + 4 * b^2"},
    ),
    "ZDT1, 6 inputs": Problem(
        "g - sqrt(a * g)",
        dict.fromkeys("abcdef", Between(0, 1)),
        [],
        np.column_stack([ALONG**2, 1 - ALONG]),
        {"first": "a", "g": "1 + 9 * (b + c + d + e + f) / 5"},
    ),
}


def question(problem, folder):
    """The design and its final model."""
    design = Design(
        vary=problem.vary,
        where={f"limit_{at}": text for at, text in enumerate(problem.where)},
        goals=dict.fromkeys(["first", "y"] if np.ndim(problem.known) else ["y"], "minimize"),
        extrapolate=True,
    )
    Space.of(design, pl.DataFrame()).draw(30, np.random.default_rng(0)).write_csv(folder / "table.csv")
    spec = {
        "data": "table.csv",
        "derive": problem.derive | {"y": problem.formula},
        "target": "y",
        "features": list(problem.vary),
        "models": {"exact": {"kind": "formula", "formula": problem.formula}},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
    specc.compile(folder / "study.yaml", project=folder)
    with program_in(folder / "generated" / "study") as program:
        return design, {"y": train_final(program.study, program.models, "exact")}


def shortfall(problem, found):
    """The share by which the best design exceeds the optimum, or the front lacks hypervolume.

    The hypervolume reaches a tenth of the front's extent beyond its ends.
    """
    if not np.ndim(problem.known):
        return found["y"][0] / problem.known - 1
    corner = problem.known.max(axis=0) + 0.1 * np.ptp(problem.known, axis=0)
    ours = hypervolume(found.select("first", "y").to_numpy(), ref=corner)
    return 1 - ours / hypervolume(problem.known, ref=corner)


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 1
    for name, problem in PROBLEMS.items():
        with tempfile.TemporaryDirectory() as folder:
            design, finals = question(problem, Path(folder))
            found = [answer(replace(design, seed=seed), finals).frame for seed in range(seeds)]
        shares = [shortfall(problem, one) for one in found]
        sizes = sorted({one.height for one in found})
        print(
            f"{name}: {min(shares):.3%} to {max(shares):.3%} short over {seeds} seeds, with {sizes} designs"
        )
