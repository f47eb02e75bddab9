"""The warehouse's tables. Files, views and column comments are all made from these entries."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

FORMAT = 2

SqlType = Literal["VARCHAR", "VARCHAR[]", "INTEGER", "BIGINT", "DOUBLE", "BOOLEAN", "TIMESTAMP"]


class Column(NamedTuple):
    name: str
    type: SqlType
    comment: str
    since: int = 1
    """The first format that has it. It reads as NULL in an earlier run, unless a view fills it in."""


@dataclass(frozen=True)
class Table:
    name: str
    comment: str
    columns: tuple[Column, ...]
    since: int = 1
    """The first format that has it. An earlier run has no such file, and no rows in it."""

    @property
    def file(self) -> str:
        return f"{self.name}.parquet"

    def columns_in(self, format: int) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.since <= format)


RUN_ID = Column("run_id", "VARCHAR", "The run that this row belongs to.")
STUDY = Column("study", "VARCHAR", "The study's name.")
MODEL = Column("model", "VARCHAR", "The model, combiner or variant, such as stack[meta=ridge].")
SPLIT = Column("split", "INTEGER", "Which division into training and test rows, from 0.")
PART = Column("part", "VARCHAR", "train, validation (out-of-fold) or test.")
ROW_PART = PART._replace(comment="train, validation (out-of-fold), test or external.")
ROW_ID = Column("row_id", "VARCHAR", "The data row's id, as in dataset().")
METRIC = Column("metric", "VARCHAR", "The metric's name.")
VALUE = Column("value", "DOUBLE", "The metric's value; NULL where it is undefined.")
STAGE = Column("stage", "INTEGER", "The stage of the search, from 0.")
TRIAL = Column("trial", "INTEGER", "The candidate's number within its stage, from 0.")
FOLD = Column("fold", "INTEGER", "The validation fold, from 0.")
TARGET = Column("target", "VARCHAR", "The target that this row is about.", 2)
EXTERNAL = Column(
    "external",
    "VARCHAR",
    "The name of an external row's table. Such a row has no split, and the row_id <name>:<its id>.",
    2,
)
DESIGN = Column("design", "VARCHAR", "The question's name under `designs` in the spec.")
NUMBER = Column("number", "INTEGER", "The design's place in the answer, from 1.")


def _table(name: str, comment: str, *columns: Column, since: int = 1) -> Table:
    return Table(name, comment, (RUN_ID, STUDY, *columns, *([] if name == "runs" else [TARGET])), since)


_ALL = (
    _table(
        "runs",
        "One row per stored run. Of several targets, task, metric and test_hash are the first one's.",
        Column("started_at", "TIMESTAMP", "When the run started, in UTC."),
        Column("seconds", "DOUBLE", "The run's wall time."),
        Column("task", "VARCHAR", "What kind of target the study predicts."),
        Column("metric", "VARCHAR", "The first metric, which decides every choice."),
        Column("partial", "BOOLEAN", "Whether only some of the study's models were run."),
        Column("edited", "BOOLEAN", "Whether the generated code had been edited."),
        Column("fits", "BIGINT", "The number of distinct fits that the run needed."),
        Column("fits_cached", "BIGINT", "How many of those fits the cache held."),
        Column("spec_hash", "VARCHAR", "The checksum of the spec."),
        Column("data_hash", "VARCHAR", "The checksum of the data."),
        Column("code_hash", "VARCHAR", "The checksum of the code that ran."),
        Column("results_hash", "VARCHAR", "The checksum of splits, trials, row-level outputs and metrics."),
        Column("test_hash", "VARCHAR", "The checksum of the test rows' ids and targets."),
        Column("environment", "VARCHAR", "JSON: library versions, system and processor."),
        Column("format", "INTEGER", "The warehouse format. NULL is 1, which averaged scores over splits.", 2),
    ),
    _table(
        "targets",
        "One row per target of a run.",
        Column("task", "VARCHAR", "What kind of target it is."),
        Column("metric", "VARCHAR", "Its first metric, which decides every choice."),
        Column("positive", "VARCHAR", "The class that counts as yes; NULL if none is named."),
        Column("test_hash", "VARCHAR", "The checksum of its test rows' ids and values."),
        since=2,
    ),
    _table(
        "attrition",
        "How many rows each step of ingestion kept.",
        Column("step", "INTEGER", "The step's place in the order of ingestion."),
        Column("name", "VARCHAR", "The filter's name."),
        Column("expression", "VARCHAR", "The condition that a row must pass."),
        Column("reason", "VARCHAR", "The reason that the spec gives."),
        Column("rows_in", "BIGINT", "Rows that reached this step."),
        Column("rows_out", "BIGINT", "Rows that passed it."),
        Column("rows_unknown", "BIGINT", "Rows dropped because the condition was NULL."),
    ),
    _table(
        "dropped",
        "One row per data row that a filter dropped.",
        Column("row_id", "VARCHAR", "The dropped row's id."),
        Column("name", "VARCHAR", "The first filter that the row failed."),
    ),
    _table(
        "splits",
        "Where each data row went in each split. All models of a run share these.",
        SPLIT,
        ROW_ID,
        Column("part", "VARCHAR", "train or test."),
        Column(
            "fold",
            "INTEGER",
            "The fold that validates this row, from 0. NULL in the test part; "
            "-1 for the earliest rows of a time-ordered split, which are never validated.",
        ),
        Column("group_id", "VARCHAR", "Rows with one group_id stay together."),
        Column("repeat", "INTEGER", "The repeat, from 0. Its splits test each row at most once.", 2),
    ),
    _table(
        "models",
        "Each model as finally fitted in each split. The fit that external tables score has no split.",
        MODEL,
        SPLIT,
        Column("kind", "VARCHAR", "The kind of model or combiner."),
        Column("params", "VARCHAR", "JSON: the parameters, as finally fitted."),
        Column("features", "VARCHAR[]", "The columns that the model used."),
        Column("details", "VARCHAR", "JSON: what else was learned, such as weights and members."),
        Column("seconds", "DOUBLE", "The time spent on this model in this split."),
        Column("role", "VARCHAR", "model, combiner, untuned, seed (one start of a restarts) or selected.", 2),
        Column("parent", "VARCHAR", "For an untuned model, the tuned one; for a seed, its restarts.", 2),
    ),
    _table(
        "equations",
        "Formulas, discovered equations and linear models as text, with their fitted constants.",
        MODEL,
        SPLIT._replace(comment="The split whose training rows it was fitted to; NULL for all rows."),
        Column("expression", "VARCHAR", "In the spec's language. As a `formula`, it predicts the same."),
        Column("latex", "VARCHAR", "The right-hand side in LaTeX, with its constants rounded."),
        Column("size", "INTEGER", "Its columns and operations. Arithmetic with a constant is not counted."),
        Column("details", "VARCHAR", "JSON: as in `models`, such as the constants or the front."),
        since=2,
    ),
    _table(
        "trials",
        "Each search candidate's raw score in each fold.",
        MODEL,
        SPLIT,
        STAGE,
        TRIAL,
        Column("params", "VARCHAR", "JSON: the candidate's parameters."),
        FOLD,
        METRIC,
        Column("value", "DOUBLE", "The score; NULL if it is undefined or the fit failed."),
        Column("chosen", "BOOLEAN", "Whether the search chose this candidate."),
        Column("error", "VARCHAR", "Why the fit failed; NULL if it did not."),
        Column("score", "DOUBLE", "The candidate's validation score, over all folds, which chose.", 2),
        Column("stopped", "BOOLEAN", "Whether a race stopped it. It then has fewer folds, and no score.", 2),
    ),
    _table(
        "predictions",
        "Each model's prediction for each row.",
        MODEL,
        SPLIT,
        ROW_PART,
        ROW_ID,
        Column("actual", "DOUBLE", "A numeric target's value, in its own units."),
        Column("predicted", "DOUBLE", "The predicted number, in the target's own units."),
        Column("actual_class", "VARCHAR", "The row's class, as written."),
        Column("predicted_class", "VARCHAR", "The predicted class; NULL is unpredicted."),
        EXTERNAL,
        Column("in_domain", "BOOLEAN", "For an external row, whether it is in the model's domain.", 2),
        Column("lower", "DOUBLE", "The start of a test row's interval, if a metric needs intervals.", 2),
        Column("upper", "DOUBLE", "The end of that prediction interval.", 2),
    ),
    _table(
        "class_scores",
        "Each classifier's score for each row and class.",
        MODEL,
        SPLIT,
        ROW_PART,
        ROW_ID,
        Column("class", "VARCHAR", "The class, as written."),
        Column("score", "DOUBLE", "The probability given to that class."),
    ),
    _table(
        "curve_points",
        "Each predicted curve, point by point.",
        MODEL,
        SPLIT,
        ROW_PART,
        ROW_ID,
        Column("x", "DOUBLE", "The grid point."),
        Column("actual", "DOUBLE", "The record's y at x."),
        Column("predicted", "DOUBLE", "The predicted y at x."),
        Column("extended", "BOOLEAN", "Whether x lies beyond the end of the measured record."),
        EXTERNAL,
        Column(
            "lower", "DOUBLE", "The lower edge of a test curve's band at x, if a metric needs intervals.", 2
        ),
        Column("upper", "DOUBLE", "The upper edge of that band.", 2),
    ),
    _table(
        "metrics",
        "Each model's scores per split and part. They can be recomputed from the row-level tables.",
        MODEL,
        SPLIT,
        PART,
        METRIC,
        Column("value", "DOUBLE", "The split's own score; NULL where undefined, or if a class is lacking."),
        Column("n", "BIGINT", "The number of rows scored."),
    ),
    _table(
        "slice_metrics",
        "Scores on slices of the test rows of all splits.",
        MODEL,
        Column("slice", "VARCHAR", "The column that is sliced; classes are the slice `class`."),
        Column("bin", "VARCHAR", "The range or value of that column."),
        METRIC,
        VALUE,
        Column("spread", "DOUBLE", "The sample standard deviation over rows, for a mean over rows."),
        Column("n", "BIGINT", "The number of distinct test rows in the bin."),
    ),
    _table(
        "leaderboard",
        "Each model's scores over all splits.",
        MODEL,
        METRIC,
        Column(
            "train", "DOUBLE", "The score on the rows that the model was fitted to, averaged over splits."
        ),
        Column("validation", "DOUBLE", "The out-of-fold score, averaged over splits."),
        Column("test", "DOUBLE", "The score on each repeat's test rows together, averaged over repeats."),
        Column("test_low", "DOUBLE", "The lower end of the test score's 95% bootstrap interval."),
        Column("test_high", "DOUBLE", "The upper end of the test score's 95% bootstrap interval."),
        Column(
            "rank",
            "INTEGER",
            "The place by validation score, from 1; NULL for `selected` and others that take no part.",
        ),
    ),
    _table(
        "comparisons",
        "Differences between two models' test scores, from a paired bootstrap of groups.",
        MODEL,
        Column("other", "VARCHAR", "The model that it is compared with."),
        METRIC,
        Column("difference", "DOUBLE", "The model's test score minus the other's."),
        Column("low", "DOUBLE", "The lower end of the difference's 95% interval."),
        Column("high", "DOUBLE", "The upper end of the difference's 95% interval."),
        Column("p_value", "DOUBLE", "The p-value for no difference."),
        Column("p_holm", "DOUBLE", "That p-value, adjusted by Holm's method for the number of pairs.", 2),
    ),
    _table(
        "external",
        "Scores on each external table, of the models trained on all the study's rows.",
        Column("external", "VARCHAR", "The external table's name."),
        MODEL,
        METRIC,
        VALUE,
        Column("low", "DOUBLE", "The lower end of the score's 95% bootstrap interval."),
        Column("high", "DOUBLE", "The upper end of the score's 95% bootstrap interval."),
        Column("n", "BIGINT", "The number of rows scored."),
        Column("in_domain", "DOUBLE", "The share of the table's rows that are in the model's domain."),
        since=2,
    ),
    _table(
        "history",
        "Scores during the training of a network.",
        MODEL,
        SPLIT,
        STAGE,
        TRIAL,
        Column("epoch", "INTEGER", "The pass over the training rows."),
        PART,
        METRIC,
        VALUE,
    ),
    _table(
        "learning_curves",
        "Scores as the number of training rows grows.",
        MODEL,
        SPLIT,
        Column("rows", "BIGINT", "The number of training rows."),
        FOLD,
        PART,
        METRIC,
        VALUE,
        Column("score", "DOUBLE", "The score at this size over all of the split's folds.", 2),
    ),
    _table(
        "diagnostics",
        "What the analyses found. They describe, and feed no choice.",
        Column("analysis", "VARCHAR", "The analysis's name."),
        Column("model", "VARCHAR", "The model described; NULL for an analysis of the data."),
        Column("subject", "VARCHAR", "The column or value described."),
        Column("other", "VARCHAR", "A second column or value, where the statistic has one."),
        Column("statistic", "VARCHAR", "What was measured."),
        Column("value", "DOUBLE", "The statistic's value; NULL where it is undefined."),
        Column("subject_value", "VARCHAR", "In `pair_effects`, the value that `subject` was given.", 2),
        Column("other_value", "VARCHAR", "In `pair_effects`, the value that `other` was given.", 2),
    ),
    _table(
        "contributions",
        "How much each feature added to each prediction.",
        MODEL,
        SPLIT,
        ROW_ID,
        Column("class", "VARCHAR", "The class whose score is explained; NULL for a numeric target."),
        Column("feature", "VARCHAR", "The feature's name."),
        Column("value", "DOUBLE", "The feature's contribution."),
    ),
    _table(
        "questions",
        "One row per entry of the spec's `designs`, whether or not a design was found.",
        DESIGN,
        Column("kind", "VARCHAR", "best (one goal), front (several) or suggest (what to test next)."),
        Column("found", "INTEGER", "How many designs were found. If none, `notes` says why."),
        Column("models", "VARCHAR", "JSON: the model of each target, trained on all rows."),
        Column("inputs", "VARCHAR[]", "The columns that make a design: those varied, fixed or chosen."),
        Column("columns", "VARCHAR[]", "All the names that its designs have in `designs`, in order."),
        Column("types", "VARCHAR[]", "The SQL type that design() gives each of those columns."),
        Column("settings", "VARCHAR", "JSON: the goals, conditions and ranges, and the other keys."),
        since=2,
    ),
    _table(
        "designs",
        "One row per column of each design found. design('STUDY', 'NAME') gives a column each.",
        DESIGN,
        NUMBER,
        Column("name", "VARCHAR", "An input, a derived column, <target>_predicted, and so on."),
        Column("value", "DOUBLE", "A number; 1 or 0 for true or false."),
        Column("text", "VARCHAR", "A value that is no number, such as a category or a class."),
        since=2,
    ),
    _table(
        "design_neighbours",
        "The study's rows that are most like each design.",
        DESIGN,
        NUMBER,
        Column("rank", "INTEGER", "The row's place by distance, from 1 for the nearest."),
        ROW_ID,
        Column("distance", "DOUBLE", "Its distance from the design, over scaled features."),
        since=2,
    ),
    _table(
        "notes",
        "Every warning of the run.",
        Column("kind", "VARCHAR", "What sort of note this is."),
        Column("subject", "VARCHAR", "The column, model or metric that it is about."),
        Column("message", "VARCHAR", "The note's text."),
    ),
)

TABLES: dict[str, Table] = {table.name: table for table in _ALL}
TARGETS = TABLES["targets"]
