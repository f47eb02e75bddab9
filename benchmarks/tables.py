"""Ten real tables as specs, for comparing `auto` with AutoGluon. Its portfolio was chosen on the first
five.
"""

import json
from pathlib import Path

import polars as pl
from ruamel.yaml import YAML
from sklearn.datasets import load_breast_cancer, load_diabetes

SPECS = Path(__file__).resolve().parent.parent / "specs"
CHOSEN_ON = ("concrete", "blast", "peer", "slump", "diabetes")
HELD_BACK = ("punching", "uhpc", "walls", "yacht", "cancer")


def _shipped(name, **changes):
    spec = YAML(typ="safe").load(SPECS / f"{name}.yaml")
    return (
        {key: spec[key] for key in ("data", "derive", "target", "features")}
        | {"group": spec["split"]["group"]}
        | changes
    )


def _public(path, sha256):
    return {"url": f"https://raw.githubusercontent.com/{path}", "sha256": sha256}


def _bundled(load, project, name, task):
    X, y = load(return_X_y=True)
    pl.from_numpy(X).with_columns(y=y).write_csv(project / f"{name}.csv")
    return {"data": f"{name}.csv", "target": {"column": "y", "task": task}, "group": None}


def tables(project):
    mix = ["C", "S", "SF", "LP", "QP", "FA", "NS", "A", "W", "Fi", "SP"]
    hull = [
        "Longitudinal position of the center of buoyancy",
        "Prismatic coefficient",
        "Length-displacement ratio",
        "Beam-draught ratio",
        "Length-beam ratio",
    ]
    indices = [f"ρ{part}Fy,{part}/fc" for part in ("vw", "hw", "vc", "hc")]
    return {
        "concrete": _shipped("concrete_strength"),
        "blast": _shipped("blast_tests", target="displacement"),
        "peer": _shipped("column_failure_mode"),
        "slump": {
            "data": _public(
                "pi242/GP/a60c0c67e3bf74eca750122eac449612152f5359/slump_test.data",
                "90b2804657b406f86a4cfc8b58675adcd97517e0847283dd1c1bdbe979197641",
            ),
            "target": "FLOW(cm)",
            "features": ["Cement", "Slag", "Fly ash", "Water", "SP", "Coarse Aggr.", "Fine Aggr."],
            "group": None,
        },
        "diabetes": _bundled(load_diabetes, project, "diabetes", "regression"),
        "punching": {
            "data": _public(
                "Parhamzn/EuroCode2-Enhanced-Punching-Shear-Formula/"
                "61f8c7fa9844561652ac934fe52b32b01e81d711/data/Daten_Siburg.xlsx",
                "40a32bf41e6e4d79fc1457c99227c0a93e843354bdf0646ed9b16e3a2e3695ff",
            ),
            "target": "V_test",
            "features": ["h", "d", "Stütze", "c1", "Fläche", "rho_l", "fcm,cyl", "dg", "fym"],
            "group": "Forscher",
        },
        "uhpc": {
            "data": _public(
                "KRFlowers/uhpc-concrete-strength-prediction/"
                "4880cef48992e61a65a9311cda999109e2f1cdab/data/raw/uhpc_dataset.csv",
                "17b6020b6ceed4a8831a49ff07f0ef0ee641cbfa3801ac057eabbf2f64455541",
            ),
            "target": "CS",
            "features": [*mix, "T", "Age"],
            "group": mix,
        },
        "walls": {
            "data": _public(
                "sujithmangalathu/Shap_value_column_shear_wall/"
                "510086a13840b1724c9d17d4af66e5873b016207/Shear_Wall_Database.xlsx",
                "1470783972e3bb94ecfeb8793be727101d44d5f3f2a0bae58aefa4acacb30183",
            ),
            "target": {"column": "FailureMode", "task": "classification"},
            "features": ["M/Vlw", "lw/tw", *indices, "P/fcAg", "Section", "Ab/Ag"],
            "group": "Author",
        },
        "yacht": {
            "data": _public(
                "danielmserna/DL-Yacht-Hydrodynamics-Python/"
                "8b1b6e56b94ceb8edd944cd68a7be0eb20f89df0/yacht_hydrodynamics.data",
                "c99383cf67053991c5527832a0afc5a2e46fb4a16761434175abadf084ca007b",
            ),
            "target": "Residuary resistance per unit weight of displacement",
            "features": [*hull, "Froude number"],
            "group": hull,
        },
        "cancer": _bundled(load_breast_cancer, project, "cancer", "classification"),
    }


def write_specs(project, models, suffix=""):
    """A spec for each table with a random split, and one with a grouped split where it has groups."""
    written = {}
    for name, table in tables(project).items():
        group = table.pop("group")
        metric = "log_loss" if name in ("peer", "walls", "cancer") else "rmse"
        for kind, by in {"random": "none", **({"grouped": group} if group else {})}.items():
            spec = table | {"split": {"test": 0.33, "group": by}, "models": models, "metrics": [metric]}
            written[name, kind] = project / f"{name}_{kind}{suffix}.yaml"
            written[name, kind].write_text(json.dumps(spec, ensure_ascii=False), "utf-8")
    return written
