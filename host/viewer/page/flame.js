// The graph and its controls. The library draws; zoom and search are ours, since it is given only the visible frames.

const rowHeight = 18;
const deepest = 400; // Rows from the frame zoomed into. The library recurses.
const pauseMs = 150; // After typing or resizing, before the page follows.
const hint = "Point at a frame for its figures; click it to zoom.";

// One recording, or those before and after. Side 1 is the only one, or the one after.
const recordings = JSON.parse(byId("data").textContent);
const compares = recordings.length > 1;
const sides = compares ? recordings : [null, recordings[0]];
const names = new Names(!compares);
const counterStacks = sides[1].counters.map((_, index) =>
  sides.flatMap((recording, side) => (recording ? unpackStacks(recording, recording.counters[index], side, names) : [])),
);
const counterMoments = sides[1].counters.map(({ moments }) => moments && unpackRows(moments));

const view = { stacks: [], wholes: [0, 0], path: [], matches: null, range: null };
const shownSide = () => Number(byId("side").value);
const shownCounter = () => sides[shownSide()].counters[byId("counter").value];
// Process IDs do not carry over from one recording to another.
const processOf = (stack) => (compares ? names.of(stack.frames[0]).label : stack.pid);
const sharesOf = (node) => node.amounts.map((amount, side) => shareOf(amount, view.wholes[side]));

function describeNode(node) {
  const shares = sharesOf(node);
  const parts = [node.name, amountText(shownCounter(), node.amounts[shownSide()])];
  parts.push(compares ? `${shares.map(percentText).join(" \u2192 ")} (${changeText(shares[1] - shares[0])})` : percentText(shares[1]));
  if (node.frame !== undefined) {
    const { kind, file } = names.of(node.frame);
    if (node.frame & 1) parts.push("inlined");
    if (kind !== "user") parts.push(kinds[kind].caption);
    if (file) parts.push(file);
  }
  return parts.join(" \u00b7 ");
}

function colourOf(node) {
  if (node.frame === undefined) return callerColour;
  if (view.matches?.[node.frame >> 1]) return matchColour;
  if (node.depth < view.path.length) return callerColour;
  if (!compares) return kindColour(kindOf(node.frame, names), node.name);
  const [before, after] = sharesOf(node);
  return changeColour((after - before) / Math.max(before, after));
}

function zoomTo(node) {
  view.path = [];
  for (; node?.parent; node = node.parent) view.path.unshift(node.frame);
  draw();
}

function draw({ keepScroll = false } = {}) {
  const holder = byId("chart");
  const scroll = holder.scrollTop;
  const inverted = byId("inverted").checked;
  const width = holder.clientWidth;
  const shape = { path: view.path, inverted, side: shownSide(), narrowest: 1.5 / width, deepest };
  const { top, focus, stacks, clipped } = visibleTree(view.stacks, shape, names);
  const idleText = clipped ? `Only ${deepest} rows are drawn; click a frame to see further.` : hint;
  byId("details").textContent = idleText;
  byId("reset").disabled = view.path.length === 0;
  showFunctions(stacks, view.wholes, names, compares, searchFor);
  holder.replaceChildren();
  if (focus.value === 0) return holder.append(element("p", "quiet", `There are no samples ${view.range ? "in the selection" : "to show"}.`));

  const chart = flamegraph
    .default()
    .width(width)
    .height((d3.hierarchy(top).height + 1) * rowHeight)
    .cellHeight(rowHeight)
    .inverted(inverted)
    .setLabelHandler((drawn) => describeNode(drawn.data))
    .setDetailsHandler((text) => (byId("details").textContent = text ?? idleText))
    .setColorMapper((drawn) => colourOf(drawn.data))
    .onClick((drawn) => zoomTo(drawn.data));
  // The library lets new frames grow from nothing, whatever duration it is given, and the pointer misses them meanwhile.
  const frames = d3.select(holder).datum(top).call(chart).selectAll("g");
  frames.select("rect").interrupt().attr("width", (_, i, rects) => rects[i].parentNode.getAttribute("width"));
  frames.select("div").interrupt().text((drawn) => drawn.data.name);
  // The frame zoomed into stays in sight, with a few of its callers.
  const hidden = Math.max(0, focus.depth - top.depth - 3) * rowHeight;
  holder.scrollTop = keepScroll ? scroll : inverted ? hidden : holder.scrollHeight - holder.clientHeight - hidden;
}

// Over all chosen stacks, drawn or not. A stack with several matches counts once.
function findMatches() {
  const term = byId("search").value;
  view.matches = null;
  byId("matches").textContent = "";
  if (term === "") return;
  let isMatch = (label) => label.toLowerCase().includes(term.toLowerCase());
  if (byId("regex").checked) {
    try {
      const pattern = new RegExp(term, "i");
      isMatch = (label) => pattern.test(label);
    } catch (error) {
      byId("matches").textContent = error.message;
      return;
    }
  }
  const matches = (view.matches = Uint8Array.from(names.list, (name) => isMatch(name.label)));
  const side = shownSide();
  const amount = sumBySide(view.stacks.filter((stack) => stack.frames.some((frame) => matches[frame >> 1])))[side];
  byId("matches").textContent = `Matched: ${amountText(shownCounter(), amount)}, ${percentText(shareOf(amount, view.wholes[side]))}`;
}

function search() {
  findMatches();
  draw({ keepScroll: true });
}

function searchFor(label) {
  byId("search").value = `^${label.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
  byId("regex").checked = true;
  search();
  byId("controls").scrollIntoView({ block: "nearest" });
}

let processes = [];

function chooseStacks({ keepZoom = false } = {}) {
  const index = byId("counter").value;
  const inRange = view.range && shownCounter();
  const all = inRange ? stacksInRange(counterStacks[index], counterMoments[index], shownCounter().timed, view.range) : (counterStacks[index] ?? []);
  const process = processes[byId("process").selectedIndex - 1];
  view.stacks = process ? all.filter((stack) => processOf(stack) === process.id) : all;
  view.wholes = sumBySide(view.stacks);
  if (!keepZoom) view.path = [];
  byId("range-note").textContent = inRange ? `${amountText(shownCounter(), view.wholes[1])} in the selection` : "";
  showFigures(sides[shownSide()], shownCounter());
  showNotes(sides[shownSide()], shownCounter());
  if (shownCounter()) findMatches();
  draw();
}

// The timeline's selection, or null for all.
function showRange(range) {
  view.range = range;
  chooseStacks({ keepZoom: true });
}

// Lists the counter's processes, largest first, each under the name of its busiest threads.
function chooseCounter() {
  const all = counterStacks[byId("counter").value] ?? [];
  const chosen = processes[byId("process").selectedIndex - 1];
  const found = new Map();
  for (const stack of all) {
    const id = processOf(stack);
    const process = found.get(id) ?? found.set(id, { id, amount: 0, threads: new Map() }).get(id);
    const amount = stack.side === shownSide() ? stack.amount : 0;
    process.amount += amount;
    process.threads.set(stack.frames[0], (process.threads.get(stack.frames[0]) ?? 0) + amount);
  }
  processes = [...found.values()].sort((a, b) => b.amount - a.amount);
  const whole = sumBySide(all)[shownSide()];
  byId("process").replaceChildren(new Option("all"));
  for (const { id, amount, threads } of processes) {
    const [busiest] = [...threads].reduce((a, b) => (b[1] > a[1] ? b : a));
    const text = `${names.of(busiest).label}${compares ? "" : ` (${id ?? "unknown"})`} \u00b7 ${percentText(shareOf(amount, whole))}`;
    byId("process").append(new Option(text, text, false, id === chosen?.id));
  }
  chooseStacks();
}

function afterPause(action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, pauseMs);
  };
}

document.title = `${recordings.map((recording) => recording.name).join(" \u2192 ")} \u00b7 Sonde`;
byId("title").textContent = recordings.map((recording) => recording.name).join(" \u2192 ");
byId("side-label").hidden = !compares;
sides[1].counters.forEach(({ name, timed }, index) => byId("counter").append(new Option(timed ? `off-CPU time (${name})` : name, index)));
showLegend("legend", legendEntries(counterStacks.flat(), names, compares));
for (const id of ["controls", "strip", "details", "functions-card"]) byId(id).hidden = counterStacks.length === 0;
byId("counter").onchange = byId("side").onchange = chooseCounter;
byId("process").onchange = chooseStacks;
byId("inverted").onchange = byId("reset").onclick = () => zoomTo(null);
byId("search").oninput = afterPause(search);
byId("regex").onchange = search;
window.onresize = afterPause(draw);
document.onkeydown = (event) => {
  if (event.target.matches("input:not([type=checkbox])")) return;
  if (event.key === "Escape") zoomTo(null);
  if (event.key === "/") {
    event.preventDefault();
    byId("search").focus();
  }
};
chooseCounter();
