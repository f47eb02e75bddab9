"""What generated code calls: a study's rows, its splits, and running its models into the warehouse."""

from specc.data.source import Column, Curve, Join, Source
from specc.program.definition import Target
from specc.program.designs import Between, Design, Total, Values, Whole
from specc.splits.holdouts import EachClass, EachValue, Folds, Share, Split, Where
from specc.study.study import JointStudy, Study

__all__ = [
    "Between",
    "Column",
    "Curve",
    "Design",
    "EachClass",
    "EachValue",
    "Folds",
    "Join",
    "JointStudy",
    "Share",
    "Source",
    "Split",
    "Study",
    "Target",
    "Total",
    "Values",
    "Where",
    "Whole",
]
