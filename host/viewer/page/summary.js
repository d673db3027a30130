// What the page says around the graph. Text from a device only ever becomes a text node or an attribute's value.

const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function swatchOf(colour) {
  const swatch = element("i", "swatch");
  swatch.style.background = colour;
  return swatch;
}

function showLegend(id, entries) {
  byId(id).replaceChildren(...entries.map(([colour, caption]) => element("li", "", swatchOf(colour), caption)));
}

const countText = (count) => count.toLocaleString("en-US");
const shareOf = (part, whole) => (whole > 0 ? part / whole : 0);
const percentText = (share) => `${(100 * share).toFixed(2)}%`;
const changeText = (change) => (change < 0 ? "" : "+") + percentText(change);

function timeText(ns) {
  const [scale, unit] = ns >= 1e9 ? [1e9, "s"] : ns >= 1e6 ? [1e6, "ms"] : [1e3, "\u00b5s"];
  return `${(ns / scale).toFixed(2)} ${unit}`;
}

function amountText(counter, amount) {
  if (counter.timed) return timeText(amount);
  const [count, noun] = counter.by_period ? [amount * counter.unit, "event"] : [amount, "sample"];
  return `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function showFigures(recording, counter) {
  const figure = (value, caption, warns) => element("li", warns ? "warn" : "", element("b", "", value), caption);
  const part = ({ amount }) => percentText(shareOf(amount, counter.amount));
  const figures = [figure(timeText(recording.duration_ns), recording.complete ? "recorded" : "recorded, incomplete", !recording.complete)];
  if (recording.events > 0) figures.push(figure(countText(recording.events), "events"));
  if (counter) {
    figures.push(figure(countText(counter.samples), `${counter.timed ? "waits" : "samples"} of ${counter.name}`));
    if (counter.timed) figures.push(figure(timeText(counter.amount), "off the CPU, over all threads"));
    if (counter.reach_entry.samples + counter.cut.samples > 0) {
      figures.push(figure(part(counter.reach_entry), "reach their thread's entry"));
      figures.push(figure(countText(counter.cut.samples), "stacks cut", counter.cut.samples > 0));
    }
    figures.push(figure(part(counter.with_unknown), "have an unnamed frame", counter.with_unknown.samples > 0));
  }
  for (const { unit, count, exact } of recording.lost_by_unit) {
    figures.push(figure(exact ? countText(count) : count > 0 ? `\u2265 ${countText(count)}` : "some", `${unit} lost`, true));
  }
  if (recording.lost_by_unit.length === 0) figures.push(figure("0", "records lost"));
  byId("figures").replaceChildren(...figures);
  byId("device").textContent = recording.device.join(" \u00b7 ");
}

function showNotes(recording, counter) {
  const lists = [...recording.notes];
  if (counter) lists.unshift({ heading: counter.heading, entries: counter.notes.map((note) => [note]) });
  byId("notes").replaceChildren();
  byId("notes").hidden = lists.length === 0;
  for (const { heading, entries } of lists) {
    const list = element("ul");
    for (const [what, ...details] of entries) {
      list.append(element("li", "", what, ...details.map((detail) => element("div", "quiet", detail))));
    }
    byId("notes").append(element("h2", "", heading), list);
  }
}

// The functions with the most time of their own or, in a comparison, with the largest change in it.
function showFunctions(stacks, wholes, names, compares, onChoose) {
  const mostRows = 25;
  const { self, total } = functionSums(stacks, names);
  const figure = (sums, index) => shareOf(sums[1][index], wholes[1]) - shareOf(sums[0][index], wholes[0]);
  const rows = names.list
    .map((name, index) => ({ name, self: figure(self, index), total: figure(total, index) }))
    .filter((row) => row.self !== 0 || row.total !== 0)
    .sort((a, b) => Math.abs(b.self) - Math.abs(a.self) || Math.abs(b.total) - Math.abs(a.total));
  const text = compares ? changeText : percentText;
  byId("functions-heading").textContent = compares ? "Largest changes in view" : "Heaviest functions in view";
  const headings = ["self", "total", "function", "file"].map((heading) => element("th", "", heading));
  byId("functions").tHead.replaceChildren(element("tr", "", ...headings));
  byId("functions").tBodies[0].replaceChildren(
    ...rows.slice(0, mostRows).map(({ name, self, total }) => {
      const cells = [text(self), text(total), name.short].map((cell) => element("td", "", cell));
      const row = element("tr", "", ...cells, element("td", "quiet", name.file.split("/").pop()));
      row.title = `${name.label}\n${name.file}`;
      row.onclick = () => onChoose(name.label);
      return row;
    }),
  );
}
