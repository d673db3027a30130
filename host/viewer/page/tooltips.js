// What the timeline says of a row: a heading, then lines. A line that starts with "!" is a doubt.

function durationText(ns) {
  return ns < 1000 ? `${Math.round(ns)} ns` : timeText(ns);
}

// In seconds of the recording's clock, as replay prints them.
function clockText(trace, ns, digits = 6) {
  const units = Math.round(ns / 10 ** (9 - digits));
  const fraction = digits > 0 ? `.${String(units % 10 ** digits).padStart(digits, "0")}` : "";
  return `${trace.epoch_s + Math.floor(units / 10 ** digits)}${fraction}`;
}

const threadName = (trace, thread) => (thread === 0 ? "idle" : trace.threads[thread][0] || "[unknown]");
const threadText = (trace, thread) => threadName(trace, thread) + (thread === 0 ? "" : ` (${trace.threads[thread][1]})`);
const interruptKinds = ["irq", "softirq", "IPI"];
const endStates = { R: "still runnable", "R+": "preempted", S: "to sleep", D: "to an uninterruptible wait", T: "stopped", X: "to exit", Z: "to exit" };

function spanLines(trace, table, row) {
  const doubts = table.doubts?.[row];
  return [
    `${doubts === isCut ? "at least " : ""}${durationText(table.to[row] - table.from[row])}, from ${clockText(trace, table.from[row])} s`,
    doubts & isCut ? "!Its start or end was not seen" : "",
    doubts & crossesLoss ? "!Events were lost meanwhile, so it may have ended earlier" : "",
  ];
}

function placeLines(trace, table, row) {
  const thread = table.thread[row], cpu = table.cpu[row];
  return [`at ${clockText(trace, table.from[row])} s${cpu < 0 ? "" : ` on CPU ${cpu}`}`, thread < 0 ? "" : `in ${threadText(trace, thread)}`];
}

function describeSlice(trace, row) {
  const { slices } = trace;
  const state = trace.texts[slices.state[row]], priority = slices.priority[row];
  return [
    `${threadText(trace, slices.thread[row])} runs on CPU ${slices.cpu[row]}`,
    ...spanLines(trace, slices, row),
    `kernel priority ${priority}${priority < 100 ? ", real time" : ""}`,
    state && `leaves ${Object.hasOwn(endStates, state) ? endStates[state] : "in state"} (${state})`,
  ];
}

function describeDelay(trace, row) {
  const { delays } = trace;
  const interrupt = delays.interrupt[row], waker = delays.waker[row], cpu = delays.cpu[row];
  const handler = interrupt >= 0 ? `the interrupt ${trace.texts[interrupt]}` : "an interrupt";
  const by = delays.byInterrupt[row] ? ` by ${handler}` : waker >= 0 ? ` by ${threadText(trace, waker)}` : "";
  return [
    `${threadText(trace, delays.thread[row])} waits for ${cpu < 0 ? "a CPU" : `CPU ${cpu}`}`,
    ...spanLines(trace, delays, row),
    delays.woken[row] ? `woken${by}` : "preempted",
  ];
}

function describeInterrupt(trace, row) {
  const { interrupts } = trace;
  const kind = interruptKinds[interrupts.kind[row]];
  const heading = `${kind}${kind === "IPI" ? "" : ` ${interrupts.number[row]}`}: ${trace.texts[interrupts.name[row]]}`;
  return [heading, ...spanLines(trace, interrupts, row), `on CPU ${interrupts.cpu[row]}`];
}

function describeMarker(trace, row) {
  const { markers } = trace;
  const when = markers.instant[row] ? [`at ${clockText(trace, markers.from[row])} s`] : spanLines(trace, markers, row);
  return [trace.texts[markers.name[row]], ...when, `marked by ${threadText(trace, markers.thread[row])}`];
}

function levelText(levels, row) {
  const value = (BigInt(levels.high[row]) << 32n) + BigInt(levels.low[row] >>> 0);
  return [`${Number(value) / 1000} MHz`, value < 0 ? "none" : `${value}`, countText(value)][levels.kind[row]];
}

function describeGap(trace, row) {
  const { gaps } = trace;
  const cpu = gaps.cpu[row];
  return [
    trace.loss_sentences[gaps.sentence[row]],
    ...spanLines(trace, gaps, row),
    cpu < 0 ? "" : `on CPU ${cpu}`,
    gaps.guessed[row] ? "!Its start is a guess: the last record before it" : "",
  ];
}

function describeSample(trace, { moments, stacks, timed }, row) {
  const labels = Array.from(stacks[moments.stack[row]].frames.subarray(1).slice(-6), (frame) => names.of(frame).label).reverse();
  const where = timed ? ["off the CPU", ...spanLines(trace, moments, row)] : placeLines(trace, moments, row);
  return [labels[0], ...labels.slice(1).map((label) => `\u2190 ${label}`), ...where];
}
