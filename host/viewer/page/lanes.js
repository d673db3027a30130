// Rows of a table in one line, indexed so that drawing takes a few searches for each column of pixels, however many
// rows there are. Nothing here touches the document.

class Lane {
  // Where rows overlap, the later one starts when the earlier one ends. With `until`, each lasts to the next, and the
  // last to then.
  constructor(table, rows, until = null) {
    this.rows = rows;
    this.from = new Float64Array(rows.length);
    this.to = new Float64Array(rows.length);
    this.before = new Float64Array(rows.length + 1); // The time in all earlier rows.
    for (let i = 0, reach = 0; i < rows.length; i++) {
      const end = until === null ? table.to[rows[i]] : (table.from[rows[i + 1]] ?? until);
      this.from[i] = Math.max(reach, table.from[rows[i]]);
      this.to[i] = reach = Math.max(this.from[i], end);
      this.before[i + 1] = this.before[i] + reach - this.from[i];
    }
  }

  // Calls `onSpan(i)` for each row of at least `step`, and `onCrowd(start, first, end)` for the shorter ones that begin
  // in each step. Steps count from time 0, so that a crowd keeps its members as the view moves.
  walk({ from, to }, step, onSpan, onCrowd) {
    for (let i = firstAtLeast(this.to, Math.floor(from / step) * step); i < this.rows.length && this.from[i] <= to; ) {
      if (this.to[i] - this.from[i] >= step) {
        onSpan(i++);
        continue;
      }
      const start = Math.floor(this.from[i] / step) * step;
      let end = firstAtLeast(this.from, start + step, i + 1);
      if (this.to[end - 1] - this.from[end - 1] >= step) end--;
      onCrowd(start, i, end);
      i = end;
    }
  }

  // The member of a crowd that holds the middle of its time: the longest, if that has over half.
  middleOf(first, end) {
    return Math.min(end - 1, firstAtLeast(this.before, (this.before[first] + this.before[end]) / 2, first + 1) - 1);
  }

  timeUpTo(time) {
    const i = firstAtLeast(this.to, time);
    return this.before[i] + (i < this.rows.length ? Math.max(0, time - this.from[i]) : 0);
  }

  // The row at `time` or else the nearest within `slack`, and how many are that near. Null if there is none.
  find(time, slack) {
    const first = firstAtLeast(this.to, time - slack), end = firstAtLeast(this.from, time + slack, first);
    if (first === end) return null;
    let i = Math.min(end - 1, firstAtLeast(this.to, time, first));
    if (i > first && time - this.to[i - 1] < this.from[i] - time) i--;
    return { index: i, near: end - first };
  }
}

// The extreme of any run of values, in logarithmic time. `pick` is Math.min or Math.max, and 0 always takes part.
class Extremes {
  constructor(values, pick) {
    this.pick = pick;
    this.size = values.length;
    this.tree = new Float64Array(2 * this.size);
    this.tree.set(values, this.size);
    for (let i = this.size - 1; i > 0; i--) this.tree[i] = pick(this.tree[2 * i], this.tree[2 * i + 1]);
  }

  of(first, end) {
    let extreme = 0;
    for (first += this.size, end += this.size; first < end; first >>= 1, end >>= 1) {
      if (first & 1) extreme = this.pick(extreme, this.tree[first++]);
      if (end & 1) extreme = this.pick(extreme, this.tree[--end]);
    }
    return extreme;
  }
}
