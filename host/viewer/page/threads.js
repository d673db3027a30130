// The table of what the threads did in a range of time.

// Spans that cross a loss are left out. The longest delay is the longest of those that touch the range, taken whole.
function threadSums({ slices, delays }, range) {
  const sums = new Map();
  const eachIn = (table, add) => {
    for (let row = 0; row < table.count && table.from[row] < range.to; row++) {
      const thread = table.thread[row];
      if (table.to[row] <= range.from || thread === 0 || table.doubts[row] & crossesLoss) continue;
      if (!sums.has(thread)) sums.set(thread, { thread, running: 0, runnable: 0, longest: null });
      add(sums.get(thread), overlapOf(table, row, range), row);
    }
  };
  eachIn(slices, (sum, ns) => (sum.running += ns));
  eachIn(delays, (sum, ns, row) => {
    const from = delays.from[row], to = delays.to[row];
    sum.runnable += ns;
    if (!sum.longest || to - from > sum.longest.to - sum.longest.from) sum.longest = { from, to, atLeast: delays.doubts[row] & isCut };
  });
  return [...sums.values()].sort((a, b) => b.running + b.runnable - a.running - a.runnable);
}

function showThreads(trace, range, isWanted, onChoose) {
  const mostRows = 15;
  const sums = threadSums(trace, range).filter(({ thread }) => isWanted(thread));
  byId("threads-more").textContent = sums.length > mostRows ? `${countText(sums.length - mostRows)} more; find them with the filter.` : "";
  byId("threads").tBodies[0].replaceChildren(
    ...sums.slice(0, mostRows).map(({ thread, running, runnable, longest }) => {
      const delay = longest ? (longest.atLeast ? "\u2265 " : "") + durationText(longest.to - longest.from) : "";
      const cells = [durationText(running), durationText(runnable), delay, threadText(trace, thread)];
      const row = element("tr", "", ...cells.map((cell) => element("td", "", cell)));
      row.title = longest ? "Show its longest delay" : "Show its track";
      row.onclick = () => onChoose(thread, longest);
      return row;
    }),
  );
}
