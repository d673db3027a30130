// The page's stacks, and sums over them. Nothing here touches the document.

// Functions and thread names of all recordings. A frame is twice the index of one, plus 1 if it is inlined.
class Names {
  constructor(byFile) {
    this.list = [];
    this.indexes = new Map();
    this.byFile = byFile; // Two builds are compared by name alone.
  }

  frameOf(label, kind, file, short = label) {
    const key = `${kind}\n${this.byFile ? file : ""}\n${label}`;
    if (!this.indexes.has(key)) this.indexes.set(key, this.list.push({ label, kind, file, short }) - 1);
    return 2 * this.indexes.get(key);
  }

  of(frame) {
    return this.list[frame >> 1];
  }
}

// Undoes the packing of report_html.cpp. A stack's frames start with its thread's name.
function unpackStacks(recording, counter, side, names) {
  const functions = recording.functions.map(([label, kind, file, short]) => names.frameOf(label, kind, file, short));
  const threads = recording.threads.map(([comm]) => names.frameOf(comm, "thread", ""));
  const packed = counter.stacks;
  const stacks = [];
  let previous = new Int32Array(1);
  for (let at = 0; at < packed.length; ) {
    const group = packed[at++], amount = packed[at++], shared = packed[at++], fresh = packed[at++];
    const frames = new Int32Array(1 + shared + fresh);
    frames.set(previous.subarray(0, 1 + shared));
    frames[0] = threads[group];
    for (let i = 1 + shared; i < frames.length; i++, at++) frames[i] = functions[packed[at] >> 1] + (packed[at] & 1);
    stacks.push({ frames, amount, side, pid: recording.threads[group][1] });
    previous = frames;
  }
  return stacks;
}

// Undefined past the stack's end.
function frameAt(stack, depth, inverted) {
  return stack.frames[inverted ? stack.frames.length - 1 - depth : depth];
}

function sumBySide(stacks) {
  const amounts = [0, 0];
  for (const stack of stacks) amounts[stack.side] += stack.amount;
  return amounts;
}

// The tree for the chart. `path` leads to the frame zoomed into. Only frames wider than `narrowest`, as a part of that
// one, are built, so the cost of drawing follows the screen and not the profile.
function visibleTree(stacks, { path, inverted, side, narrowest, deepest }, names) {
  const root = { name: "all", depth: 0, amounts: sumBySide(stacks), children: [] };
  const childOf = (parent, frame, amounts) => {
    const name = names.of(frame).label;
    const child = { name, frame, parent, depth: parent.depth + 1, amounts, value: amounts[side], children: [] };
    parent.children.push(child);
    return child;
  };
  let focus = root;
  for (const [depth, frame] of path.entries()) {
    stacks = stacks.filter((stack) => frameAt(stack, depth, inverted) === frame);
    focus = childOf(focus, frame, sumBySide(stacks));
  }
  for (let node = focus; node; node = node.parent) node.value = focus.amounts[side];

  let clipped = false;
  for (const pending = [[focus, stacks]]; pending.length > 0; ) {
    const [node, through] = pending.pop();
    const groups = new Map();
    for (const stack of through) {
      const frame = frameAt(stack, node.depth, inverted);
      if (frame !== undefined) (groups.get(frame) ?? groups.set(frame, []).get(frame)).push(stack);
    }
    for (const [frame, group] of groups) {
      const amounts = sumBySide(group);
      if (amounts[side] <= narrowest * focus.value) continue;
      if (node.depth - focus.depth === deepest) clipped = true;
      else pending.push([childOf(node, frame, amounts), group]);
    }
    node.children.sort((a, b) => (inverted && b.value - a.value) || (a.name < b.name ? -1 : 1));
  }
  // Of a very deep zoom, only the last callers are drawn.
  let top = focus;
  while (top.parent && focus.depth - top.depth < deepest) top = top.parent;
  return { top, focus, stacks, clipped };
}

// For each side and name: the amount with it innermost, and with it anywhere, recursion counted once.
function functionSums(stacks, names) {
  const bySide = () => [0, 1].map(() => new Float64Array(names.list.length));
  const self = bySide(), total = bySide();
  const lastSeenIn = new Int32Array(names.list.length).fill(-1);
  stacks.forEach(({ frames, amount, side }, number) => {
    self[side][frames.at(-1) >> 1] += amount;
    for (let i = 1; i < frames.length; i++) {
      const index = frames[i] >> 1;
      if (lastSeenIn[index] !== number) total[side][index] += amount;
      lastSeenIn[index] = number;
    }
  });
  return { self, total };
}
