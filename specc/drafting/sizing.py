"""The split and the models that suit a table's size."""

from dataclasses import dataclass
from importlib.util import find_spec

from specc.drafting.roles import Roles
from specc.errors import UserError

FOLDS = 5
LEAST_ROWS = 6
BIG_ROWS = 5000
HUGE_ROWS = 50_000
HOLDOUT_GROUPS = 50


@dataclass(frozen=True)
class Folding:
    """Without `test_folds`, one share of the rows is held out."""

    test_folds: int | None
    folds: int


def folding(roles: Roles) -> Folding:
    together = roles.group or [roles.target, *roles.features]
    sizes = roles.frame.select(together).group_by(together).len("(rows)")["(rows)"].sort(descending=True)
    if roles.frame.height < LEAST_ROWS or len(sizes) < 3:
        raise UserError(
            f"{roles.frame.height} rows with a target, {len(sizes)} of them distinct, are too few to train "
            "and test on."
        )
    folds = min(FOLDS, len(sizes))
    if roles.classes:
        members = roles.frame.select(roles.target, *roles.group).unique() if roles.group else roles.frame
        folds = min(folds, max(3, *members[roles.target].unique_counts().sort().head(1)))
    if roles.frame.height >= BIG_ROWS and len(sizes) >= HOLDOUT_GROUPS:
        return Folding(None, folds)
    # A few large groups may each fill a test fold, and then be all that a training part has.
    few = folds < FOLDS or sizes.head(folds - 1).sum() * 2 > sizes.sum()
    return Folding(folds, folds - 1 if few else folds)


def first_models(rows: int, classes: bool) -> list[tuple[str, str, str]]:
    """Each model's kind and entry, and a remark for the reader."""
    quick = rows >= HUGE_ROWS or find_spec("torch") is None
    return [
        ("baseline", "{}", f"always the {'commonest class' if classes else 'mean'}: the score to beat"),
        ("linear", "{}", "logistic regression") if classes else ("ridge", "{}", "a linear model"),
        (
            "auto",
            f"{{effort: {'fast' if quick else 'normal'}}}",
            "a blend of strong models: fast, normal or high",
        ),
    ]
