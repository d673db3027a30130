// The timeline's view, its selection, and the controls that change them.

const shortestViewNs = 200;

class TimelineView {
  constructor(trace) {
    this.trace = trace;
    this.whole = { from: trace.first_ns, to: Math.max(trace.last_ns, trace.first_ns + shortestViewNs) };
    this.range = this.whole;
    this.selection = null;
    this.frameIsDue = false;
  }

  // After the counter changes.
  build() {
    const index = byId("counter").value, counter = sides[1].counters[index];
    const moments = counterMoments[index] ?? { count: 0 };
    this.allTracks = buildTracks(this.trace, { moments, stacks: counterStacks[index], name: counter?.name, timed: counter?.timed });
    this.activity = null;
    const shown = [["running", this.trace.slices], ["runnable", this.trace.delays], [counter?.timed ? "wait" : "sample", moments], ["loss", this.trace.gaps]];
    showLegend("track-legend", shown.filter(([, table]) => table.count > 0).map(([name]) => [trackColours[name], name]));
    this.filter();
  }

  // Any of the words between commas is part of a name, or a whole thread or process ID.
  filter() {
    const words = byId("thread-filter").value.toLowerCase().split(",").map((word) => word.trim()).filter(Boolean);
    const isMatch = ([name, ...ids]) => words.length === 0 || words.some((word) => name.toLowerCase().includes(word) || ids.includes(Number(word)));
    this.wanted = this.trace.threads.map(isMatch);
    this.tracks = this.allTracks.filter(({ thread }) => thread === undefined || this.wanted[thread]);
    this.tops = new Float64Array(this.tracks.length + 1);
    this.tracks.forEach((track, i) => (this.tops[i + 1] = this.tops[i] + track.height));
    byId("tracks-extent").style.height = `${this.tops.at(-1)}px`;
    const threadsIn = (tracks) => tracks.filter((track) => track.swatch).length;
    byId("thread-count").textContent = words.length > 0 ? `${countText(threadsIn(this.tracks))} of ${countText(threadsIn(this.allTracks))} threads` : "";
    this.namesAt = null;
    this.listThreads();
    this.redraw();
  }

  listThreads() {
    byId("threads-heading").textContent = `Threads in the ${this.selection ? "selection" : "timeline"}`;
    showThreads(this.trace, this.selection ?? this.whole, (thread) => this.wanted[thread], (thread, delay) => {
      if (delay) this.select(delay, { zoom: true });
      const top = this.tops[this.tracks.findIndex((track) => track.thread === thread)], scroller = byId("tracks");
      if (top < scroller.scrollTop || top + 60 > scroller.scrollTop + scroller.clientHeight) scroller.scrollTop = top + 60 - scroller.clientHeight;
      byId("timeline").scrollIntoView({ block: "nearest" });
    });
  }

  show(from, to) {
    const length = Math.min(Math.max(to - from, shortestViewNs), this.whole.to - this.whole.from);
    from = Math.max(this.whole.from, Math.min(from, this.whole.to - length));
    this.range = { from, to: from + length };
    byId("tooltip").hidden = true;
    this.redraw();
  }

  get length() {
    return this.range.to - this.range.from;
  }

  get isZoomed() {
    return this.length < this.whole.to - this.whole.from - 0.5;
  }

  // `anchor` stays where it is on the screen.
  zoom(factor, anchor = this.range.from + this.length / 2) {
    factor = Math.max(factor, shortestViewNs / this.length);
    this.show(anchor - (anchor - this.range.from) * factor, anchor + (this.range.to - anchor) * factor);
  }

  pan(ns) {
    this.show(this.range.from + ns, this.range.to + ns);
  }

  fit({ from, to }) {
    this.show(from - (to - from) / 4, to + (to - from) / 4);
  }

  select(range, { zoom = false } = {}) {
    const inside = (time) => Math.round(Math.max(this.whole.from, Math.min(this.whole.to, time)));
    this.selection = range && { from: inside(Math.min(range.from, range.to)), to: inside(Math.max(range.from, range.to)) };
    for (const end of ["from", "to"]) byId(end).value = range ? clockText(this.trace, this.selection[end]) : "";
    byId("fit").disabled = byId("unselect").disabled = !range;
    if (zoom) this.fit(this.selection);
    this.listThreads();
    showRange(this.selection);
    this.redraw();
  }

  // An empty or unreadable field stands for that end of the timeline.
  selectTyped() {
    const [from, to] = ["from", "to"].map((end) => {
      const [, seconds, fraction = ""] = /^\s*(\d+)(?:\.(\d*))?\s*$/.exec(byId(end).value) ?? [];
      return seconds === undefined ? null : (seconds - this.trace.epoch_s) * 1e9 + Number(fraction.padEnd(9, "0").slice(0, 9));
    });
    this.select(from === null && to === null ? null : { from: from ?? this.whole.from, to: to ?? this.whole.to });
  }

  redraw() {
    if (!this.frameIsDue) requestAnimationFrame(() => this.paint());
    this.frameIsDue = true;
  }

  // Only the tracks in sight.
  paint() {
    this.frameIsDue = false;
    const { scrollTop, clientHeight } = byId("tracks");
    if (byId("plot").clientWidth === 0) return;
    const first = firstAtLeast(this.tops, scrollTop + 1) - 1;
    const tracks = this.tracks.slice(first, firstAtLeast(this.tops, scrollTop + clientHeight));
    const plot = new Painter(byId("plot"), Math.min(clientHeight, this.tops.at(-1)), this.range);
    plot.grid(this.trace);
    tracks.forEach((track, i) => {
      const y = Math.round(this.tops[first + i] - scrollTop);
      if (!track.isPart) plot.box(plot.theme.line, 0, y, plot.width, 1);
      for (const layer of track.layers) plot[layer.shape](layer, y + layer.top);
    });
    if (this.namesAt !== `${scrollTop} ${clientHeight}`) showTrackNames(tracks, this.tops[first] - scrollTop, plot.height);
    this.namesAt = `${scrollTop} ${clientHeight}`;

    const axis = new Painter(byId("axis"), 20, this.range), overview = new Painter(byId("overview"), 26, this.whole);
    axis.axis(this.trace);
    if (this.activity?.width !== overview.width) this.activity = { width: overview.width, ...activityOf(this.allTracks, this.whole, overview.width) };
    overview.bars(this.activity.shares);
    overview.frame(this.range, overview.theme.quiet, 0.6);
    const selection = this.dragged ?? this.selection;
    if (selection) {
      plot.frame(selection, plot.theme.accent, 0.4);
      for (const painter of [axis, overview]) painter.underline(selection);
    }
    byId("overview-caption").textContent = this.activity.caption;
    byId("view-length").textContent = `${durationText(this.length)} in view`;
    byId("selected").textContent = selection ? durationText(selection.to - selection.from) : "";
    byId("whole").disabled = !this.isZoomed;
  }

  // The row under the pointer: of the nearest layers, the one drawn last.
  rowAt(event) {
    const y = event.clientY - byId("plot").getBoundingClientRect().top + byId("tracks").scrollTop;
    const index = firstAtLeast(this.tops, y) - 1, time = timeAt(event, "plot", this.range);
    const distance = ({ top, height }) => Math.max(0, this.tops[index] + top - y, y - this.tops[index] - top - height);
    const layers = (this.tracks[index]?.layers ?? []).filter((layer) => distance(layer) <= 2);
    const found = layers.reverse().sort((a, b) => distance(a) - distance(b)).flatMap((layer) => {
      const lane = laneOf(layer), hit = lane.find(time, (3 * this.length) / byId("plot").clientWidth);
      if (!hit) return [];
      const away = Math.max(0, lane.from[hit.index] - time, time - lane.to[hit.index]), row = lane.rows[hit.index];
      const ends = layer.until ? [lane.from[hit.index], lane.to[hit.index]] : [layer.table.from[row], layer.table.to[row]];
      return [{ layer, row, near: hit.near, away, from: ends[0], to: ends[1] }];
    });
    return found.sort((a, b) => distance(a.layer) - distance(b.layer) || a.away - b.away)[0];
  }
}

function timeAt(event, id, { from, to }) {
  const { left, width } = byId(id).getBoundingClientRect();
  return from + ((event.clientX - left) / width) * (to - from);
}

function showTrackNames(tracks, offset, height) {
  const rows = tracks.map(({ name, detail, height, isPart, warns, swatch }) => {
    const row = element("li", isPart ? "part" : warns ? "warn" : "", element("span", "", name), element("small", "", detail));
    if (swatch) row.prepend(swatchOf(swatch));
    row.style.height = `${height}px`;
    row.title = name;
    return row;
  });
  if (rows.length > 0) rows[0].style.marginTop = `${Math.round(offset)}px`;
  byId("track-names").style.height = `${height}px`;
  byId("track-names").replaceChildren(...rows);
}

function showTooltip(event, hit) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !hit;
  if (!hit) return;
  const [heading, ...lines] = hit.layer.describe(hit.row);
  if (hit.near > 2) lines.push(`one of ${countText(hit.near)} here; zoom in for the others`);
  const lineOf = (line) => (line.startsWith("!") ? element("div", "warn", line.slice(1)) : element("div", "quiet", line));
  tooltip.replaceChildren(element("b", "", heading), ...lines.filter(Boolean).map(lineOf));
  const place = (at, size, room) => `${Math.max(0, at + 14 + size > room ? at - 14 - size : at + 14)}px`;
  tooltip.style.left = place(event.clientX, tooltip.offsetWidth, document.documentElement.clientWidth);
  tooltip.style.top = place(event.clientY, tooltip.offsetHeight, innerHeight);
}
