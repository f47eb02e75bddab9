"""The VAEGAN with its published losses, in specc and in plain torch, from several seeds on one 90/10 split.

The two draw different random numbers, so only the spread of their errors can be compared.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import torch
from plain._vaegan import PlainVaegan
from ruamel.yaml import YAML
from scipy.stats import ttest_ind
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import specc
from specc.estimators import Vaegan

SPECS = Path(__file__).resolve().parent.parent / "specs"


def parts():
    """The inputs and curves of the training rows, then of the test rows."""
    spec = YAML(typ="safe").load(SPECS / "column_backbone.yaml")
    inputs = {key: spec["models"]["vaegan_as_published"][key] for key in ("features", "normalizations")}
    spec["split"]["test"], spec["models"], spec["combiners"] = 0.1, {"ridge": inputs}, {}
    with tempfile.TemporaryDirectory() as project:
        shutil.copytree(SPECS / "data", Path(project) / "data")
        YAML().dump(spec, path := Path(project) / "backbone_split.yaml")
        folder = specc.run(path, project=project, workers=1).folder
        rows, models, points = (
            pl.read_parquet(folder / f"{name}.parquet") for name in ("dataset", "models", "curve_points")
        )
    curves = points.group_by("part", "row_id", maintain_order=True).agg("actual").join(rows, on="row_id")
    for part in "train", "test":
        own = curves.filter(part=part).sort("row_id")
        yield own[models["features"][0].to_list()].to_numpy(), np.array(own["actual"].to_list())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    train, test = parts()
    errors = {Vaegan: [], PlainVaegan: []}
    for seed in range(parser.parse_args().seeds):
        for kind, own in errors.items():
            network = kind(paired=0, epochs=1000, random_state=seed)
            model = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), network).fit(*train)
            own.append([np.sqrt(((model.predict(X) - y) ** 2).mean(axis=1)).mean() for X, y in (train, test)])
            print(
                f"{kind.__name__}, seed {seed}: training {own[-1][0]:.3f}, test {own[-1][1]:.3f}", flush=True
            )
    for kind, own in errors.items():
        print(
            kind.__name__, "mean", np.mean(own, axis=0).round(3), "sd", np.std(own, axis=0, ddof=1).round(3)
        )
    print("Welch's p", ttest_ind(*errors.values(), equal_var=False).pvalue.round(2))
