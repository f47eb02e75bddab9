description: Tuned trees and stacks on 1,500 simulated rows (Friedman's first function).
data: simulated.csv
target: y
normalizations: none
split: {test: 0.2, folds: 5}

models:
  random_forest:
    search:
      grid: &forest {n_estimators: [100, 200, 300], max_depth: [10, null], min_samples_leaf: [1, 3]}
  extra_trees:
    search: {grid: *forest}
  xgboost:
    search: {grid: {n_estimators: [100, 300, 500], max_depth: [3, 5], learning_rate: [0.03, 0.1]}}

combiners:
  stack:
    kind: stacking
    of: [random_forest, extra_trees, xgboost]
    vary: {meta: [linear, ridge, lasso, elastic_net]}

metrics: [rmse, mae, r2]
