// A frame's colour tells its kind or, in a comparison, its change.

// Hue, saturation and lightness, and how far a name may move the hue, so that neighbours differ.
const kinds = {
  user: { caption: "user", hsl: [25, 92, 70], spread: 22 },
  inlined: { caption: "inlined", hsl: [52, 85, 76], spread: 8 },
  kernel: { caption: "kernel", hsl: [203, 68, 73], spread: 22 },
  unknown: { caption: "no symbol", hsl: [30, 14, 77], spread: 0 },
  unknown_kernel: { caption: "kernel, no symbol", hsl: [203, 22, 76], spread: 0 },
  cut: { caption: "cut stack", hsl: [356, 85, 69], spread: 0 },
  thread: { caption: "thread", hsl: [150, 32, 73], spread: 0 },
};
const matchColour = "hsl(288 85% 76%)";
const callerColour = "hsl(222 16% 87%)";

function kindOf(frame, names) {
  const { kind } = names.of(frame);
  return kind === "user" && frame & 1 ? "inlined" : kind;
}

function kindColour(kind, label = null) {
  const { hsl: [hue, saturation, lightness], spread } = kinds[kind];
  let hash = 0;
  for (const character of label ?? "") hash = Math.imul(hash ^ character.codePointAt(0), 0x9e3779b1);
  const shift = label === null ? 0 : (hash >>> 0) / 2 ** 32 - 0.5;
  return `hsl(${hue + shift * spread} ${saturation}% ${lightness}%)`;
}

// `change` is from -1, for a frame that has gone, to 1, for a new one.
function changeColour(change) {
  return `hsl(${change > 0 ? 4 : 212} ${Math.min(90, 600 * Math.abs(change))}% ${90 - 22 * Math.abs(change)}%)`;
}

function legendEntries(stacks, names, compares) {
  if (compares) return [[changeColour(0.8), "share grew"], [changeColour(0), "same"], [changeColour(-0.8), "share shrank"]];
  const present = new Set(names.list.map((name) => name.kind));
  if (stacks.some((stack) => stack.frames.some((frame) => frame & 1))) present.add("inlined");
  return Object.keys(kinds).filter((kind) => present.has(kind)).map((kind) => [kindColour(kind), kinds[kind].caption]);
}
