// Evaluates the graph that specc/exporting packs. Each operation does what its NumPy namesake does.

/**
 * One input's cells. A gap is null or NaN.
 * @typedef {ArrayLike<number | string | boolean | null | undefined>} Column
 * @typedef {Record<string, Column>} Columns
 *
 * @typedef {object} Evaluated
 * @property {number} width
 * @property {Float64Array} values Row after row.
 *
 * @typedef {object} GraphNode
 * @property {string} operation
 * @property {number} width
 * @property {number[]} inputs
 * @property {Record<string, any>} settings Each array among them is a flat Float64Array.
 *
 * @typedef {object} Block A node's values for some rows.
 * @property {Float64Array} values Row r starts at r * stride.
 * @property {number} width
 * @property {number} stride The width, or 0 where all rows are the same.
 *
 * @typedef {(out: Float64Array, rows: number, inputs: Block[]) => void} Kernel Fills all of rows * width.
 * @typedef {(settings: any, width: number) => Kernel} Operation It is called once for a node.
 */

/** @type {Record<string, Operation>} */
const OPERATIONS = {};

/** @type {Record<string, (x: number) => number>} */
const UNARY = {
  negative: (x) => -x,
  absolute: Math.abs,
  sign: (x) => Math.sign(x) + 0,
  sqrt: Math.sqrt,
  cbrt: Math.cbrt,
  exp: Math.exp,
  expm1: Math.expm1,
  log: Math.log,
  log1p: Math.log1p,
  log2: Math.log2,
  log10: Math.log10,
  sin: Math.sin,
  cos: Math.cos,
  tan: Math.tan,
  arcsin: Math.asin,
  arccos: Math.acos,
  arctan: Math.atan,
  sinh: Math.sinh,
  cosh: Math.cosh,
  tanh: Math.tanh,
  arcsinh: Math.asinh,
  arccosh: Math.acosh,
  arctanh: Math.atanh,
  floor: Math.floor,
  ceil: Math.ceil,
  trunc: Math.trunc,
  rint: (x) => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x)),
  expit: (x) => 1 / (1 + Math.exp(-x)),
  erf(x) {
    if (!(Math.abs(x) < 6)) return Math.sign(x);
    // All terms of this series have one sign, so no digits cancel. The sum starts at a zero of that sign.
    let sum = 0 * x;
    for (let term = x, odd = 3; sum + term !== sum; term *= (2 * x * x) / odd, odd += 2) sum += term;
    return (2 / Math.sqrt(Math.PI)) * Math.exp(-x * x) * sum;
  },
  single: Math.fround,
  isnan: (x) => +Number.isNaN(x),
  isinf: (x) => +(Math.abs(x) === Infinity),
  isfinite: (x) => +Number.isFinite(x),
  logical_not: (x) => +(x === 0),
};

/** @type {Record<string, (a: number, b: number) => number>} */
const BINARY = {
  add: (a, b) => a + b,
  subtract: (a, b) => a - b,
  multiply: (a, b) => a * b,
  divide: (a, b) => a / b,
  // JavaScript alone makes NaN of 1 to an infinite or missing power.
  power: (a, b) => (a === 1 || (a === -1 && Math.abs(b) === Infinity) ? 1 : a ** b),
  fmod: (a, b) => a % b,
  arctan2: Math.atan2,
  logaddexp: (a, b) => (a === b ? a + Math.LN2 : Math.max(a, b) + Math.log1p(Math.exp(-Math.abs(a - b)))),
  maximum: Math.max,
  minimum: Math.min,
  fmax: (a, b) => (a >= b || Number.isNaN(b) ? a : b),
  fmin: (a, b) => (a <= b || Number.isNaN(b) ? a : b),
  logical_and: (a, b) => +(a !== 0 && b !== 0),
  logical_or: (a, b) => +(a !== 0 || b !== 0),
  equal: (a, b) => +(a === b),
  not_equal: (a, b) => +(a !== b),
  less: (a, b) => +(a < b),
  less_equal: (a, b) => +(a <= b),
  greater: (a, b) => +(a > b),
  greater_equal: (a, b) => +(a >= b),
};

// A call that can reach many functions is slow, so the loops below spell out the commonest ones.
for (const [name, apply] of Object.entries(UNARY)) {
  OPERATIONS[name] =
    (_, width) =>
    (out, rows, [{ values }]) => {
      const count = rows * width;
      if (name === "exp") for (let i = 0; i < count; i++) out[i] = Math.exp(values[i]);
      else if (name === "sqrt") for (let i = 0; i < count; i++) out[i] = Math.sqrt(values[i]);
      else if (name === "negative") for (let i = 0; i < count; i++) out[i] = -values[i];
      else for (let i = 0; i < count; i++) out[i] = apply(values[i]);
    };
}

for (const [name, apply] of Object.entries(BINARY)) {
  OPERATIONS[name] =
    (_, width) =>
    (out, rows, [a, b]) => {
      const [x, y, xStep, yStep] = [a.values, b.values, +(a.width > 1), +(b.width > 1)];
      for (let row = 0, at = 0; row < rows; row++) {
        let i = row * a.stride;
        let j = row * b.stride;
        const end = at + width;
        if (name === "add") for (; at < end; i += xStep, j += yStep) out[at++] = x[i] + y[j];
        else if (name === "subtract") for (; at < end; i += xStep, j += yStep) out[at++] = x[i] - y[j];
        else if (name === "multiply") for (; at < end; i += xStep, j += yStep) out[at++] = x[i] * y[j];
        else if (name === "divide") for (; at < end; i += xStep, j += yStep) out[at++] = x[i] / y[j];
        else for (; at < end; i += xStep, j += yStep) out[at++] = apply(x[i], y[j]);
      }
    };
}

OPERATIONS.constant =
  ({ values }) =>
  (out) =>
    out.set(values);

OPERATIONS.where =
  (_, width) =>
  (out, rows, [test, chosen, otherwise]) => {
    for (let row = 0, at = 0; row < rows; row++) {
      for (let k = 0; k < width; k++) {
        const from = test.values[row * test.stride + (test.width > 1 ? k : 0)] !== 0 ? chosen : otherwise;
        out[at++] = from.values[row * from.stride + (from.width > 1 ? k : 0)];
      }
    }
  };

OPERATIONS.join = () => (out, rows, parts) => {
  for (let row = 0, at = 0; row < rows; row++) {
    for (const { values, width, stride } of parts) {
      for (let k = 0; k < width; k++) out[at++] = values[row * stride + k];
    }
  }
};

OPERATIONS.take =
  (_, width) =>
  (out, rows, [from, positions]) => {
    for (let row = 0, at = 0; row < rows; row++) {
      for (let k = 0; k < width; k++) {
        const position = positions.values[row * positions.stride + k];
        out[at++] =
          position >= 0 && position < from.width ? from.values[row * from.stride + (position | 0)] : NaN;
      }
    }
  };

// With `groups`, each of that many runs of the vector is multiplied apart, as a convolution needs.
OPERATIONS.matmul =
  ({ weights, groups = 1 }, total) =>
  (out, rows, [input]) => {
    const [values, size, width] = [input.values, input.width / groups, total / groups];
    for (let row = 0, at = 0; row < rows * groups; row++) {
      for (let k = 0, w = 0; k < width; k++) {
        let sum = 0;
        for (let i = row * size, end = i + size; i < end; i++) sum += values[i] * weights[w++];
        out[at++] = sum;
      }
    }
  };

/**
 * @param {(values: Float64Array, start: number, end: number) => number} reduce
 * @returns {Operation}
 */
function reduction(reduce) {
  return (_, groups) =>
    (out, rows, [{ values, width }]) => {
      const size = width / groups;
      for (let i = 0; i < rows * groups; i++) out[i] = reduce(values, i * size, (i + 1) * size);
    };
}

/**
 * The position of the first gap, or else of the first largest.
 * @type {Parameters<typeof reduction>[0]}
 */
function largestAt(values, start, end) {
  let best = start;
  for (let i = start; i < end; i++) {
    if (Number.isNaN(values[i])) return i;
    if (values[i] > values[best]) best = i;
  }
  return best;
}

OPERATIONS.max = reduction((values, start, end) => values[largestAt(values, start, end)]);
OPERATIONS.argmax = reduction((values, start, end) => largestAt(values, start, end) - start);
OPERATIONS.sum = reduction((values, start, end) => {
  let sum = 0;
  for (let i = start; i < end; i++) sum += values[i];
  return sum;
});

OPERATIONS.cumsum =
  (_, width) =>
  (out, rows, [{ values }]) => {
    for (let i = 0; i < rows * width; i++) out[i] = i % width ? out[i - 1] + values[i] : values[i];
  };

/**
 * How many edges lie below x, or with `right` not above it.
 * @type {(edges: Float64Array, x: number, right: boolean) => number}
 */
function edgesBefore(edges, x, right) {
  let low = 0;
  for (let high = edges.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (right ? edges[middle] > x : edges[middle] >= x) high = middle;
    else low = middle + 1;
  }
  return low;
}

OPERATIONS.searchsorted =
  ({ edges, right }, width) =>
  (out, rows, [{ values }]) => {
    for (let i = 0; i < rows * width; i++) out[i] = edgesBefore(edges, values[i], right);
  };

OPERATIONS.interp =
  ({ points, values }, width) =>
  (out, rows, [input]) => {
    for (let i = 0; i < rows * width; i++) {
      const x = input.values[i];
      const j = edgesBefore(points, x, true) - 1;
      if (Number.isNaN(x) && points.length > 1) out[i] = NaN;
      else if (j < 0 || j === points.length - 1 || x === points[j]) out[i] = values[Math.max(j, 0)];
      else {
        const slope = (values[j + 1] - values[j]) / (points[j + 1] - points[j]);
        const between = slope * (x - points[j]) + values[j];
        // Beside an infinite value, the line is infinite too.
        out[i] = Number.isNaN(between) ? values[j] + values[j + 1] : between;
      }
    }
  };

/**
 * Hoare's selection among the first `count` values, which it reorders.
 * @type {(values: Float64Array, count: number, rank: number) => number}
 */
function valueOfRank(values, count, rank) {
  if (rank >= count) return NaN;
  for (let low = 0, high = count - 1; low < high; ) {
    const pivot = values[rank];
    let i = low;
    let j = high;
    while (i <= j) {
      while (values[i] < pivot) i++;
      while (values[j] > pivot) j--;
      if (i <= j) {
        const held = values[i];
        values[i++] = values[j];
        values[j--] = held;
      }
    }
    if (j < rank) low = i;
    if (rank < i) high = j;
  }
  return values[rank];
}

OPERATIONS.ranked =
  ({ ranks }, width) =>
  (out, rows, [{ values, width: size }]) => {
    const known = new Float64Array(size);
    for (let row = 0, at = 0; row < rows; row++) {
      let count = 0;
      for (let i = row * size, end = i + size; i < end; i++)
        if (!Number.isNaN(values[i])) known[count++] = values[i];
      for (let k = 0; k < width; k++) out[at++] = valueOfRank(known, count, ranks[k] | 0);
    }
  };

OPERATIONS.smallest =
  (_, width) =>
  (out, rows, [{ values, width: size }]) => {
    const best = new Float64Array(width);
    for (let row = 0; row < rows; row++) {
      const [start, at] = [row * size, row * width];
      let count = 0;
      for (let i = 0; i < size; i++) {
        const x = values[start + i];
        if (count === width ? !(x < best[width - 1]) : Number.isNaN(x)) continue;
        let k = count < width ? count++ : width - 1;
        for (; k > 0 && x < best[k - 1]; k--) {
          best[k] = best[k - 1];
          out[at + k] = out[at + k - 1];
        }
        best[k] = x;
        out[at + k] = i;
      }
      for (let i = 0; count < width; i++) if (Number.isNaN(values[start + i])) out[at + count++] = i;
    }
  };

// The positions of the smallest distances, as a search of a binary tree with a heap finds them. Node n holds a span
// of `order`, and its children are 2n + 1 and 2n + 2. The child with the smaller gap to the row is searched first.
OPERATIONS.nearest =
  ({ order, spans }, width) =>
  (out, rows, [distances, gaps]) => {
    const heap = new Float64Array(width);
    for (let row = 0; row < rows; row++) {
      const found = out.subarray(row * width, (row + 1) * width).fill(NaN);
      heap.fill(Infinity);
      const waiting = [0];
      for (let node = waiting.pop(); node !== undefined; node = waiting.pop()) {
        const left = 2 * node + 1;
        if (left < gaps.width) {
          const at = row * gaps.stride + left;
          if (gaps.values[at] <= gaps.values[at + 1]) waiting.push(left + 1, left);
          else waiting.push(left, left + 1);
          continue;
        }
        for (let i = spans[2 * node]; i < spans[2 * node + 1]; i++) {
          const distance = distances.values[row * distances.stride + order[i]];
          if (!(distance < heap[0])) continue;
          let k = 0;
          for (let child = 1; child < width; k = child, child = 2 * k + 1) {
            if (child + 1 < width && heap[child + 1] > heap[child]) child++;
            if (heap[child] <= distance) break;
            heap[k] = heap[child];
            found[k] = found[child];
          }
          heap[k] = distance;
          found[k] = order[i];
        }
      }
    }
  };

/**
 * From x to the stored row that starts at `at`.
 * @type {Record<string, (x: Float64Array, stored: Float64Array, at: number, p: number) => number>}
 */
const METRICS = {
  nan_euclidean(x, stored, at) {
    let sum = 0;
    let count = 0;
    for (let i = 0; i < x.length; i++) {
      const step = x[i] - stored[at + i];
      if (Number.isNaN(step)) continue;
      sum += step * step;
      count++;
    }
    return Math.sqrt((sum / count) * x.length);
  },
  manhattan(x, stored, at) {
    let sum = 0;
    for (let i = 0; i < x.length; i++) sum += Math.abs(x[i] - stored[at + i]);
    return sum;
  },
  chebyshev(x, stored, at) {
    let most = 0;
    for (let i = 0; i < x.length; i++) most = Math.max(most, Math.abs(x[i] - stored[at + i]));
    return most;
  },
  minkowski(x, stored, at, p) {
    let sum = 0;
    for (let i = 0; i < x.length; i++) sum += Math.abs(x[i] - stored[at + i]) ** p;
    return sum ** (1 / p);
  },
};

/**
 * Kernels, neighbours and the domain spend their time here. Four rows share each pass over the stored ones.
 * @type {(stored: Float64Array, width: number) => Kernel}
 */
function squaredDistances(stored, width) {
  return (out, rows, [{ values, width: size }]) => {
    for (let a = 0; a < rows; a += 4) {
      const [b, c, d] = [Math.min(a + 1, rows - 1), Math.min(a + 2, rows - 1), Math.min(a + 3, rows - 1)];
      const [fromA, fromB, fromC, fromD] = [a * size, b * size, c * size, d * size];
      for (let k = 0, at = 0; k < width; k++) {
        let sumA = 0;
        let sumB = 0;
        let sumC = 0;
        let sumD = 0;
        for (let i = 0; i < size; i++) {
          const cell = stored[at++];
          const stepA = values[fromA + i] - cell;
          const stepB = values[fromB + i] - cell;
          const stepC = values[fromC + i] - cell;
          const stepD = values[fromD + i] - cell;
          sumA += stepA * stepA;
          sumB += stepB * stepB;
          sumC += stepC * stepC;
          sumD += stepD * stepD;
        }
        out[a * width + k] = sumA;
        out[b * width + k] = sumB;
        out[c * width + k] = sumC;
        out[d * width + k] = sumD;
      }
    }
  };
}

OPERATIONS.distances = ({ rows: stored, metric, p }, width) => {
  if (metric === "sqeuclidean") return squaredDistances(stored, width);
  const measure = METRICS[metric];
  return (out, rows, [{ values, width: size }]) => {
    for (let row = 0, at = 0; row < rows; row++) {
      const x = values.subarray(row * size, (row + 1) * size);
      for (let k = 0; k < width; k++) out[at++] = measure(x, stored, k * size, p);
    }
  };
};

/**
 * How a cell becomes a number.
 * @type {Record<string, (settings: any) => (cell: number | string | boolean) => number>}
 */
const READERS = {
  number: () => (cell) => (typeof cell === "string" && !cell.trim() ? NaN : Number(cell)),
  category({ known }) {
    const positions = new Map(known.map((/** @type {string} */ text, /** @type {number} */ i) => [text, i]));
    return (cell) => positions.get(String(cell)) ?? -1;
  },
};

/** Rows are evaluated in blocks of about this many numbers in all, which bounds the memory, and in fours. */
const NUMBERS_AT_ONCE = 1 << 19;

class Model {
  /**
   * @param {GraphNode[]} nodes Each comes after its inputs.
   * @param {Map<string, number>} outputs
   */
  constructor(nodes, outputs) {
    this.nodes = nodes;
    this.outputs = outputs;
    /** @type {Kernel[]} */
    this.kernels = [];
  }

  /**
   * Computes the named outputs, and no node that they do not need.
   * @param {Columns} columns Of equal length, but a column of one cell serves every row.
   * @param {string[]} [names]
   * @returns {Record<string, Evaluated>}
   */
  evaluate(columns, names = [...this.outputs.keys()]) {
    const lengths = new Set(Object.values(columns).map((column) => column.length));
    lengths.delete(1);
    if (lengths.size > 1) throw new Error("The columns differ in length.");
    const [count = 1] = lengths;
    const wanted = names.map((name) => {
      const place = this.outputs.get(name);
      if (place === undefined) throw new Error(`The model has no output ${name}.`);
      return place;
    });
    const needed = this.neededFor(wanted);
    const total = needed.reduce((sum, place) => sum + this.nodes[place].width, 1);
    const step = Math.min(count, 4 * Math.ceil(NUMBERS_AT_ONCE / total / 4));
    const results = wanted.map((place) => {
      const { width } = this.nodes[place];
      return { width, values: new Float64Array(count * width) };
    });
    /** @type {Block[]} */
    const blocks = [];
    for (let first = 0; first < count; first += step) {
      const rows = Math.min(step, count - first);
      for (const place of needed) {
        if (blocks[place]?.stride === 0) continue;
        const { operation, width, inputs, settings } = this.nodes[place];
        const given = inputs.map((input) => blocks[input]);
        const cells = operation in READERS ? cellsOf(columns, settings.name, first, rows) : null;
        // What is the same in every row is computed once.
        const varies = cells ? columns[settings.name].length > 1 : given.some((block) => block.stride > 0);
        blocks[place] ??= {
          values: new Float64Array(varies ? step * width : width),
          width,
          stride: varies ? width : 0,
        };
        if (cells) {
          const read = READERS[operation](settings);
          blocks[place].values.set(
            cells.map((cell) => (cell == null || Number.isNaN(cell) ? NaN : read(cell))),
          );
        } else {
          this.kernels[place] ??= OPERATIONS[operation](settings, width);
          this.kernels[place](blocks[place].values, varies ? rows : 1, given);
        }
      }
      wanted.forEach((place, i) => {
        const { values, width, stride } = blocks[place];
        for (let row = 0, at = first * width; row < rows; row++) {
          for (let k = 0; k < width; k++) results[i].values[at++] = values[row * stride + k];
        }
      });
    }
    return Object.fromEntries(names.map((name, i) => [name, results[i]]));
  }

  /** @param {number[]} wanted */
  neededFor(wanted) {
    const needed = new Set(wanted);
    for (const place of needed) for (const input of this.nodes[place].inputs) needed.add(input);
    return [...needed].sort((a, b) => a - b);
  }
}

/** @type {(columns: Columns, name: string, first: number, rows: number) => Column[number][]} */
function cellsOf(columns, name, first, rows) {
  if (!Object.keys(columns).includes(name)) throw new Error(`The column ${name} is missing.`);
  return Array.prototype.slice.call(columns[name], first, first + rows);
}

const ARRAY_TYPES = {
  u1: Uint8Array,
  i1: Int8Array,
  u2: Uint16Array,
  i2: Int16Array,
  u4: Uint32Array,
  i4: Int32Array,
  f4: Float32Array,
  f8: Float64Array,
};

/**
 * @typedef {object} PackedHeader
 * @property {[string, number, number[], object, Record<string, number>][]} nodes
 * @property {[string, number][]} outputs
 * @property {[keyof typeof ARRAY_TYPES, number][]} arrays
 */

/** @param {string} packed What `Graph.packed` wrote. */
async function loadModel(packed) {
  const text = atob(packed);
  const deflated = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
  const stream = new Blob([deflated]).stream().pipeThrough(new DecompressionStream("deflate"));
  const content = await new Response(stream).arrayBuffer();
  let at = 4 + new DataView(content).getUint32(0, true);
  /** @type {PackedHeader} */
  const header = JSON.parse(new TextDecoder().decode(content.slice(4, at)));
  const arrays = header.arrays.map(([code, length]) => {
    const start = at;
    at += length * ARRAY_TYPES[code].BYTES_PER_ELEMENT;
    return new Float64Array(new ARRAY_TYPES[code](content.slice(start, at)));
  });
  const nodes = header.nodes.map(([operation, width, inputs, plain, stored]) => {
    const named = Object.entries(stored).map(([name, place]) => [name, arrays[place]]);
    return { operation, width, inputs, settings: { ...plain, ...Object.fromEntries(named) } };
  });
  return new Model(nodes, new Map(header.outputs));
}
