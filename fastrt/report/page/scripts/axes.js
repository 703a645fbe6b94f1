// The range and ticks of an axis.

const tickText = numberFormat({ maximumSignificantDigits: 10 });

function* xValues(series) {
  for (const { kind, points, width } of series) {
    const reach = kind === "bars" || kind === "x_spans" ? width / 2 : 0;
    for (const { x } of points) yield* [x - reach, x + reach];
  }
}

function* yValues(series) {
  for (const { points } of series) for (const { y, y2 } of points) yield* [y, y2];
}

/** The axis's limits, and where it has none, those of the values. It always has some length. */
function domainOf(axis, values) {
  const [least, most] = d3.extent(d3.filter(values, (value) => !axis.log || value > 0));
  const [lowLimit, highLimit] = axis.limits;
  const low = lowLimit ?? Math.min(least ?? 1, highLimit ?? Infinity);
  const high = highLimit ?? Math.max(most ?? 1, low);
  if (low !== high) return [low, high];
  return axis.log ? [lowLimit ?? low / 2, high * 2] : [lowLimit ?? low - 1, high + 1];
}

/** The densest round numbers of which at most `count` fit. */
function logTicks([low, high], count) {
  const powers = d3.range(Math.floor(Math.log10(low)), Math.ceil(Math.log10(high)) + 1);
  const within = (steps) =>
    d3.cross(powers, steps, (power, step) => Number(`${step}e${power}`))
      .filter((tick) => low <= tick && tick <= high);
  const round = within([1, 2, 5]);
  if (round.length < 3) return d3.ticks(low, high, Math.min(count, 4));
  const fitting = [round, within([1, 3])].find((ticks) => ticks.length <= count);
  const decades = within([1]);
  return fitting ?? decades.filter((_, turn) => turn % Math.ceil(decades.length / count) === 0);
}

function ticksOf(axis, domain, count) {
  const ticks = axis.log ? logTicks(domain, count + 2) : d3.ticks(...domain, count);
  return axis.whole ? ticks.filter(Number.isInteger) : ticks;
}

function scaleOf(axis, domain, ticks) {
  const type = axis.log ? "log" : "linear";
  return { type, domain, ticks, tickFormat: tickText, label: null, inset: 7 };
}
