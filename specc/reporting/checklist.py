"""Questions that a reviewer asks, after the eight modules of REFORMS (Kapoor et al. 2024).

An item is `checked` only if a test was made and passed. What a run merely records is `filled`.
"""

from collections.abc import Mapping, Sequence
from typing import Literal

import polars as pl

from specc.prose import counted, listed
from specc.reporting.facts import Facts
from specc.reporting.shared import labelled
from specc.warehouse.damage import file_fault
from specc.warehouse.runs import AVERAGED

Status = Literal["filled", "checked", "warned", "left to the author"]
AUTHOR: Status = "left to the author"
Finding = tuple[Status, str]
"""A status, and the evidence for it."""


def checklist(*targets: Facts) -> dict[str, dict[str, Finding]]:
    """Under each module's title, its questions and what was found for these targets of one run."""
    found = {facts.target_name: _of_target(facts) for facts in targets}
    return {
        title: {
            question: _joined({target: own[title][question] for target, own in found.items()})
            for question in questions
        }
        for title, questions in found[targets[0].target_name].items()
    }


def _joined(findings: Mapping[str, Finding]) -> Finding:
    """The status that claims least, and all the evidence."""
    least_first = ("warned", AUTHOR, "filled", "checked")
    status = min((status for status, _ in findings.values()), key=least_first.index)
    return status, " ".join(labelled({target: [text] for target, (_, text) in findings.items()}))


def _of_target(facts: Facts) -> dict[str, dict[str, Finding]]:
    run = facts.run
    description = run.about.get("description")
    return {
        "Goals": {
            "What is the study for?": ("filled", description)
            if description
            else (AUTHOR, "The spec has no `description`."),
            "About which population is the claim made, and why use machine learning?": (AUTHOR, ""),
        },
        "Reproducibility": {
            "Are the data, code and environment identified?": (
                "filled",
                "The run stores its code, the checksums of its inputs, and library versions.",
            ),
            "Does the code follow the spec?": _unedited(facts),
            "Do the results regenerate?": (
                AUTHOR,
                "Not tested by this report. "
                f"Run `specc verify {run.run_id}`, and share `specc export`'s archive.",
            ),
        },
        "Data quality": {
            "Where do the rows come from, and do they stand for that population?": (AUTHOR, ""),
            "Are the sample's size and the variables described?": (
                ("filled", f"{counted(facts.rows_kept, 'row')}; see the data's summary.")
                if run.has_data
                else (AUTHOR, f"{counted(facts.rows_kept, 'row')}, but the run came without its data.")
            ),
            "How much is missing?": _warned(facts, "imputed", "not_finite", "missing_points", "no_curve")
            or ("filled", "The run noted no missing feature value."),
        },
        "Preprocessing": {
            "Which rows were excluded?": _warned(facts, "filter_on_target") or ("filled", _excluded(facts)),
            "Were impossible or corrupt values looked for?": (
                AUTHOR,
                "specc checks types, not plausibility.",
            ),
            "Are the transformations stated?": _from_spec(facts, "See the methods."),
        },
        "Modelling": {
            "Are the models, their tuning and the choice among them stated?": _warned(facts, "search_edge")
            or _from_spec(facts, _tuning(facts)),
            "Is there a baseline to beat?": _baselines(facts),
        },
        "Leakage": {
            "Are training and test rows apart?": _apart(facts),
            "Is preprocessing learned from training rows alone?": _from_spec(
                facts,
                "The generated code does so in each fit. "
                + "Samplers come after splitting, so they add or drop no scored row. " * facts.samples
                + "`specc verify --leakage` tests it; this report does not.",
            ),
            "Do related rows stay together?": _related(facts),
            "Does a feature give the target away?": _warned(facts, "target_copy", "id_feature")
            or (
                AUTHOR,
                "No warning was raised, but only the author knows what is known before the target is.",
            ),
            "Were the test rows used once?": _used_once(facts),
        },
        "Metrics and uncertainty": {
            "Which metrics are used?": _warned(
                facts,
                "undefined_metric",
                "rare_class",
                "ruled_auc",
                "one_sided_ranking",
                "uneven_folds",
                "resampled",
            )
            or (("warned", AVERAGED) if run.averages_splits else None)
            or (
                "filled",
                f"{listed(map(facts.task.called, facts.metrics))}; the first decides every choice.",
            ),
            "Why do they suit the question?": (AUTHOR, ""),
            "Is the uncertainty given?": _warned(facts, "small_test")
            or (
                ("filled", "95% bootstrap intervals, which cover the choice of test rows and not retraining.")
                if any(score.test_low is not None for score in facts.deciding.values())
                else ("warned", "The run stores no interval.")
            ),
        },
        "Generalisability": {
            "Does the result hold on data from elsewhere?": _external(facts),
            "Where should the model not be used?": (AUTHOR, ""),
        },
    }


def _warned(facts: Facts, *kinds: str) -> Finding | None:
    return ("warned", " ".join(messages)) if (messages := facts.noted(*kinds)) else None


def _baselines(facts: Facts) -> Finding:
    if not facts.references:
        return "warned", "The run has no `baseline` and no `formula`."
    chosen = set(facts.winners) or {facts.headline.model if facts.headline else ""}
    if others := [name for name in facts.references if chosen != {name}]:
        return "filled", f"{listed(map(facts.quoted, others))}, on the same splits."
    return "warned", f"The only one, {facts.quoted(*chosen)}, is itself the model that is reported."


def _excluded(facts: Facts) -> str:
    text = f"{facts.rows_read - facts.rows_kept:,} of {facts.rows_read:,}; see the flow of rows."
    counts = (own for samplers in facts.sampled.values() for own in samplers.values())
    if any(dropped for own in counts for _, dropped in own):
        text += " Samplers also dropped training rows within fits; see the methods."
    return text


def _tuning(facts: Facts) -> str:
    text = "See the methods. The table `trials` has every candidate of a search"
    return text + ", and marks those that a race stopped" * facts.table("trials")["stopped"].any() + "."


def _from_spec(facts: Facts, evidence: str) -> Finding:
    if facts.run.edited:
        return "warned", "The generated code was edited, so the spec may not say what ran."
    if facts.study is None:
        return AUTHOR, "This version of specc cannot read the stored spec."
    return "filled", evidence


def _unedited(facts: Facts) -> Finding:
    run = facts.run
    if run.edited:
        return "warned", "The generated code was edited."
    if run.imported:
        return AUTHOR, "The run was imported, and says so itself. Compile its spec, and compare the code."
    for name, digest in run.checksums.items():
        if name.startswith("code/") and file_fault(run.folder / name, digest):
            return "warned", f"`{name}` has changed since the run was stored."
    compiled = "When it ran, the code had the checksums that compiling gave it"
    return "checked", f"{compiled}, and it is still as stored."


def _external(facts: Facts) -> Finding:
    if not facts.external:
        return AUTHOR, "All scores are from this study's own table. `external` scores the models on others."
    tables = listed(f"`{name}` ({counted(max(own['n']), 'row')})" for name, own in facts.external.items())
    return "filled", f"The models were scored on {tables}; see the scores on external tables."


def _used_once(facts: Facts) -> Finding:
    if reused := facts.reuse.in_words():
        return "warned", reused
    if count := facts.reuse.unmatched:
        others = counted(count, "other spec")
        return AUTHOR, f"The rows of {others} on this file cannot be matched with these."
    if facts.run.imported:
        return AUTHOR, "The run was imported, so what else was scored where it ran is unknown."
    unknown = "Deleted runs and work elsewhere are unknown."
    return "checked", f"No other spec in this warehouse was scored on any of them. {unknown}"


def _splits_with_key(facts: Facts, names: Sequence[str]) -> pl.DataFrame | None:
    """The stored splits, with one `key` for rows equal in these columns. None if the run lacks one."""
    columns = {f"c{at}": facts.column(name) for at, name in enumerate(names)}
    if not columns or any(column is None for column in columns.values()):
        return None
    keys = pl.DataFrame(columns).with_row_index().select(key=pl.col("index").min().over(list(columns)))
    return facts.splits.join(keys.with_columns(facts.dataset["row_id"]), "row_id")


def _divided(splits: pl.DataFrame, key: str, *places: str) -> int:
    """How many values of `key` occur in more than one part or fold (`places`) of some split."""
    found = splits.unique(["split", key, *places]).group_by("split", key).len()
    return found.filter(pl.col("len") > 1)[key].n_unique()


def _apart(facts: Facts) -> Finding:
    if count := _divided(facts.splits, "row_id", "part"):
        return "warned", f"{counted(count, 'row')} in both parts of a split."
    about = facts.run.about
    target = facts.task.columns(about["target"])
    if (rows := _splits_with_key(facts, [*target, *about["features"]])) is None:
        return AUTHOR, "No row id is in both parts of a split, but copies of rows cannot be looked for."
    if count := _divided(rows, "key", "part"):
        return "warned", (
            f"{counted(count, 'test row')} with a copy, equal in target and features, in the training part. "
            "Say why they are separate observations."
        )
    return "checked", "In the stored splits, no row and no copy of a row is in both parts."


def _related(facts: Facts) -> Finding:
    if count := _divided(facts.splits, "group_id", "part", "fold"):
        return "warned", f"{counted(count, 'group')} in several parts or folds of a split."
    if found := _warned(facts, "likely_group", "twins_apart", "lone_difference"):
        return found
    if not (group := facts.group):
        notes = facts.noted("repeated_rows", "twins_joined")
        return AUTHOR, " ".join([*notes, "No `group` is declared. Say why the rows are independent."])
    columns = listed(map(facts.short, group))
    if (rows := _splits_with_key(facts, group)) is None:
        return AUTHOR, f"The run does not hold {columns}, so its groups cannot be tested."
    if count := _divided(rows, "key", "part", "fold"):
        groups = f"{counted(count, 'group')} (by {columns})"
        return "warned", f"{groups} in several parts or folds of a split."
    if rows["key"].n_unique() == rows["row_id"].n_unique():
        return AUTHOR, f"No two rows are equal in {columns}. Say why the rows are independent."
    return "checked", f"In the stored splits, no group (by {columns}) is in two parts or folds."
