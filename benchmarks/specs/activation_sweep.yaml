description: Six activations, five folds and 1,000 epochs on the cost of 372 buildings (Rafiei and Adeli 2016).
data:
  url: https://raw.githubusercontent.com/JieGu-925/Regression-Analysis/d86a07a0f6ac2bd8366aff35ca134e119f46b514/final%20project/Residential-Building-Data-Set.xlsx
  sha256: 542394a1048943e9ce295767eb25781c70aef99b652f2d5f423cc8f9ddc7e399
  columns:
    year: START YEAR
    quarter: START QUARTER
    zone: V-1
    floor_area: {from: V-2, unit: m2}
    lot_area: {from: V-3, unit: m2}
    total_estimate: V-4
    estimate: V-5
    base_year_estimate: V-6
    duration: {from: V-7, unit: quarters}
    unit_price: V-8
    cost: {from: V-10, unit: "10,000 IRR"}

target: cost
features:
  columns:
    [year, quarter, zone, floor_area, lot_area, total_estimate, estimate, base_year_estimate, duration, unit_price]
  categorical: [zone]
split: {test: 0.2, folds: 5}

models:
  mlp:
    params: {hidden: [100, 64, 32], epochs: 1000, batch_size: 32, learning_rate: 0.001}
    search:
      grid: {activation: [sigmoid, swish, elu, relu, leaky_relu, tanh]}

metrics: [rmse, mae, r2]
