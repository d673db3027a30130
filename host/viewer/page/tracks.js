// Which rows lie in which track. A track is a name and layers; a layer is one lane, and how to draw and describe it.

const deepestMarker = 32;
const trackColours = {
  running: "hsl(150 42% 60%)",
  runnable: "hsl(38 96% 62%)",
  sample: "hsl(265 55% 64%)",
  wait: "hsl(222 16% 72%)",
  event: "hsl(215 32% 62%)",
  level: "hsl(190 48% 68%)",
  loss: "hsl(356 85% 62%)",
  interrupts: ["hsl(335 70% 66%)", "hsl(212 72% 66%)", "hsl(20 55% 60%)"],
};
const turnColours = Array.from({ length: 64 }, (_, index) => `hsl(${(95 + index * 137.5) % 360} 58% ${index % 3 ? 74 : 67}%)`);
const turnColour = (index) => turnColours[index % turnColours.length];

function unpackTrace(packed) {
  const trace = { ...packed };
  for (const name of ["slices", "delays", "interrupts", "markers", "levels", "events", "gaps"]) trace[name] = unpackRows(packed[name]);
  return trace;
}

// Its lane is made when it is first drawn. `shape` is a method of Painter. Null if there are no rows.
function layerOf(table, rows, shape, top, height, style) {
  return rows && { table, rows, shape, top, height, lane: null, ...style };
}

function laneOf(layer) {
  return (layer.lane ??= new Lane(layer.table, layer.rows, layer.until));
}

function trackOf(name, detail, layers, more = {}) {
  layers = layers.filter(Boolean);
  return layers.length > 0 && { name, detail, layers, height: Math.max(...layers.map(({ top, height }) => top + height), 16) + 2, ...more };
}

const sortedKeys = (...groups) => [...new Set(groups.flatMap((group) => [...group.keys()]))].sort((a, b) => a - b);

// `sampled` has the chosen counter's moments and stacks.
function buildTracks(trace, sampled) {
  const { slices, delays, interrupts, markers, levels, events, gaps } = trace;
  const { moments } = sampled;
  const describing = (describe) => ({ describe: (row) => describe(trace, row) });
  const describeMoment = (row) => describeSample(trace, sampled, row);
  const levelLayer = (rows, name, shape, height) =>
    layerOf(levels, rows, shape, 2, height, {
      until: trace.last_ns,
      colour: (row) => (shape === "level" ? trackColours.level : levels.high[row] < 0 ? null : trackColours.wait),
      label: (row) => levelText(levels, row),
      describe: (row) => [`${name}: ${levelText(levels, row)}`, `from ${clockText(trace, levels.from[row])} s`],
    });
  const gapStyle = { colour: () => trackColours.loss, least: 1, ...describing(describeGap) };

  function summaryTracks() {
    // Overlapping waits would hide each other, so only their starts are counted.
    const starts = { from: moments.from, to: moments.from };
    const all = (table) => groupRows(table, () => 0).get(0);
    return [
      trackOf("Losses", countText(gaps.count), [layerOf(gaps, all(gaps), "spans", 3, 14, gapStyle)], { warns: true }),
      trackOf(sampled.timed ? "Waits" : "Samples", sampled.name, [
        layerOf(starts, all(moments), "density", 2, 16, { colour: () => trackColours.sample, describe: describeMoment }),
      ]),
    ];
  }

  function cpuTracks() {
    const ran = groupRows(slices, (row) => (slices.thread[row] === 0 ? null : slices.cpu[row]));
    const hit = groupRows(moments, (row) => (slices.count === 0 && moments.cpu[row] >= 0 && moments.thread[row] > 0 ? moments.cpu[row] : null));
    const lost = groupRows(gaps, (row) => (gaps.ofEvents[row] ? gaps.cpu[row] : null));
    const handled = interruptKinds.map((_, kind) => groupRows(interrupts, (row) => (interrupts.kind[row] === kind ? interrupts.cpu[row] : null)));
    const [speeds, depths] = [0, 1].map((kind) => groupRows(levels, (row) => (levels.kind[row] === kind ? levels.cpu[row] : null)));
    return sortedKeys(ran, hit, ...handled, speeds, depths).flatMap((cpu) => {
      const busy = layerOf(slices, ran.get(cpu), "spans", 3, 20, {
        colour: (row) => turnColour(slices.thread[row]),
        label: (row) => threadName(trace, slices.thread[row]),
        isLoad: true,
        ...describing(describeSlice),
      });
      const ticks = layerOf(moments, hit.get(cpu), "spans", 3, 20, { colour: (row) => turnColour(moments.thread[row]), least: 1, describe: describeMoment });
      const veils = [cpu, -1].map((key) => busy && layerOf(gaps, lost.get(key), "veil", 3, 20, gapStyle));
      const part = (name, layer) => trackOf(busy || ticks ? name : `CPU ${cpu} ${name}`, "", [layer], { isPart: Boolean(busy || ticks) });
      const interruptLayer = (kind) =>
        layerOf(interrupts, handled[kind].get(cpu), "spans", 2, 13, {
          colour: () => trackColours.interrupts[kind],
          label: (row) => trace.texts[interrupts.name[row]],
          least: 0.35,
          ...describing(describeInterrupt),
        });
      return [
        trackOf(`CPU ${cpu}`, "", [busy, ticks, ...veils]),
        ...interruptKinds.map((name, kind) => part(name, interruptLayer(kind))),
        part("frequency", levelLayer(speeds.get(cpu), "frequency", "level", 22)),
        part("idle state", levelLayer(depths.get(cpu), "idle state", "spans", 13)),
      ];
    });
  }

  // A counter belongs to a process, and any of its threads may set it.
  function counterTracks() {
    const processOfLevel = (row) => trace.threads[levels.thread[row]][2] ?? trace.threads[levels.thread[row]][1];
    const counters = groupRows(levels, (row) => (levels.kind[row] === 2 ? `${processOfLevel(row)} ${levels.name[row]}` : null));
    return [...counters.values()].map((rows) => {
      const name = trace.texts[levels.name[rows[0]]];
      return trackOf(name, String(processOfLevel(rows[0])), [levelLayer(rows, name, "level", 22)], { thread: levels.thread[rows[0]] });
    });
  }

  // Those with markers come first, then the busiest.
  function threadTracks() {
    const byThread = (table) => groupRows(table, (row) => (table.thread[row] > 0 ? table.thread[row] : null));
    const ran = byThread(slices), waited = byThread(delays), hit = byThread(moments), marked = byThread(markers);
    const hasSpans = (thread) => Number(marked.get(thread)?.some((row) => !markers.instant[row]) ?? false);
    const weightOf = (thread) => ran.get(thread)?.reduce((sum, row) => sum + slices.to[row] - slices.from[row], 0) ?? hit.get(thread)?.length ?? 0;
    const threads = sortedKeys(ran, waited, hit, marked).map((thread) => ({ thread, spans: hasSpans(thread), weight: weightOf(thread) }));
    threads.sort((a, b) => b.spans - a.spans || b.weight - a.weight);
    return threads.flatMap(({ thread }) => {
      const hasStates = ran.has(thread) || waited.has(thread);
      const layers = [
        layerOf(slices, ran.get(thread), "spans", 3, 14, { colour: () => trackColours.running, label: (row) => `CPU ${slices.cpu[row]}`, ...describing(describeSlice) }),
        layerOf(delays, waited.get(thread), "spans", 3, 14, { colour: () => trackColours.runnable, label: () => "runnable", hangs: true, ...describing(describeDelay) }),
        layerOf(moments, hit.get(thread), "spans", hasStates ? 18 : 3, hasStates ? 3 : 14, {
          colour: () => (sampled.timed ? trackColours.wait : trackColours.sample),
          least: 1,
          describe: describeMoment,
        }),
      ];
      const name = threadName(trace, thread), detail = String(trace.threads[thread][1]);
      const head = trackOf(name, detail, layers) || { name, detail, layers: [], height: 18 };
      return [{ ...head, thread, swatch: turnColour(thread) }, ...markerTracks(thread, marked.get(thread) ?? [])];
    });
  }

  function markerTracks(thread, own) {
    const depths = groupRows({ count: own.length }, (i) => (markers.instant[own[i]] ? -1 : Math.min(markers.depth[own[i]], deepestMarker)));
    const style = { colour: (row) => turnColour(markers.name[row]), label: (row) => trace.texts[markers.name[row]], ...describing(describeMarker) };
    return sortedKeys(depths).map((depth) => {
      const name = depth < 0 ? "instants" : depth === 0 ? "markers" : depth === deepestMarker ? "all deeper, overlaid" : "";
      const layer = layerOf(markers, depths.get(depth).map((i) => own[i]), "spans", 1, 15, { ...style, least: depth < 0 ? 1 : 0.35 });
      return trackOf(name, "", [layer], { thread, isPart: true, height: 17 });
    });
  }

  function eventTracks() {
    const systems = groupRows(events, (row) => trace.event_kinds[events.kind[row]][0]);
    const describe = (row) => [trace.event_kinds[events.kind[row]].join(":"), ...placeLines(trace, events, row)];
    return [...systems.keys()].sort().map((system) => {
      const rows = systems.get(system);
      return trackOf(`${system} events`, countText(rows.length), [layerOf(events, rows, "density", 2, 16, { colour: () => trackColours.event, describe })]);
    });
  }

  return [summaryTracks(), cpuTracks(), counterTracks(), threadTracks(), eventTracks()].flat().filter(Boolean);
}
