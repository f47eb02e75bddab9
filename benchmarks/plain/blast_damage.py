"""specs/blast_damage.yaml as a scikit-learn script. It gets the failure mode ready-made, with the rows."""

import json

import numpy as np
from _networks import TorchClassifier
from _stored import seed, splits
from joblib import Parallel, delayed
from scipy.stats import loguniform
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import ParameterGrid, ParameterSampler
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

GRADES = np.array(["D1", "D2", "D3", "D4", "D5"])
SEED = seed()
SVM_RANGES = {"C": loguniform(0.1, 300), "gamma": loguniform(0.003, 1)}
LEARNERS = {
    "decision_tree": (
        DecisionTreeClassifier(random_state=SEED),
        ParameterGrid({"max_depth": [2, 3, 5, 8, None], "min_samples_leaf": [1, 2, 5, 10]}),
    ),
    "discriminant": (LinearDiscriminantAnalysis(), [{}]),
    "naive_bayes": (GaussianNB(), [{}]),
    "svm": (SVC(), list(ParameterSampler(SVM_RANGES, 20, random_state=SEED))),
    "knn": (
        KNeighborsClassifier(),
        ParameterGrid({"n_neighbors": [1, 2, 3, 5, 8, 12], "weights": ["uniform", "distance"]}),
    ),
    "mlp": (TorchClassifier(hidden=[25], epochs=300, random_state=SEED), [{}]),
    "random_forest": (RandomForestClassifier(312, random_state=SEED), [{}]),
}
MODELS = LEARNERS | {
    "balanced_forest": (
        RandomForestClassifier(312, class_weight="balanced", random_state=SEED),
        ParameterGrid({"min_samples_leaf": [1, 10, 30]}),
    )
}


def scaled(fitted_on, *others):
    scaler = StandardScaler().fit(fitted_on[:, :4])
    return [np.column_stack([scaler.transform(X[:, :4]), X[:, 4:]]) for X in (fitted_on, *others)]


def validated(said, actual):
    """The best candidate by balanced accuracy, and a score in which no fold judges its own choice.

    `said[i][k]` is what candidate i predicts for fold k. The best score itself would flatter the learners
    that have many candidates.
    """
    classes = np.unique(np.concatenate(actual))
    counts = np.array([[np.sum(fold == one) for one in classes] for fold in actual])
    hits = np.array(
        [
            [[np.sum(a[b == one] == one) for one in classes] for a, b in zip(own, actual, strict=True)]
            for own in said
        ]
    )

    def best(folds):
        rows = counts[folds].sum(0)
        return int(np.argmax((hits[:, folds].sum(1)[:, rows > 0] / rows[rows > 0]).mean(1)))

    every = np.arange(len(actual))
    fair = sum(hits[best(every[every != fold]), fold] for fold in every)
    return best(every), np.mean(fair / counts.sum(0))


def tuned(name, X, y, folds, final, X_new):
    """The learner's validation score, and its labels, probabilities and native scores for new rows."""
    estimator, candidates = MODELS[name]
    parts = [(*scaled(X[kept], X[held]), y[kept]) for kept, held in folds]
    said = [
        [clone(estimator).set_params(**params).fit(a, target).predict(b) for a, b, target in parts]
        for params in candidates
    ]
    winner, score = validated(said, [y[held] for _, held in folds])
    known, new = scaled(X[final], X_new)
    model = clone(estimator).set_params(**candidates[winner]).fit(known, y[final])
    if name != "svm":
        chances = model.predict_proba(new)[:, -1]
        return score, model.predict(new), chances, (chances, 1 - chances)
    rarest = np.unique(y[final], return_counts=True)[1].min()
    calibrated = CalibratedClassifierCV(model, cv=min(3, rarest), ensemble=False).fit(known, y[final])
    margins = model.decision_function(new)
    return score, model.predict(new), calibrated.predict_proba(new)[:, -1], (margins, -margins)


def main():
    ((train, test, validation),) = splits()
    numeric = ["scaled_distance", "axial_ratio", "long_ratio", "trans_ratio"]
    X, X_test = (
        np.column_stack([t[numeric], t["mode"] == "flexure", t["mode"] == "shear"]) for t in (train, test)
    )
    y, folds = train["grade"].to_numpy().astype(str), list(validation.split())
    turn = np.random.RandomState(SEED).permutation(len(y))

    def capped(rows):
        rows = rows[np.argsort(turn[rows])]
        return np.sort(np.concatenate([rows[y[rows] == grade][:20] for grade in GRADES]))

    jobs = {name: (name, X, y, folds, np.arange(len(y)), X_test) for name in reversed(MODELS)}
    for mode in (4, 5):
        own = [(capped(kept[X[kept, mode] == 1]), held[X[held, mode] == 1]) for kept, held in folds]
        final = capped(np.flatnonzero(X[:, mode]))
        for grade in GRADES:
            jobs |= {(mode, grade, name): (name, X, y == grade, own, final, X_test) for name in LEARNERS}
    done = dict(zip(jobs, Parallel(n_jobs=-1)(delayed(tuned)(*job) for job in jobs.values()), strict=True))

    said = {name: done[name][1] for name in MODELS}
    yes, chance, for_yes, for_no = np.zeros((4, len(X_test), len(GRADES)))
    for mode in (4, 5):
        rows = X_test[:, mode] == 1
        for column, grade in enumerate(GRADES):
            _, labels, chances, native = max(
                (done[mode, grade, name] for name in LEARNERS), key=lambda r: r[0]
            )
            for table, values in zip((yes, chance, for_yes, for_no), (labels, chances, *native), strict=True):
                table[rows, column] = values[rows]
    first = np.where(yes.any(axis=1), GRADES[yes.argmax(axis=1)], "")
    for scores, (positive, negative) in {
        "probability": (chance, 1 - chance),
        "native": (for_yes, for_no),
    }.items():
        rules = {"sequential": first, "max_positive": GRADES[positive.argmax(axis=1)]}
        rules |= {"min_negative": GRADES[negative.argmin(axis=1)]}
        rules |= {"combined": np.where(first == "", rules["max_positive"], first)}
        said |= {f"per_grade[rule={rule},scores={scores}]": labels for rule, labels in rules.items()}
    actual = test["grade"].to_numpy()
    recalls = {
        name: [np.mean(labels[actual == one] == one) for one in GRADES] for name, labels in said.items()
    }
    print(json.dumps({name: np.mean(values) for name, values in recalls.items()}))


if __name__ == "__main__":
    main()
