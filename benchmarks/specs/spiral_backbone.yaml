description: >
  Backbone curves of spiral columns, with each first author's tests kept together
  (PEER Structural Performance Database; Berry, Parrish and Eberhard 2004).

data:
  url: https://raw.githubusercontent.com/betelgeuze-kang/Structural-Analysis/fb3778ef26814b0d22c5790bc6c4acaae79b9e8e/implementation/phase1/open_data/pbd_hinge/peer_spd/spiral_properties.txt
  sha256: 010fda1fc4f98c251ccdc35223a059aa299a3780e238569015b261162a9c2271
  id: specimen
  columns:
    specimen: No.
    name: Specimen Name
    diameter: Diameter
    length: Length
    fc: "f'c"
    fy: fy Long Bars
    long_ratio: rho Long
    fy_spiral: fy, Spiral
    spiral_percent: rho Spiral
    axial_load: P

derive:
  author: regexp_extract(name, '^[A-Za-z]+')
  area: pi() * diameter ^ 2 / 4
  axial_ratio: axial_load * 1000 / (area * fc)
  aspect_ratio: length / diameter

filters:
  in_compression: axial_load > 0

curve:
  url: https://raw.githubusercontent.com/migagf/RC_Column_Model/34bac64be800c3eadbbecb695a6d6e1bc80c8695/test_data/test_{specimen:03d}.json
  sha256: spiral_histories.sha256
  columns: {displacement: data.disp, force: data.force}
  x: displacement / length
  y: force * 1000 / (area * sqrt(fc))
  envelope: mean
  grid: {to: 0.06, points: 256}
  extend: {floor: 0.2}

target: curve
features: [long_ratio, spiral_percent, axial_ratio, aspect_ratio, diameter, fc, fy, fy_spiral]
split: {test: {folds: 5}, group: author}

models:
  extra_trees: {params: {n_estimators: 300}}
  peak_and_shape:
    kind: extra_trees
    params: {n_estimators: 300, max_features: 0.5}
    basis: {peak: gaussian_process}
  vaegan: {validate: false}
  vaegan_of_whole_curves: {kind: vaegan, basis: null, validate: false}
metrics: [rmse, r2_median, peak_error]
