"""Ridge and XGBoost on a simulated table of 20 columns, where there is nothing to share: specc against plain
calls.
"""

import sys
import tempfile
from pathlib import Path

import polars as pl
from sklearn.datasets import make_friedman1
from timing import timed, timed_specc

SPEC = "data: table.csv\ntarget: y\nsplit: {test: 0.2}\nmodels: {ridge: {}, xgboost: {}}\n"
PLAIN = """
import polars as pl
from sklearn.linear_model import Ridge
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import KFold, cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

table = pl.read_csv("table.csv")
X, X_test, y, y_test = train_test_split(table.drop("y").to_numpy(), table["y"].to_numpy(), test_size=0.2)
for name, estimator in {"ridge": Ridge(), "xgboost": XGBRegressor()}.items():
    model = make_pipeline(StandardScaler(), estimator)
    held = cross_val_predict(model, X, y, cv=KFold(5, shuffle=True))
    model.fit(X, y)
    parts = {"validation": (y, held), "train": (y, model.predict(X)), "test": (y_test, model.predict(X_test))}
    for part, (actual, predicted) in parts.items():
        pl.DataFrame({"actual": actual, "predicted": predicted}).write_parquet(f"{name}_{part}.parquet")
        print(name, part, root_mean_squared_error(actual, predicted))
"""

if __name__ == "__main__":
    for rows in map(int, sys.argv[1:] or [100_000, 1_000_000]):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            X, y = make_friedman1(rows, n_features=20, noise=1.0, random_state=0)
            pl.from_numpy(X).with_columns(y=y).write_csv(folder / "table.csv", float_precision=5)
            (folder / "study.yaml").write_text(SPEC)
            ours = timed_specc(
                "run",
                "study.yaml",
                cwd=folder,
                SPECC_CACHE=str(folder / "cache"),
            )
            plain = timed(sys.executable, "-c", PLAIN, cwd=folder)
            print(
                f"{rows} rows: specc {ours.seconds:.1f} s, {ours.megabytes:.0f} MB; plain "
                f"{plain.seconds:.1f} s, {plain.megabytes:.0f} MB"
            )
