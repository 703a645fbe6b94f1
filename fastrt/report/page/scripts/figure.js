// Figures, drawn at their real width when they come near the screen, so that no text is scaled.

const STRIP_HEIGHT = 105;
const NEAR = 600; // pixels from the screen

/** A chart's series, and its height and y axis at a width. */
function laidOut(chart, member, width) {
  const series = seriesOf(chart, member);
  const height = chart.strip
    ? STRIP_HEIGHT
    : Math.round(Math.max(220, Math.min(width * 0.52, 320)));
  return { chart, series, height, y: scaleOf(chart.y, "y", series, width, chart.strip ? 2 : 5) };
}

function plotted({ chart, series, height, y }, frame, title) {
  const domains = { x: frame.x.domain, y: y.domain, yLog: chart.y.log, width: frame.width };
  const svg = Plot.plot({
    ...frame,
    height,
    marginTop: 4,
    marginBottom: 24,
    className: "plot",
    clip: "frame",
    y,
    r: { type: "identity" },
    marks: [
      // As `text`, since Plot would leave some ticks of a log scale without their `tickFormat`.
      Plot.axisX(frame.x.ticks, { text: frame.x.tickFormat, tickSize: 4, clip: false }),
      Plot.axisY(y.ticks, { text: y.tickFormat, tickSize: 0, tickPadding: 6, clip: false }),
      Plot.gridY(y.ticks, { stroke: "#e6eaee", strokeOpacity: 1 }),
      Plot.frame({ anchor: "bottom", stroke: "#8792a0", clip: false }),
      series.map((own) => PLOT_MARKS[own.kind](own, domains)),
      pointerMark(series, domains),
    ],
  });
  svg.querySelector("style").remove(); // The page's policy allows only its own style sheet.
  svg.setAttribute("role", "img");
  svg.setAttribute("aria-label", `${title}: ${chart.y.title} by ${chart.x.title}`);
  return svg;
}

class Figure {
  static all = new Map();
  static near = new IntersectionObserver(() => Figure.drawNear(), { rootMargin: `${NEAR}px` });
  // Drawing changes a height, which must not happen while the browser is reporting sizes.
  static resized = new ResizeObserver(() => requestAnimationFrame(() => Figure.drawNear()));

  static drawNear() {
    for (const [drawing, figure] of Figure.all) {
      const { top, bottom } = drawing.getBoundingClientRect();
      if (bottom >= -NEAR && top <= innerHeight + NEAR) figure.draw();
    }
  }

  static drawAll() {
    for (const figure of Figure.all.values()) figure.draw();
  }

  constructor(root, member = 0) {
    this.charts = partOf(root).charts;
    this.member = member;
    this.title = root.querySelector(".figure-title").textContent;
    this.drawing = root.querySelector(".drawing");
    this.width = 0;
    Figure.all.set(this.drawing, this);
    Figure.resized.observe(this.drawing);
    Figure.near.observe(this.drawing);
  }

  forget() {
    Figure.all.delete(this.drawing);
    Figure.resized.unobserve(this.drawing);
    Figure.near.unobserve(this.drawing);
  }

  draw() {
    const width = Math.floor(this.drawing.getBoundingClientRect().width);
    if (width === 0 || width === this.width) return;
    this.width = width;
    const panels = this.charts
      .map((chart) => laidOut(chart, this.member, width))
      .filter(({ series }) => series.some(({ points }) => points.length));
    if (panels.length === 0) {
      this.drawing.replaceChildren(element("p", "note", "There is nothing to draw."));
      return;
    }
    const frame = this.frame(panels);
    this.drawing.replaceChildren();
    for (const panel of panels) {
      const svg = plotted(panel, frame, this.title);
      this.drawing.append(
        legend(panel.series),
        element("p", "axis-title y", panel.chart.y.title),
        svg,
      );
      addTooltip(this.drawing, svg, panel.chart);
    }
    const xTitle = element("p", "axis-title x", this.charts[0].x.title);
    xTitle.style.marginLeft = `${frame.marginLeft}px`;
    this.drawing.append(xTitle);
  }

  /** What a chart shares with its strips, so that they line up. */
  frame(panels) {
    const { width } = this;
    const marginLeft = 10 + Math.ceil(d3.max(panels, ({ y }) => widestTick(y)));
    const x = scaleOf(
      this.charts[0].x,
      "x",
      panels.flatMap(({ series }) => series),
      width - marginLeft,
    );
    const marginRight = Math.max(4, Math.min(widestTick(x) / 2 - 5, 30));
    return { width, marginLeft, marginRight, x };
  }
}
