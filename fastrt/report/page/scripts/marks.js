// From the marks of charts/spec.py to those of Observable Plot.

const RADIUS = 3.3;
const SMALL_RADIUS = 2.2;
const MANY_POINTS = 400;
const MANY_LINES = 20;
const LONG_LINE = 100; // points, beyond which a line is thinner
const NARROW_BAR = 4; // pixels, below which bars touch

/** A member's rows of a mark. What an axis cannot place is NaN, which leaves a gap. */
function pointsOf(mark, chart, member) {
  const { x, y, y2, series, apart, size } = mark.channels;
  const first = x ?? y;
  if (!first) return [];
  const array = (values) => (values ? stored(values.array) : []);
  const [xs, ys, y2s, codes, aparts, sizes] = [x, y, y2, series, apart, size].map(array);
  const placed = (value, axis, channel) => {
    const isBlank = !Number.isFinite(value) || ("names" in channel && value < 0);
    return isBlank || (axis.log && value <= 0) ? NaN : value;
  };
  return memberRows(stored(mark.starts), member, array(first).length).map((row) => ({
    row,
    x: placed(xs[row], chart.x, x),
    y: placed(ys[row], chart.y, y),
    y2: mark.kind === "bars" && !y2 ? 0 : placed(y2s[row], chart.y, y2),
    code: codes[row],
    apart: aparts[row] ?? 0,
    size: size ? (sizes[row] ?? 0) : 1,
  }));
}

/** What a member draws in a chart: for each mark, or each of its series, the points and a look. */
function seriesOf(chart, member) {
  return chart.marks.flatMap((mark) => {
    const { x, y, series } = mark.channels;
    const { kind, width, tips, channels } = mark;
    const points = pointsOf(mark, chart, member);
    const shared = { kind, width, tips, channels, crowd: points.length };
    const isPlaced = (point) => !(x && Number.isNaN(point.x)) && !(y && Number.isNaN(point.y));
    if (!series) {
      if (mark.kind !== "diagonal" && !points.some(isPlaced)) return [];
      return [{ ...shared, points, label: mark.label, look: lookOf(mark.look) }];
    }
    const groups = d3.groups(points, ({ code }) => code).filter(([code]) => code >= 0);
    return d3
      .sort(groups, ([code]) => code)
      .map(([code, own], turn) => ({
        ...shared,
        points: own,
        label: stored(series.names)[code],
        look: lookOf(mark.looks[code] ?? turn),
      }));
  });
}

const strokeOf = (look) => ({
  stroke: look.colour,
  strokeWidth: look.width,
  strokeDasharray: look.dash,
});

const sides = (width) => ({ x1: ({ x }) => x - width / 2, x2: ({ x }) => x + width / 2 });

const PLOT_MARKS = {
  line: ({ points, look }) => {
    const lines = new Set(points.map(({ apart }) => apart)).size;
    return Plot.line(points, {
      x: "x",
      y: "y",
      z: "apart",
      ...strokeOf(look),
      strokeWidth: points.length / lines > LONG_LINE ? Math.min(look.width, 1.3) : look.width,
      strokeOpacity: look === NAMED_LOOKS.faint && lines > MANY_LINES ? 0.3 : 1,
    });
  },
  points: ({ points, look, crowd }, { width }) => {
    const radius = crowd > width / 3 ? SMALL_RADIUS : RADIUS;
    return Plot.dot(points, {
      x: "x",
      y: "y",
      r: ({ size }) => (look === NAMED_LOOKS.alert ? 1.2 : 1) * radius * Math.sqrt(size),
      symbol: look.symbol,
      ...(look.open ? { stroke: look.colour, strokeWidth: OUTLINE } : { fill: look.colour }),
      opacity: points.length > MANY_POINTS ? 0.55 : 0.9,
    });
  },
  ranges: ({ points, look }) =>
    Plot.ruleX(points, { x: "x", y1: "y", y2: "y2", stroke: look.colour, strokeWidth: 1.2 }),
  bars: ({ points, look, width }, { x: [left, right], y: [bottom], yLog, width: room }) =>
    Plot.rect(points, {
      ...sides(width),
      y1: ({ y2 }) => (yLog && y2 === 0 ? bottom : y2),
      y2: "y",
      insetLeft: (room * width) / (right - left) < NARROW_BAR ? 0 : 1,
      fill: look.colour,
      fillOpacity: barShade(look),
    }),
  area: ({ points, look }) =>
    Plot.areaY(points, {
      x: "x",
      y1: "y",
      y2: "y2",
      z: "apart",
      fill: look.colour,
      fillOpacity: look.shade,
    }),
  x_rules: ({ points, look }) => Plot.ruleX(points, { x: "x", ...strokeOf(look) }),
  y_rules: ({ points, look }) =>
    Plot.ruleY(points, { y: "y", ...strokeOf(look), strokeWidth: 1.2 }),
  // A solid edge tells a span from other shading, in grey too.
  x_spans: ({ points, look, width }, { y: [, top] }) => [
    Plot.rect(points, { ...sides(width), fill: look.colour, fillOpacity: SPAN_SHADE }),
    Plot.rect(points, {
      ...sides(width),
      fill: look.colour,
      y1: top,
      y2: top,
      insetTop: -7,
      insetBottom: 3,
    }),
  ],
  diagonal: ({ look }, { x, y }) => {
    const ends = [Math.max(x[0], y[0]), Math.min(x[1], y[1])];
    return Plot.line(ends[0] < ends[1] ? ends : [], {
      x: (end) => end,
      y: (end) => end,
      ...strokeOf(look),
    });
  },
};
