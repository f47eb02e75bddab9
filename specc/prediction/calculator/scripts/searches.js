// The two searches that specc/prediction/exports needs: for an interval's bound, and for a near training row.

/** As `PredictionInterval._reach`: for each point, the weighted quantile of start + unit * residual over all folds. */
OPERATIONS.reach = ({ sizes, weights, counts, needed, pooled }) => {
  /** @type {{sizes: Float64Array, weights: Float64Array}[]} */
  const folds = [];
  for (let k = 0, at = 0; k < counts.length; at += counts[k++]) {
    const end = at + counts[k];
    folds.push({ sizes: sizes.subarray(at, end), weights: weights.subarray(at + k, end + k + 1) });
  }
  return (out, rows, [starts, units]) => {
    const points = starts.width / folds.length;
    for (let at = 0; at < rows * points; at++) {
      const [row, point] = [Math.floor(at / points), at % points];
      const [s, u] = [row * starts.stride + point, row * units.stride + point];
      let low = Infinity;
      let high = -Infinity;
      for (let k = 0; k < folds.length; k++) {
        const end = starts.values[s + k * points] + pooled * units.values[u + k * points];
        low = Math.min(low, end);
        high = Math.max(high, end);
      }
      while (low < high) {
        const middle = (low + high) / 2 < high ? (low + high) / 2 : low;
        let weight = 0;
        let below = low;
        let above = high;
        for (let k = 0; k < folds.length; k++) {
          const start = starts.values[s + k * points];
          const unit = units.values[u + k * points];
          const own = folds[k].sizes;
          const count = edgesBefore(own, (middle - start) / unit, true);
          weight += folds[k].weights[count];
          if (count > 0) below = Math.max(below, start + unit * own[count - 1]);
          if (count < own.length) above = Math.min(above, start + unit * own[count]);
        }
        if (weight >= needed) high = Math.min(below, middle);
        else low = above > middle ? above : middle + Math.abs(middle) * Number.EPSILON + Number.MIN_VALUE;
      }
      out[at] = high;
    }
  };
};

/** As `Domain._far`, for the rows that are asked about. The stored rows are sorted by their element at `axis`. */
OPERATIONS.far = ({ rows: stored, numeric, axis, radius }) => {
  const limit = radius * radius;
  const span = axis < numeric ? radius : Infinity;
  /** @type {Float64Array | undefined} */
  let keys;
  return (out, rows, [{ values, width, stride }, asked]) => {
    keys ??= Float64Array.from({ length: stored.length / width }, (_, k) => stored[k * width + axis]);
    for (let row = 0; row < rows; row++) {
      const start = row * stride;
      const key = values[start + axis];
      const middle = edgesBefore(keys, key, false);
      let far = asked.values[row * asked.stride] !== 0;
      for (let way = 1; way >= -1; way -= 2) {
        for (let k = way > 0 ? middle : middle - 1; far && k >= 0 && k < keys.length; k += way) {
          if (Math.abs(keys[k] - key) > span) break;
          let sum = 0;
          for (let i = 0; i < width && sum <= limit; i++) {
            const step = values[start + i] - stored[k * width + i];
            sum += i < numeric ? step * step : step === 0 ? 0 : 2;
          }
          far = sum > limit;
        }
      }
      out[row] = +far;
    }
  };
};
