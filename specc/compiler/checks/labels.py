"""Labels name things that the study has, and keep them apart."""

from collections.abc import Iterator, Sequence

from specc.catalogue.names import SELECTED
from specc.compiler.resolved import ResolvedStudy
from specc.errors import suggestion
from specc.labels import label_in, plain
from specc.spec.problems import Problem
from specc.spec.study import Spec


def label_problems(spec: Spec, studies: Sequence[ResolvedStudy], columns: Sequence[str]) -> Iterator[Problem]:
    targets = [study.target for study in studies]
    variants = {name: variant.listed_as for target in targets for name, variant in target.variants.items()}
    twins = (one.untuned_name for target in targets for one in target.models if one.untuned_name)
    models = [*variants, *twins, SELECTED]
    curve = [spec.curve.x, spec.curve.y] if spec.curve else []
    classes = [name for target in targets for name in target.classes]
    known = list(
        dict.fromkeys([*columns, *spec.target_columns, *curve, *classes, *variants.values(), *models])
    )
    for name in spec.labels:
        if name not in known:
            message = f"`{name}` is no column, class or model that this study uses. {suggestion(name, known)}"
            yield Problem(("labels", name), message)

    # Only things that can stand side by side in a figure or a table have to differ.
    read = (name for target in targets for model in target.variants for name in target.columns_read(model))
    shown = [
        *spec.target_columns,
        *read,
        *(name for one in targets for name in one.inputs.features),
        *spec.slices,
    ]
    groups = [("columns", shown), ("models", models), *(("classes", target.classes) for target in targets)]
    labels, faults = studies[0].labels, {}
    for things, names in groups:
        first: dict[str, str] = {}
        for name in names:
            text = " ".join(plain(label_in(name, labels)).split())
            if (other := first.setdefault(text, name)) != name:
                keys = [name, other, variants.get(name), variants.get(other)]
                if key := next((key for key in keys if key in spec.labels), None):
                    faults[key] = f"The {things} `{other}` and `{name}` would both be shown as `{text}`."
    for key, fault in faults.items():
        yield Problem(("labels", key), f"{fault} Give them labels that differ.")
