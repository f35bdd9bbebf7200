// Charts in SVG, drawn at their real size so that the text stays legible on a phone.

import { h, put, svg } from "./dom.js";
import { scale } from "./scale.js";

const MARGIN = { top: 12, right: 20, bottom: 44, left: 64 };
const REACH_PIXELS = 24;

// One path for a whole series: thousands of elements would be slow.
const through = (spots) => `M${spots.join("L")}`;
const PATHS = {
  line: through,
  dashed: through,
  area: (spots) => `${through(spots)}Z`,
  dots: (spots) => spots.map((spot) => `M${spot}h0`).join(""),
  ring: (spots, size) => spots.map(([x, y]) => `M${x},${y - size / 2}a${size / 2},${size / 2} 0 1 0 .01,0`).join(""),
  bar: (spots, size, floor) => spots.map(([x, y]) => `M${x - size / 2},${floor}V${y}h${size}V${floor}Z`).join(""),
};

/**
 * An axis is {title, format, include, labels}. A series is {mark, tone, points, name, size, tip(place)},
 * whose points are [x, y]; one with a name is in the legend, and one with `tip` answers the pointer.
 * `size` is in pixels, but a bar's is its share of a label's width.
 */
export function chart({ x, y, series, tall }) {
  const plot = h("div", { class: tall ? "plot tall" : "plot" });
  const observer = new ResizeObserver(() => {
    if (!plot.isConnected) observer.disconnect();
    else if (plot.clientWidth) draw(plot, x, y, series);
  });
  observer.observe(plot);
  const keys = series.filter((one) => one.name).map((one) => h("li", { class: `${one.mark} ${one.tone}` }, one.name));
  return [keys.length > 0 && h("ul", { class: "legend" }, keys), plot];
}

function draw(plot, xAxis, yAxis, series) {
  const { clientWidth: width, clientHeight: height } = plot;
  const [left, right, top, bottom] = [MARGIN.left, width - MARGIN.right, MARGIN.top, height - MARGIN.bottom];
  const points = series.flatMap((one) => one.points);
  const x = scale(
    xAxis,
    points.map((point) => point[0]),
    left,
    right,
    56,
  );
  const y = scale(
    yAxis,
    points.map((point) => point[1]),
    bottom,
    top,
    32,
  );
  const placed = series.map((one) => ({ ...one, spots: one.points.map(([a, b]) => [x.at(a), y.at(b)]) }));
  const text = (attributes, words) => svg("text", { "text-anchor": "middle", ...attributes }, words);
  const mark = ({ mark, tone, spots, size = mark === "bar" ? 0.6 : 7 }) => {
    const d = PATHS[mark](spots, mark === "bar" ? (x.at(1) - x.at(0)) * size : size, y.at(0));
    return svg("path", { class: `${mark} ${tone}`, d, "stroke-width": mark === "dots" ? size : null });
  };
  const picture = svg(
    "svg",
    { width, height, role: "img", "aria-label": `${yAxis.title}, by ${xAxis.title.toLowerCase()}` },
    y.ticks.map((tick) => [
      svg("path", { class: "grid", d: `M${left},${y.at(tick)}H${right}` }),
      text({ x: left - 7, y: y.at(tick) + 4, "text-anchor": "end" }, y.label(tick)),
    ]),
    x.ticks.map((tick) => text({ x: x.at(tick), y: bottom + 18 }, x.label(tick))),
    text({ x: (left + right) / 2, y: height - 5 }, xAxis.title),
    text({ transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)` }, yAxis.title),
    placed.filter((one) => one.spots.length).map(mark),
  );
  put(
    plot,
    picture,
    tooltip(
      picture,
      placed.filter((one) => one.tip),
      width,
    ),
  );
}

function tooltip(picture, series, width) {
  const tip = h("p", { class: "tip", hidden: "" });
  const point = (event) => {
    const box = picture.getBoundingClientRect();
    let nearest = { distance: REACH_PIXELS };
    for (const one of series) {
      one.spots.forEach(([x, y], place) => {
        const distance = Math.hypot(box.left + x - event.clientX, box.top + y - event.clientY);
        if (distance <= nearest.distance) nearest = { distance, one, place, x, y };
      });
    }
    tip.hidden = !nearest.one;
    if (tip.hidden) return;
    tip.textContent = nearest.one.tip(nearest.place);
    const translate = nearest.x > width / 2 ? "calc(-100% - 10px) -50%" : "10px -50%";
    Object.assign(tip.style, { left: `${nearest.x}px`, top: `${nearest.y}px`, translate });
  };
  picture.addEventListener("pointermove", point);
  picture.addEventListener("pointerdown", point);
  picture.addEventListener("mouseleave", () => (tip.hidden = true));
  return tip;
}
