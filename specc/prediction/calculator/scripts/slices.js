// Long work is cut into slices, so that it never holds up typing.

/** Lets the browser draw and take input. A timer would wait far longer, above all in a hidden tab. */
function breathe() {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => resolve(port1.close());
    port2.postMessage(null);
  });
}

/** Runs one long job at a time, in slices. Starting another drops what is left of the last. */
class SlicedJob {
  /** @type {Iterator<void> | null} */
  steps = null;
  /** How many rows the model is given at once, and the fewest milliseconds that it has taken. */
  size = 1;
  fastest = Infinity;

  /** @param {Iterator<void>} steps */
  async start(steps) {
    this.steps = steps;
    // What was changed is painted first. A hidden tab paints nothing.
    if (!document.hidden) await new Promise(requestAnimationFrame);
    for (await breathe(); this.steps === steps; await breathe()) {
      for (const end = performance.now() + 10; this.steps && performance.now() < end; ) {
        if (steps.next().done) this.steps = null;
      }
    }
  }

  finish() {
    while (this.steps && !this.steps.next().done);
    this.steps = null;
  }

  /**
   * Calls `work` on one part of `count` rows after another. The parts grow while they stay quick, or while
   * most of their time is the fixed cost of a call.
   * @param {number} count
   * @param {(start: number, end: number) => void} work
   */
  *inParts(count, work) {
    for (let start = 0; start < count; ) {
      const [began, rows] = [performance.now(), Math.min(this.size, count - start)];
      work(start, start + rows);
      const took = Math.max(performance.now() - began, 0.1);
      this.fastest = Math.min(this.fastest, took);
      const growth = Math.min(8, Math.max(25, 2 * this.fastest) / took);
      if (growth < 1 || rows === this.size) this.size = Math.max(1, Math.floor(rows * growth));
      start += rows;
      yield;
    }
  }
}
