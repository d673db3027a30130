// The timeline's tables, as one typed array a column. Nothing here touches the document.

const digitValues = new Uint8Array(128);
[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"].forEach((letter, value) => (digitValues[letter.charCodeAt(0)] = value));

// Undoes the packing of page_timeline.cpp. A column whose name ends in "?" has -1 for no value.
function unpackRows({ count, columns, rows }) {
  const table = { count, from: new Float64Array(count), to: new Float64Array(count) };
  const arrays = columns.map((name) => (table[name.replace("?", "")] = new Int32Array(count)));
  const biases = columns.map((name) => (name.endsWith("?") ? 1 : 0));
  let at = 0;
  const next = () => {
    for (let number = 0; ; ) {
      const digit = digitValues[rows.charCodeAt(at++)];
      number = number * 32 + (digit & 31);
      if (digit < 32) return number;
    }
  };
  for (let row = 0, time = 0; row < count; row++) {
    table.from[row] = time += next();
    table.to[row] = time + next();
    for (let column = 0; column < arrays.length; column++) arrays[column][row] = next() - biases[column];
  }
  return table;
}

// The bits of the column `doubts`.
const isCut = 1, crossesLoss = 2;

// A 64-bit value, rounded beyond 2^53.
const wideValue = (table, row) => table.high[row] * 2 ** 32 + (table.low[row] >>> 0);

// The numbers of a table's rows by key, in order. Rows whose key is null are left out.
function groupRows(table, keyOf) {
  const groups = new Map();
  for (let row = 0; row < table.count; row++) {
    const key = keyOf(row);
    if (key !== null) (groups.get(key) ?? groups.set(key, []).get(key)).push(row);
  }
  for (const [key, rows] of groups) groups.set(key, Uint32Array.from(rows));
  return groups;
}

// The first index from `low` on whose value is at least `value`, or else the length. It takes steps that double, so a
// near answer is cheap.
function firstAtLeast(sorted, value, low = 0) {
  let high = low;
  for (let step = 1; high < sorted.length && sorted[high] < value; step *= 2) {
    low = high + 1;
    high = Math.min(high + step, sorted.length);
  }
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

const overlapOf = (table, row, { from, to }) => Math.max(0, Math.min(table.to[row], to) - Math.max(table.from[row], from));

// The stacks with only their amounts in `range`, as --from and --to would give them.
function stacksInRange(stacks, moments, timed, range) {
  const amounts = new Float64Array(stacks.length);
  for (let row = 0; row < moments.count && moments.from[row] <= range.to; row++) {
    if (moments.to[row] >= range.from) amounts[moments.stack[row]] += timed ? overlapOf(moments, row, range) : wideValue(moments, row);
  }
  return stacks.flatMap((stack, index) => (amounts[index] > 0 ? [{ ...stack, amount: amounts[index] }] : []));
}
