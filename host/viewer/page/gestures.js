// The wheel, the pointer and the keys of the timeline, and its start.

// `begin` takes the press and returns what to do on a move, at the end, and for a press that hardly moved.
function onDrag(canvas, begin) {
  canvas.onpointerdown = (press) => {
    if (press.button > 1) return;
    const { move, end, click } = begin(press);
    const listening = new AbortController();
    const listen = (type, action) => canvas.addEventListener(type, action, { signal: listening.signal });
    let hasMoved = false;
    canvas.setPointerCapture(press.pointerId);
    listen("pointermove", (event) => (hasMoved ||= Math.abs(event.clientX - press.clientX) > 3) && move(event));
    listen("lostpointercapture", () => {
      listening.abort();
      if (hasMoved) end?.();
    });
    listen("pointerup", () => hasMoved || click?.());
  };
}

function bindPointer(timeline) {
  const panning = (press) => {
    const { range } = timeline;
    return { move: (event) => timeline.pan(range.from - timeline.range.from + timeAt(press, "plot", range) - timeAt(event, "plot", range)) };
  };
  const between = (a, b) => ({ from: Math.min(a, b), to: Math.max(a, b) });
  const selecting = (press) => {
    const start = timeAt(press, "plot", timeline.range);
    return {
      move(event) {
        timeline.dragged = between(start, timeAt(event, "plot", timeline.range));
        timeline.redraw();
      },
      end() {
        timeline.select(timeline.dragged);
        timeline.dragged = null;
      },
      click() {
        const hit = timeline.rowAt(press);
        timeline.select(hit && hit.to > hit.from ? hit : null);
      },
    };
  };
  onDrag(byId("plot"), (press) => (press.shiftKey || press.button === 1 ? panning : selecting)(press));
  onDrag(byId("axis"), panning);
  onDrag(byId("overview"), (press) => {
    const { range, whole, length, isZoomed } = timeline, start = timeAt(press, "overview", whole);
    const slides = isZoomed && start >= range.from && start <= range.to;
    const move = (event) => {
      const time = timeAt(event, "overview", whole);
      const { from, to } = slides ? { from: range.from + time - start, to: range.to + time - start } : between(start, time);
      timeline.show(from, to);
    };
    return { move, click: () => timeline.show(start - length / 2, start + length / 2) };
  });

  byId("plot").ondblclick = () => timeline.selection && timeline.fit(timeline.selection);
  byId("plot").onpointermove = (event) => showTooltip(event, event.buttons === 0 && timeline.rowAt(event));
  byId("plot").onpointerleave = (event) => showTooltip(event, null);
  byId("plot").onwheel = byId("axis").onwheel = (event) => {
    const [across, down] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30));
    const pans = event.shiftKey || Math.abs(across) > Math.abs(down);
    if (!pans && down > 0 && !timeline.isZoomed && !event.ctrlKey) return; // With nothing left to zoom out of, it scrolls.
    event.preventDefault();
    if (pans) timeline.pan(((across || down) * timeline.length) / byId("plot").clientWidth);
    else timeline.zoom(2 ** (down / 200), timeAt(event, "plot", timeline.range));
  };
}

function bindKeys(timeline) {
  const actions = [
    [["w", "+", "="], () => timeline.zoom(2 / 3)],
    [["s", "-"], () => timeline.zoom(3 / 2)],
    [["a", "arrowleft"], () => timeline.pan(-timeline.length / 8)],
    [["d", "arrowright"], () => timeline.pan(timeline.length / 8)],
    [["f"], () => byId("fit").click()],
    [["0"], () => byId("whole").click()],
    [["escape"], () => view.path.length === 0 && byId("unselect").click()], // The flame graph's zoom goes first.
  ];
  const onKey = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select, input:not([type=checkbox])")) return;
    actions.find(([keys]) => keys.includes(event.key.toLowerCase()))?.[1]();
  };
  document.addEventListener("keydown", onKey, { capture: true });
}

// Null if the page has nothing to put on one.
function startTimeline(packed) {
  if (!packed) return null;
  const timeline = new TimelineView(unpackTrace(packed));
  timeline.build();
  if (timeline.allTracks.length === 0) return null;
  byId("timeline").hidden = false;
  byId("threads-card").hidden = packed.slices.count === 0;
  byId("limit").textContent = [packed.limit_note, packed.filter_note].filter(Boolean).join("; ");
  byId("from").placeholder = clockText(packed, packed.first_ns);
  byId("to").placeholder = clockText(packed, packed.last_ns);
  const tracks = byId("tracks");
  tracks.style.height = `${Math.min(timeline.tops.at(-1) + 12, Math.max(200, innerHeight * (counterStacks.length > 0 ? 0.42 : 0.6)))}px`;
  tracks.onscroll = matchMedia("(prefers-color-scheme: dark)").onchange = () => timeline.redraw();
  new ResizeObserver(() => timeline.redraw()).observe(tracks);
  // The flame graph takes the rest of the screen, so that a selection's effect is in sight.
  document.body.style.setProperty("--timeline-height", `${byId("timeline").offsetHeight}px`);
  draw();
  byId("counter").addEventListener("change", () => timeline.build());
  byId("thread-filter").oninput = afterPause(() => timeline.filter());
  byId("from").onchange = byId("to").onchange = () => timeline.selectTyped();
  byId("fit").onclick = () => timeline.fit(timeline.selection);
  byId("unselect").onclick = () => timeline.select(null);
  byId("whole").onclick = () => timeline.show(timeline.whole.from, timeline.whole.to);
  bindPointer(timeline);
  bindKeys(timeline);
  return timeline;
}

const timeline = startTimeline(sides[1].timeline);
