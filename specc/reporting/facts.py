"""What a report reads of a run, once."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from specc.manifest import Manifest
from specc.notes import Note
from specc.spec.loading import stored_spec
from specc.spec.study import Spec
from specc.warehouse.reading import table_of
from specc.warehouse.stored import StoredRun, times_scored

SELECTED = "selected"
SEED_ROW = re.compile(r"\[seed=\d+\]$")


class Score(NamedTuple):
    """A row of `leaderboard`."""

    model: str
    metric: str
    train: float | None
    validation: float | None
    test: float | None
    test_low: float | None
    test_high: float | None
    rank: int | None


@dataclass(frozen=True)
class Facts:
    run: StoredRun

    def table(self, name: str) -> pl.DataFrame:
        return table_of(self.run, name).drop("run_id", "study")

    @cached_property
    def spec_files(self) -> dict[str, bytes]:
        return Manifest.read(self.run.folder / "code").spec_files()

    @cached_property
    def spec(self) -> Spec | None:
        return stored_spec(self.spec_files, self.run.study)

    @cached_property
    def times_scored(self) -> int:
        return times_scored(self.run)

    @cached_property
    def notes(self) -> list[Note]:
        return [Note(*row) for row in self.table("notes").select(Note._fields).iter_rows()]

    def noted(self, *kinds: str) -> list[str]:
        return [note.message for note in self.notes if note.kind in kinds]

    @cached_property
    def scores(self) -> dict[tuple[str, str], Score]:
        """By model and metric, the best rank first."""
        board = self.table("leaderboard").sort("rank", nulls_last=True, maintain_order=True)
        return {row[:2]: Score(*row) for row in board.select(Score._fields).iter_rows()}

    @cached_property
    def deciding(self) -> dict[str, Score]:
        """Each model's score in the first metric."""
        return {model: score for (model, metric), score in self.scores.items() if metric == self.run.metric}

    @cached_property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys([self.run.metric, *(metric for _, metric in self.scores)]))

    def is_seed(self, model: str) -> bool:
        """Whether it is one start of a `restarts`, as against a variant that the spec lists."""
        return bool(SEED_ROW.search(model)) and model not in self.run.about.get("models", ())

    @cached_property
    def models(self) -> pl.DataFrame:
        return self.table("models")

    @cached_property
    def winners(self) -> list[str]:
        """The selected model of each split."""
        details = self.models.filter(model=SELECTED).sort("split")["details"]
        return [json.loads(text)["model"] for text in details]

    @property
    def wins(self) -> list[tuple[str, int]]:
        return Counter(self.winners).most_common()

    @cached_property
    def references(self) -> dict[str, str]:
        """The kind of each baseline and design equation."""
        return dict(
            self.models.filter(pl.col("kind").is_in(["baseline", "formula"])).select("model", "kind").rows()
        )

    @cached_property
    def headline(self) -> Score | None:
        """The score to quote. None if several models ran and none was validated."""
        if SELECTED in self.deciding:
            return self.deciding[SELECTED]
        scores = [score for model, score in self.deciding.items() if not self.is_seed(model)]
        return scores[0] if len(scores) == 1 or (scores and scores[0].rank) else None

    @cached_property
    def splits(self) -> pl.DataFrame:
        return self.table("splits")

    def sizes(self, part: str) -> list[int]:
        """The rows of that part in each split."""
        return self.splits.filter(part=part).group_by("split").len().sort("split")["len"].to_list()

    @cached_property
    def attrition(self) -> list[dict[str, Any]]:
        return self.table("attrition").sort("step").to_dicts()

    @property
    def rows_read(self) -> int:
        return self.attrition[0]["rows_in"]

    @property
    def rows_kept(self) -> int:
        return self.attrition[-1]["rows_out"]

    def unit(self, column: str) -> str | None:
        return self.run.about.get("units", {}).get(column)

    def with_unit(self, column: str) -> str:
        unit = self.unit(column)
        return f"{column} ({unit})" if unit else column
