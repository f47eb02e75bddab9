description: >
  Peak drift of concrete columns under two ground motions. The table is simulated by this project.

data: data/column_drift.csv

derive:
  drift: peak_displacement / height

target: drift
features: [depth, width, height, modulus, motion]
normalizations: {target: [log, standard]}
split: {test: 0.2, folds: 5}

models:
  ridge: {}
  extra_trees: {}
  xgboost:
    search: {grid: {n_estimators: [200, 400], max_depth: [4, 6], learning_rate: [0.1]}}

combiners:
  stack: {kind: stacking, of: [extra_trees, xgboost]}

metrics: [mape, rmse, r2]
slices:
  motion: each
