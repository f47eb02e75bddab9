"""Notes on test splits that cover a target's rows thinly or unevenly."""

from collections.abc import Iterator, Sequence

import numpy as np

from specc.notes import Note
from specc.program.definition import StudyDefinition
from specc.program.rows import LoadedStudy
from specc.scoring.bootstrap import FEWEST_GROUPS
from specc.splits.groups import Groups
from specc.splits.holdouts import EachClass, SplitRows

LEAST_HOLDOUT_ROWS = 5
_BLIND_TO_CLASS_SHARES = ("balanced_accuracy", "recall", "sensitivity", "specificity", "auc")


def folds_advice(repeats: int) -> str:
    """Repeated folds that take about as many fits as so many holdouts."""
    test = f"{{folds: 5, repeats: {max(2, round(repeats / 5))}}}"
    return f"With `test: {test}` under `split`, each repeat tests every row once."


def tiny_holdout_notes(study: StudyDefinition, splits: Sequence[SplitRows]) -> Iterator[Note]:
    tiny = sum(len(split.test) < LEAST_HOLDOUT_ROWS for split in splits)
    if tiny and study.split.repeats_holdout and not splits[0].pooled:
        message = (
            f"In {tiny} of {len(splits)} repeats, the holdout has under {LEAST_HOLDOUT_ROWS} rows, and "
            f"counts as much as any other in the test score. {folds_advice(len(splits))}"
        )
        yield Note("small_test", "split", message)


def uneven_folds_notes(loaded: LoadedStudy, splits: Sequence[SplitRows]) -> Iterator[Note]:
    """A test with as many rows of each class asks another question than folds that one class rules."""
    metric = loaded.study.deciding_metric.name
    if not isinstance(loaded.study.split.test, EachClass) or metric in _BLIND_TO_CLASS_SHARES:
        return
    trained, tested = (
        np.unique(loaded.rows.y[part], return_counts=True)[1] for part in (splits[0].train, splits[0].test)
    )
    if trained.max() / trained.min() >= 1.5 * tested.max() / tested.min():
        message = (
            f"`{metric}` chooses on training rows with {trained.min()} to {trained.max()} of each class, "
            "so it favours models that neglect the rare ones, which count as much as any in the test. "
            "List `balanced_accuracy` first in `metrics`."
        )
        yield Note("uneven_folds", metric, message)


def coverage_notes(loaded: LoadedStudy, splits: Sequence[SplitRows]) -> Iterator[Note]:
    study, shared = loaded.study, loaded.shared
    dealt = shared.dealt(study) if shared and (study.targets or study.split.repeats_holdout) else splits
    if shared and study.split.repeats_holdout:
        yield from _seldom_tested(shared.groups, dealt)
    if skipped := len(dealt) - len(splits):
        message = (
            f"None of its {len(loaded.rows)} rows is tested in {skipped} of the {len(dealt)} splits, "
            f"so its scores come from the other {len(splits)}."
        )
        yield Note("splits_skipped", "split", message)
    tested = np.unique(np.concatenate([loaded.groups.codes[split.test] for split in splits]))
    if len(tested) < FEWEST_GROUPS:
        message = (
            f"The test scores have no intervals, which need test rows from {FEWEST_GROUPS} groups. "
            f"These come from {len(tested)}."
        )
        yield Note("no_interval", "split", message)


def _seldom_tested(groups: Groups, splits: Sequence[SplitRows]) -> Iterator[Note]:
    """A holdout takes a group only while it has room for it, which is seldom for a large one."""
    firsts, sizes = np.unique(groups.codes, return_counts=True)
    times = np.sum([np.isin(firsts, split.test) for split in splits], axis=0)
    largest = sizes.argmax()
    others = np.delete(times, largest).mean()
    large = sizes[largest] > max(1, np.mean([len(split.test) for split in splits]) / 4)
    # With fewer turns for each group, chance alone would often halve one's count.
    if large and others >= 4 and times[largest] < others / 2:
        message = (
            f"The largest group has {sizes[largest] / sizes.sum():.0%} of the rows, and seldom fits into a "
            f"holdout. It is tested in {times[largest]} of {len(splits)} repeats, against {others:.1f} for "
            f"the others, so the scores say less about it. {folds_advice(len(splits))}"
        )
        yield Note("seldom_tested", "split", message)
