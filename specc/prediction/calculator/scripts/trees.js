// The operation `trees`, which specc/exporting/trees.py packs: the sum of the leaves that a row reaches.
//
// Rows go down a tree together, as the bits of one integer. The rows of a profile differ in few features,
// so at most nodes one comparison settles the way for all of them.

const ROWS_TOGETHER = 32;

/**
 * @typedef {object} PackedTrees
 * @property {Float64Array} tests Of all nodes, in preorder.
 * @property {Float64Array} thresholds One for each node that is not a leaf.
 * @property {Float64Array} values Rows of `size` numbers.
 * @property {Float64Array} choices Each leaf's row of `values`. If it is empty, each leaf has its own.
 * @property {number} size
 * @property {Float64Array} outputs Where each tree's numbers are added.
 * @property {Float64Array} start
 * @property {boolean} single
 */

/**
 * Three integers for each node, side by side since a walk reads them together: its test, its right child and
 * the position of its threshold. A leaf has 0, and then where its values start. The left child is the next node.
 * @param {PackedTrees} packed
 */
function linkedTrees({ tests, choices, size, outputs }) {
  const nodes = new Int32Array(3 * tests.length);
  const roots = new Int32Array(outputs.length + 1);
  /** The nodes whose right child is still to come. @type {number[]} */
  const open = [];
  let deepest = 0;
  for (let at = 0, i = 0, splits = 0, leaves = 0, trees = 0; i < tests.length; i++, at += 3) {
    nodes[at] = tests[i];
    if (tests[i] > 0) {
      nodes[at + 2] = splits++;
      deepest = Math.max(deepest, open.push(at));
      continue;
    }
    nodes[at + 1] = size * (choices.length ? choices[leaves] : leaves);
    leaves++;
    const parent = open.pop();
    if (parent === undefined) roots[++trees] = at + 3;
    else nodes[parent + 1] = at + 3;
  }
  return { nodes, roots, deepest };
}

OPERATIONS.trees = (/** @type {PackedTrees} */ packed, width) => {
  const { thresholds, values, size, outputs, start, single } = packed;
  const { nodes, roots, deepest } = linkedTrees(packed);
  const waiting = new Int32Array(2 * deepest);

  /**
   * Adds one tree's leaves to the sums of some rows. Row r of x is bit r of `rows`.
   * @param {number} tree
   * @param {number} rows
   * @param {Float64Array} x
   * @param {Float64Array} low Each feature's least value in these rows, or NaN if one has a gap.
   * @param {Float64Array} high
   * @param {Float64Array} sums
   */
  function addTree(tree, rows, x, low, high, sums) {
    const features = low.length;
    const output = outputs[tree] | 0;
    for (let at = roots[tree], count = 0; ; ) {
      const test = nodes[at] - 1;
      if (test < 0) {
        for (let k = 0; k < size; k++) {
          const value = values[nodes[at + 1] + k];
          for (let rest = rows; rest !== 0; rest &= rest - 1) {
            const i = (31 - Math.clz32(rest & -rest)) * width + output + k;
            sums[i] = single ? Math.fround(sums[i] + value) : sums[i] + value;
          }
        }
        if (count === 0) return;
        rows = waiting[--count];
        at = waiting[--count];
        continue;
      }
      const feature = test >> 1;
      const threshold = thresholds[nodes[at + 2]];
      let left = 0;
      if (high[feature] <= threshold) left = rows;
      else if (!(low[feature] > threshold)) {
        for (let rest = rows; rest !== 0; rest &= rest - 1) {
          const bit = rest & -rest;
          const value = x[(31 - Math.clz32(bit)) * features + feature];
          left |= bit & -(test & 1 ? +!(value > threshold) : +(value <= threshold));
        }
      }
      if (left === 0) {
        at = nodes[at + 1];
        continue;
      }
      if (left !== rows) {
        waiting[count++] = nodes[at + 1];
        waiting[count++] = rows ^ left;
        rows = left;
      }
      at += 3;
    }
  }

  return (out, rows, [{ values: inputs, width: features }]) => {
    const groups = [];
    for (let first = 0; first < rows; first += ROWS_TOGETHER) {
      const count = Math.min(ROWS_TOGETHER, rows - first);
      const x = inputs.subarray(first * features, (first + count) * features);
      const [low, high] = [x.slice(0, features), x.slice(0, features)];
      for (let row = 0; row < count; row++) {
        out.set(start, (first + row) * width);
        for (let k = 0; k < features; k++) {
          low[k] = Math.min(low[k], x[row * features + k]);
          high[k] = Math.max(high[k], x[row * features + k]);
        }
      }
      groups.push({ bits: (2 ** count - 1) | 0, x, low, high, sums: out.subarray(first * width) });
    }
    // All rows pass through a tree while it is in the processor's cache.
    for (let tree = 0; tree < outputs.length; tree++) {
      for (const { bits, x, low, high, sums } of groups) addTree(tree, bits, x, low, high, sums);
    }
  };
};
