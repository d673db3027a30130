// Draws one frame of a canvas: layers, the time axis, the selection and the overview.

const crowdPixels = 2; // Narrower rows are drawn together, as one bar of this width.

class Painter {
  // `range` spans the canvas's width.
  constructor(canvas, height, range) {
    const style = getComputedStyle(canvas);
    this.theme = Object.fromEntries(["card", "line", "text", "quiet", "accent"].map((name) => [name, style.getPropertyValue(`--${name}`)]));
    this.width = canvas.clientWidth;
    this.height = height;
    this.range = range;
    this.pixelNs = (range.to - range.from) / this.width;
    canvas.style.height = `${height}px`;
    const [columns, rows] = [this.width, height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== columns || canvas.height !== rows) Object.assign(canvas, { width: columns, height: rows });
    this.pen = canvas.getContext("2d");
    this.pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.pen.clearRect(0, 0, this.width, height);
    this.pen.font = "11px system-ui, sans-serif";
    this.pen.textBaseline = "middle";
  }

  // Kept near the canvas, which loses precision far outside.
  x(time) {
    return Math.round(Math.max(-4, Math.min(this.width + 4, (time - this.range.from) / this.pixelNs)));
  }

  // A crowd at the very end stays in sight.
  barX(start) {
    return Math.min(this.x(start), this.width - crowdPixels);
  }

  ink(colour) {
    if (colour !== this.colour) this.pen.fillStyle = this.colour = colour;
  }

  box(colour, x, y, width, height, alpha = 1) {
    if (colour === null) return;
    this.ink(colour);
    if (alpha < 1) this.pen.globalAlpha = alpha;
    this.pen.fillRect(x, y, width, height);
    if (alpha < 1) this.pen.globalAlpha = 1;
  }

  label(text, left, right, y, colour = "#1c2230") {
    left = Math.max(0, left) + 3;
    const room = Math.min(this.width, right) - left - 2, letters = Math.floor(room / 6);
    if (letters < 3 || (letters < 5 && text.length > letters)) return;
    this.ink(colour);
    this.pen.fillText(text.length > letters ? `${text.slice(0, letters - 1)}\u2026` : text, left, y + 0.5, room);
  }

  walk(layer, onSpan, onCrowd, pixels = crowdPixels) {
    laneOf(layer).walk(this.range, pixels * this.pixelNs, onSpan, onCrowd);
  }

  // A crowd's height is the share of its time that is filled, but at least the layer's `least`.
  spans(layer, y) {
    const lane = laneOf(layer), { height, least = 0.15 } = layer;
    const alphaOf = (row) => (layer.table.doubts?.[row] & crossesLoss ? 0.4 : 1);
    const onSpan = (i) => {
      const row = lane.rows[i], left = this.x(lane.from[i]), right = this.x(lane.to[i]), colour = layer.colour(row);
      this.box(colour, left, y, right - left - (right - left > 5 ? 0.5 : 0), height, alphaOf(row));
      if (colour && layer.label && right - left > 20) this.label(layer.label(row), left, right, y + height / 2);
    };
    this.walk(layer, onSpan, (start, first, end) => {
      const filled = (lane.before[end] - lane.before[first]) / (crowdPixels * this.pixelNs);
      const tall = Math.round(height * Math.max(least, Math.min(1, filled))), row = lane.rows[lane.middleOf(first, end)];
      this.box(layer.colour(row), this.barX(start), layer.hangs ? y : y + height - tall, crowdPixels, tall, alphaOf(row));
    });
  }

  // Over a CPU whose events were lost.
  veil(layer, y) {
    const lane = laneOf(layer);
    const cover = (left, right) => {
      this.box(trackColours.loss, left, y, right - left, layer.height, 0.22);
      this.box(trackColours.loss, left, y, right - left, 2);
    };
    this.walk(layer, (i) => cover(this.x(lane.from[i]), this.x(lane.to[i])), (start) => cover(this.x(start), this.x(start) + crowdPixels));
  }

  // Instants, as bars that are scaled to the tallest in view.
  density(layer, y) {
    const bars = [];
    this.walk(layer, null, (start, first, end) => bars.push([this.barX(start), end - first]));
    const most = Math.max(2, ...bars.map(([, count]) => count));
    for (const [x, count] of bars) {
      const tall = Math.ceil((layer.height * count) / most);
      this.box(layer.colour(), x, y + layer.height - tall, crowdPixels, tall);
    }
  }

  // A crowd reaches to its extremes, so that no spike is missed.
  level(layer, y) {
    const lane = laneOf(layer);
    layer.extremes ??= [Math.min, Math.max].map((pick) => new Extremes(Float64Array.from(lane.rows, (row) => wideValue(layer.table, row)), pick));
    const [lowest, highest] = layer.extremes.map((extremes) => extremes.of(0, lane.rows.length));
    const yOf = (value) => y + Math.round(((layer.height - 1) * (highest - value)) / (highest - lowest || 1));
    const bar = (left, right, first, end) => {
      const [bottom, top] = layer.extremes.map((extremes) => yOf(extremes.of(first, end)));
      this.box(layer.colour(lane.rows[first]), left, top, right - left, bottom - top + 1, 0.75);
    };
    const onSpan = (i) => {
      const left = this.x(lane.from[i]), right = this.x(lane.to[i]);
      bar(left, right, i, i + 1);
      if (right - left > 20) this.label(layer.label(lane.rows[i]), left, right, y + layer.height - 7, this.theme.text);
    };
    this.walk(layer, onSpan, (start, first, end) => bar(this.x(start), this.x(start) + crowdPixels, first, end));
  }

  // Round times, with room for their labels, and the decimals that tell them apart.
  ticks({ epoch_s }) {
    const least = Math.max(1, 120 * this.pixelNs), power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
    const phase = step > 1e9 ? (epoch_s % (step / 1e9)) * 1e9 : 0;
    const first = Math.ceil((this.range.from + phase) / step);
    const count = Math.min(this.width, Math.floor((this.range.to + phase) / step) - first + 1);
    return { times: Array.from({ length: count }, (_, i) => (first + i) * step - phase), digits: Math.max(0, 9 - Math.floor(Math.log10(step))) };
  }

  grid(trace) {
    for (const time of this.ticks(trace).times) this.box(this.theme.line, this.x(time), 0, 1, this.height, 0.6);
  }

  axis(trace) {
    const { times, digits } = this.ticks(trace);
    for (const time of times) {
      const x = this.x(time), text = `${clockText(trace, time, digits)} s`;
      this.box(this.theme.line, x, 3, 1, this.height);
      this.ink(this.theme.quiet);
      if (x + 4 + this.pen.measureText(text).width < this.width) this.pen.fillText(text, x + 4, this.height / 2 + 1);
    }
  }

  // Fades all but `range`.
  frame(range, colour, fade) {
    const left = this.x(range.from), right = Math.max(left + 1, this.x(range.to));
    this.box(this.theme.card, -4, 0, left + 4, this.height, fade);
    this.box(this.theme.card, right, 0, this.width + 4 - right, this.height, fade);
    for (const x of [left, right - 1]) this.box(colour, x, 0, 1, this.height);
  }

  underline(range) {
    const left = this.x(range.from);
    this.box(this.theme.accent, left, this.height - 3, Math.max(1, this.x(range.to) - left), 3);
  }

  bars(shares) {
    shares.forEach((share, i) => {
      const tall = Math.ceil(share * (this.height - 3) - 0.01);
      this.box(trackColours.event, i * crowdPixels, this.height - tall, crowdPixels, tall);
    });
  }
}

// For the overview: the load of all CPUs or, without the scheduler's events, how dense the samples and events are.
function activityOf(tracks, whole, width) {
  const layers = tracks.flatMap((track) => track.layers);
  const loads = layers.filter((layer) => layer.isLoad).map(laneOf);
  const lanes = loads.length > 0 ? loads : layers.filter((layer) => layer.shape === "density").map(laneOf);
  const step = ((whole.to - whole.from) * crowdPixels) / width;
  const upTo = (time) => lanes.reduce((sum, lane) => sum + (loads.length > 0 ? lane.timeUpTo(time) : firstAtLeast(lane.from, time)), 0);
  const amounts = Array.from({ length: Math.ceil(width / crowdPixels) }, (_, i) => upTo(whole.from + (i + 1) * step) - upTo(whole.from + i * step));
  const most = loads.length * step || Math.max(1, ...amounts);
  return { caption: loads.length > 0 ? "CPU load" : "Activity", shares: amounts.map((amount) => amount / most) };
}
